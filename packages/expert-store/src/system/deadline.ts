export const LATE: unique symbol = Symbol("late");

/** Gives up on work that a stalled drive holds. The work itself goes on. */
export function within<T>(limitMs: number, work: Promise<T>): Promise<T | typeof LATE> {
  return new Promise((resolve, reject) => {
    // A result that arrived while the event loop was busy gets its turn first.
    const timer = setTimeout(() => setImmediate(resolve, LATE), limitMs);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
