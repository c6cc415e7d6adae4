import type { DriveStats, Replica } from "./request.ts";

type State = DriveStats["state"];

const FIRST_AVOID_MS = 1000;
const MAX_AVOID_MS = 60_000;

/** These say that a file is missing, short or forbidden, however often it is read. */
const FILE_FAULTS = new Set(["ENOENT", "EOF", "EACCES", "EPERM", "EISDIR", "ENOTDIR", "ELOOP", "ENAMETOOLONG"]);

/** A piece that could not be read, or had the wrong bytes. */
export interface Failure {
  readonly readId: number;
  readonly replica: Replica;
  readonly startMs: number;
  readonly error: NodeJS.ErrnoException;
}

/**
 * Tells a bad file from a bad drive. One error only makes its file avoided for a while. The drive has failed when a
 * piece that started after an error fails for another cause, with no success in between.
 */
export class Health {
  state: State = "up";
  #lastErrorMs = Number.NEGATIVE_INFINITY;
  /** The first failure since the last success. */
  #suspicion?: Failure;
  #suspectedMs = 0;
  readonly #avoided = new Map<string, { untilMs: number; forMs: number }>();

  constructor(private readonly onChange: (state: State, error?: Error) => void) {}

  isFitFor(path: string, nowMs: number): boolean {
    return this.state === "up" && (this.#avoided.get(path)?.untilMs ?? nowMs) <= nowMs;
  }

  fail(failure: Failure, nowMs: number): void {
    const { path } = failure.replica;
    const avoided = this.#avoided.get(path);
    if (!avoided || avoided.untilMs <= nowMs) {
      const forMs = avoided ? Math.min(2 * avoided.forMs, MAX_AVOID_MS) : FIRST_AVOID_MS;
      this.#avoided.set(path, { untilMs: nowMs + forMs, forMs });
    }
    this.#suspicion ??= failure;
    const isConfirmed = failure.startMs >= this.#suspectedMs && !haveOneCause(this.#suspicion, failure);
    if (this.state === "stalled" || isConfirmed) this.#become("failed", failure.error);
    if (this.#suspicion === failure) this.#suspectedMs = nowMs;
    this.#lastErrorMs = nowMs;
  }

  /** The file has been replaced, so its errors are past. */
  forgive(path: string): void {
    this.#avoided.delete(path);
  }

  /** A piece that began at `startMs` was part of a read that turned out right. */
  succeed(path: string, startMs: number): void {
    if (startMs < this.#lastErrorMs) return;
    this.#suspicion = undefined;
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

/** Whether one bad file, or one bad range of a file, explains both. */
function haveOneCause(a: Failure, b: Failure): boolean {
  if (a.readId === b.readId) return true;
  const { code = "" } = a.error;
  if (a.replica.path !== b.replica.path || code !== b.error.code) return false;
  return FILE_FAULTS.has(code) || (code === "ECHECKSUM" && a.replica.offset === b.replica.offset);
}
