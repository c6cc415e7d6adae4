/** Cuts a stream of text before the first stop string, wherever the pieces' boundaries fall. */
export class StopStrings {
  stopped = false;
  /** The end of the text so far, which may begin a stop string. */
  #held = "";

  constructor(private readonly stops: readonly string[]) {}

  /** Returns the text that is now certain to come before any stop string. */
  push(piece: string): string {
    if (this.stopped) return "";
    const text = this.#held + piece;
    const found = this.stops.map((stop) => text.indexOf(stop)).filter((at) => at >= 0);
    this.stopped = found.length > 0;
    const end = this.stopped ? Math.min(...found) : this.#firstUncertain(text);
    this.#held = this.stopped ? "" : text.slice(end);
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
