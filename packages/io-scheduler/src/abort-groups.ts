/** Calls `onAbort` for each item of a signal that aborts. One listener serves them all: Node warns about more than ten. */
export class AbortGroups<Item> {
  readonly #items = new Map<AbortSignal, Set<Item>>();

  constructor(private readonly onAbort: (item: Item, reason: unknown) => void) {}

  add(signal: AbortSignal | undefined, item: Item): void {
    if (!signal || this.#items.get(signal)?.add(item)) return;
    this.#items.set(signal, new Set([item]));
    signal.addEventListener("abort", this.#listener);
  }

  delete(signal: AbortSignal | undefined, item: Item): void {
    const items = signal && this.#items.get(signal);
    if (!signal || !items?.delete(item) || items.size > 0) return;
    this.#items.delete(signal);
    signal.removeEventListener("abort", this.#listener);
  }

  readonly #listener = (event: Event): void => {
    const signal = event.target as AbortSignal;
    for (const item of this.#items.get(signal) ?? []) this.onAbort(item, signal.reason);
  };
}
