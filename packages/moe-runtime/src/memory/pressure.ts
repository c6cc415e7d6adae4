// Watches the machine's memory during a run, and takes from the expert cache what other programs come to need.
import { gigabytes } from "../numbers.ts";
import { type Reading, readMemory } from "./machine.ts";

/** Free memory wavers, and a plan may lie right at the limit. */
const TOLERATED_SHARE = 0.02;
/** How long memory has to stay free before the cache grows into it. */
const REGROW_MS = 10_000;
/** Readings come often enough to see a program that fills memory at this rate. */
const FASTEST_FILL_BYTES_PER_MS = 8e6;
const [LEAST_WAIT_MS, MOST_WAIT_MS] = [10, 1000];

export class PressureWatcher implements Disposable {
  #yieldedBytes = 0;
  /** The most that had to be yielded since `#changedMs`. */
  #neededBytes = 0;
  #changedMs = 0;
  #timer?: NodeJS.Timeout;

  /** `cacheBytes` is the most that the host's cache holds. `onYield` hears how much of that is to stay empty. */
  constructor(
    private readonly plan: { readonly totalBytes: number; readonly cacheBytes: number },
    private readonly onYield: (bytes: number) => void,
    private readonly warn?: (message: string) => void,
    private readonly read: () => Reading = readMemory,
  ) {
    if (plan.cacheBytes > 0) this.#check();
  }

  #check(): void {
    const { ownBytes, limitBytes, freeBytes } = this.read();
    const waitMs = Math.min(Math.max(freeBytes / FASTEST_FILL_BYTES_PER_MS, LEAST_WAIT_MS), MOST_WAIT_MS);
    this.#timer = setTimeout(() => this.#check(), waitMs).unref();

    // The plan counts before its pages are touched. The process may also hold more, such as a drafter's model.
    const shortBytes = Math.max(this.plan.totalBytes - this.#yieldedBytes, ownBytes) - limitBytes;
    this.#neededBytes = Math.max(this.#neededBytes, this.#yieldedBytes + shortBytes);
    const toleratedBytes = TOLERATED_SHARE * limitBytes;
    if (shortBytes > toleratedBytes) {
      // A program that grows will go on growing, so it gets twice what it lacks.
      this.#yield(this.#yieldedBytes + 2 * shortBytes);
    } else if (performance.now() - this.#changedMs >= REGROW_MS) {
      this.#yield(this.#neededBytes > toleratedBytes ? Math.min(this.#yieldedBytes, this.#neededBytes) : 0);
    }
  }

  #yield(wantedBytes: number): void {
    const { cacheBytes: cache } = this.plan;
    const [before, bytes] = [this.#yieldedBytes, Math.min(wantedBytes, cache)];
    this.#yieldedBytes = bytes;
    this.#neededBytes = 0;
    this.#changedMs = performance.now();
    if (bytes === before) return;
    this.onYield(bytes);
    if (before === 0) {
      this.warn?.(
        `Other programs need memory, so the expert cache shrinks from ${gigabytes(cache)} for as long as they do. ` +
          "That costs speed, and changes no answer.",
      );
    }
    if (bytes === 0) this.warn?.(`Memory is free again, so the expert cache grows back to ${gigabytes(cache)}.`);
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#timer);
  }
}
