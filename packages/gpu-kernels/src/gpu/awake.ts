/** Longer than the time between two experts on fast drives, and than a layer's kernels. */
const AWAKE_MS = 2;

/** Keeps the event loop polling for a moment. A thread that sleeps is woken late, above all on a busy machine. */
export class Awake {
  #untilMs = 0;
  #isPolling = false;

  extend(): void {
    this.#untilMs = performance.now() + AWAKE_MS;
    if (!this.#isPolling) this.#poll();
  }

  readonly #poll = (): void => {
    this.#isPolling = performance.now() < this.#untilMs;
    if (this.#isPolling) setImmediate(this.#poll);
  };
}
