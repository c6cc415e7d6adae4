/** Cuts a stream of text before the first stop string, wherever the pieces' boundaries fall. */
export class StopStrings {
  /** The stop string that was met. */
  found: string | undefined;
  /** The end of the text so far, which may begin a stop string. */
  #held = "";

  constructor(private readonly stops: readonly string[]) {}

  /** Returns the text that is now certain to come before any stop string. */
  push(piece: string): string {
    const text = this.#held + piece;
    [this.found] = this.stops.filter((stop) => text.includes(stop)).sort((a, b) => text.indexOf(a) - text.indexOf(b));
    const end = this.found === undefined ? this.#firstUncertain(text) : text.indexOf(this.found);
    this.#held = this.found === undefined ? text.slice(end) : "";
    return text.slice(0, end);
  }

  flush(): string {
    const held = this.#held;
    this.#held = "";
    return held;
  }

  #firstUncertain(text: string): number {
    let at = 0;
    while (at < text.length && !this.stops.some((stop) => stop.startsWith(text.slice(at)))) at++;
    return at;
  }
}
