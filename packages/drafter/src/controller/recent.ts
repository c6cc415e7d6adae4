const KEPT = 7;

/** The last few of a measurement. Their median ignores a stall, and follows a lasting change within four. */
export class Recent {
  readonly #values: number[] = [];
  median: number | undefined;

  add(value: number): void {
    if (this.#values.push(value) > KEPT) this.#values.shift();
    this.median = this.#values.toSorted((a, b) => a - b)[(this.#values.length - 1) >> 1];
  }
}
