import type { DriveStats } from "./request.ts";

type State = DriveStats["state"];

const FIRST_AVOID_MS = 1000;
const MAX_AVOID_MS = 60_000;

/**
 * Tells a bad file from a bad drive. One error only makes its file avoided for a while. The drive has failed when a
 * read that started after an error fails too, with no success in between.
 */
export class Health {
  state: State = "up";
  #lastErrorMs = Number.NEGATIVE_INFINITY;
  #isSuspect = false;
  readonly #avoided = new Map<string, { untilMs: number; forMs: number }>();

  constructor(private readonly onChange: (state: State, error?: Error) => void) {}

  isFitFor(path: string, nowMs: number): boolean {
    return this.state === "up" && (this.#avoided.get(path)?.untilMs ?? nowMs) <= nowMs;
  }

  /** A piece that began at `startMs` could not be read, or had the wrong bytes. */
  fail(path: string, startMs: number, nowMs: number, error: Error): void {
    const avoided = this.#avoided.get(path);
    if (!avoided || avoided.untilMs <= nowMs) {
      const forMs = avoided ? Math.min(2 * avoided.forMs, MAX_AVOID_MS) : FIRST_AVOID_MS;
      this.#avoided.set(path, { untilMs: nowMs + forMs, forMs });
    }
    if (this.state === "stalled" || (this.#isSuspect && startMs >= this.#lastErrorMs)) this.#become("failed", error);
    this.#isSuspect = true;
    this.#lastErrorMs = nowMs;
  }

  /** A piece that began at `startMs` was part of a read that turned out right. */
  succeed(path: string, startMs: number): void {
    if (startMs < this.#lastErrorMs) return;
    this.#isSuspect = false;
    this.#avoided.delete(path);
    if (this.state !== "failed") return;
    this.#avoided.clear();
    this.#become("up");
  }

  stall(): void {
    this.#become("stalled");
  }

  /** Bytes have arrived, right or wrong. */
  answer(): void {
    if (this.state === "stalled") this.#become("up");
  }

  #become(state: State, error?: Error): void {
    if (this.state === state) return;
    this.state = state;
    this.onChange(state, error);
  }
}
