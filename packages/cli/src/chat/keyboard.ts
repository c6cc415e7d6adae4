// Holds the terminal in raw mode, so that keys typed during a reply wait for their turn instead of landing in its text.
import { emitKeypressEvents, type Key } from "node:readline";

/** A key, or the whole text of a paste. */
export type Stroke = Key | string;

export function isControl(stroke: Stroke, name: string): boolean {
  return typeof stroke !== "string" && stroke.ctrl === true && stroke.name === name;
}

/** A second Ctrl-C that comes just too late for the reply must not end the chat. */
const LATE_STOP_MS = 1000;

export class Keyboard implements Disposable {
  readonly #strokes: Stroke[] = [];
  #paste?: string;
  #hasEnded = false;
  #wake?: () => void;
  /** What Ctrl-C aborts, while work is under way. */
  #stop?: AbortController;
  #ignoreStopsUntilMs = 0;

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

  /** Runs `work` until it ends or Ctrl-C stops it. */
  async stoppable<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const stop = new AbortController();
    this.#stop = stop;
    try {
      return await work(AbortSignal.any([this.signal, stop.signal]));
    } finally {
      this.#stop = undefined;
      if (stop.signal.aborted) this.#ignoreStopsUntilMs = performance.now() + LATE_STOP_MS;
    }
  }

  readonly #onKey = (_: unknown, key: Key): void => {
    if (isControl(key, "c") && performance.now() < this.#ignoreStopsUntilMs) return;
    this.#ignoreStopsUntilMs = 0;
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
    } else if (isControl(key, "c") && this.#stop) {
      // As in a shell, what was typed ahead goes too.
      this.#strokes.length = 0;
      this.#stop.abort();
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
