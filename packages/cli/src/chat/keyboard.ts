// Holds the terminal in raw mode, so that keys typed during a reply wait for their turn instead of landing in its text.
import { emitKeypressEvents, type Key } from "node:readline";

/** A key, or the whole text of a paste. */
export type Stroke = Key | string;

export function isControl(stroke: Stroke, name: string): boolean {
  return typeof stroke !== "string" && stroke.ctrl === true && stroke.name === name;
}

export class Keyboard implements Disposable {
  readonly #strokes: Stroke[] = [];
  #paste?: string;
  #hasEnded = false;
  #wake?: () => void;
  #work?: AbortController;

  constructor(
    private readonly screen: NodeJS.WriteStream,
    private readonly signal: AbortSignal,
  ) {
    emitKeypressEvents(process.stdin);
    process.stdin.on("keypress", this.#onKey).on("end", this.#onEnd).on("error", this.#onEnd);
    signal.addEventListener("abort", this.#onEnd);
    this.#hold(true);
  }

  /** Undefined once the terminal has gone. */
  async next(): Promise<Stroke | undefined> {
    while (this.#strokes.length === 0 && !this.#hasEnded) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    this.signal.throwIfAborted();
    return this.#strokes.shift();
  }

  /** Runs `work` with a signal that Ctrl-C aborts. */
  async stoppable<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    this.#work = new AbortController();
    try {
      return await work(AbortSignal.any([this.signal, this.#work.signal]));
    } finally {
      this.#work = undefined;
    }
  }

  readonly #onKey = (_: unknown, key: Key): void => {
    if (key.name === "paste-start") this.#paste = "";
    else if (this.#paste !== undefined) {
      if (key.name !== "paste-end") this.#paste += key.sequence;
      else {
        this.#strokes.push(this.#paste);
        this.#paste = undefined;
      }
    } else if (isControl(key, "z")) {
      this.#hold(false);
      process.kill(0, "SIGTSTP");
      this.#hold(true);
    } else if (isControl(key, "c") && this.#work) {
      // As in a shell, what was typed ahead goes too.
      this.#strokes.length = 0;
      this.#work.abort();
    } else this.#strokes.push(key);
    this.#wake?.();
  };

  readonly #onEnd = (): void => {
    this.#hasEnded = true;
    this.#wake?.();
  };

  /** Mode 2004 has the terminal mark where a paste starts and ends. */
  #hold(isHeld: boolean): void {
    process.stdin.setRawMode(isHeld);
    if (process.env.TERM !== "dumb") this.screen.write(`\x1b[?2004${isHeld ? "h" : "l"}`);
  }

  [Symbol.dispose](): void {
    process.stdin.off("keypress", this.#onKey).pause();
    this.signal.removeEventListener("abort", this.#onEnd);
    this.#hold(false);
  }
}
