// Long work on the main thread. It is written as a generator, which yields wherever it may pause.
import { setImmediate as yieldToEvents } from "node:timers/promises";

const SLICE_MS = 4;
/** So many strings are sorted in about a millisecond. */
const SORTED_AT_ONCE = 2048;

export type Work<T> = Generator<void, T, void>;

export function finish<T>(work: Work<T>): T {
  return new Task(work).finish();
}

/** Work that is done once, for any number of callers, whether or not they can wait. Each gets its result or its error. */
export class Task<T> {
  #outcome: { value: T } | { error: unknown } | undefined;

  constructor(private readonly work: Work<T>) {}

  finish(): T {
    while (!this.#outcome) this.#step();
    if ("error" in this.#outcome) throw this.#outcome.error;
    return this.#outcome.value;
  }

  /** Lets the event loop run between slices. */
  async paced(): Promise<T> {
    while (!this.#outcome) {
      await yieldToEvents();
      for (const endMs = performance.now() + SLICE_MS; !this.#outcome && performance.now() < endMs; ) this.#step();
    }
    return this.finish();
  }

  #step(): void {
    try {
      const { done, value } = this.work.next();
      if (done) this.#outcome = { value };
    } catch (error) {
      this.#outcome = { error };
    }
  }
}

/** `map`, with a pause after each item. */
export function* each<T, U>(items: Iterable<T>, map: (item: T) => U): Work<U[]> {
  const results: U[] = [];
  for (const item of items) {
    results.push(map(item));
    yield;
  }
  return results;
}

/** `map`, where each item is work of its own. */
export function* all<T, U>(items: Iterable<T>, map: (item: T) => Work<U>): Work<U[]> {
  const results: U[] = [];
  for (const item of items) {
    results.push(yield* map(item));
    yield;
  }
  return results;
}

/** The indexes of `texts`, in the order of their code units. */
export function* orderOf(texts: readonly string[], from = 0, to = texts.length): Work<number[]> {
  yield;
  if (to - from <= SORTED_AT_ONCE) {
    return Array.from({ length: to - from }, (_, at) => from + at).sort((a, b) => (texts[a] < texts[b] ? -1 : 1));
  }
  const middle = (from + to) >> 1;
  const [left, right] = [yield* orderOf(texts, from, middle), yield* orderOf(texts, middle, to)];
  const order: number[] = [];
  for (let [a, b] = [0, 0]; order.length < to - from; ) {
    const isLeft = b === right.length || (a < left.length && texts[left[a]] <= texts[right[b]]);
    if (order.push(isLeft ? left[a++] : right[b++]) % SORTED_AT_ONCE === 0) yield;
  }
  return order;
}
