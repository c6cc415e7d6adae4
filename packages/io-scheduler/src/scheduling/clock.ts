/** The scheduler's time, which a simulation replaces. */
export interface Clock {
  nowMs(): number;
  /** Calls back once, without keeping the process alive. Returns a function that cancels the call. */
  after(delayMs: number, callback: () => void): () => void;
}

export const systemClock: Clock = {
  nowMs: () => performance.now(),
  after(delayMs, callback) {
    const timer = setTimeout(callback, delayMs).unref();
    return () => clearTimeout(timer);
  },
};
