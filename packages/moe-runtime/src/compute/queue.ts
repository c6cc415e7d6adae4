import { setMaxListeners } from "node:events";
import type { Backend, Op, Tensor } from "@k3-engine/kernels";
import type { Scratch } from "./scratch.ts";

/** A tensor that a pass computes. It knows its queue, so that a model can be written as plain functions. */
export interface Value extends Tensor {
  readonly queue: Queue;
}

/**
 * Records operations and hands them to the backend in batches: whatever one turn of the event loop recorded.
 * So the backend works while TypeScript waits for a drive, and a GPU gets many dispatches for one commit.
 */
export class Queue {
  #recorded: Op[] = [];
  #submitted: Promise<unknown> = Promise.resolve();
  #failure?: { error: unknown };
  /** During `hold`: what hands each batch to the backend, in order. */
  #held?: (() => void)[];
  #released: Promise<void> = Promise.resolve();

  constructor(
    private readonly backend: Backend,
    readonly scratch: Scratch,
    /** Whether products must leave their inputs in float32. */
    readonly exact: boolean,
    readonly signal?: AbortSignal,
  ) {
    // Every pending batch listens to the signal.
    if (signal) setMaxListeners(0, signal);
  }

  record(op: Op): void {
    // Not a microtask: the reads that this turn of the event loop asks for go out first.
    if (this.#recorded.push(op) === 1) setImmediate(() => this.submit());
  }

  /** A tensor with undefined contents that lasts until the scratch scope around it ends. */
  value(rows: number, columns: number): Value {
    const { memory, byteOffset } = this.scratch.take(rows * columns * 4);
    return { memory, byteOffset, rows, columns, stride: columns, queue: this };
  }

  write(values: Float32Array, columns: number): Value {
    const out = this.value(values.length / columns, columns);
    this.record({ kind: "write", values, out });
    return out;
  }

  async read(x: Tensor): Promise<Float32Array> {
    const into = new Float32Array(x.rows * x.columns);
    this.record({ kind: "read", x, into });
    await this.finish();
    return into;
  }

  /** Waits until everything recorded so far has stopped, and throws if anything on this queue has failed. */
  async finish(): Promise<void> {
    await this.settle();
    if (this.#failure) throw this.#failure.error;
  }

  /** As `finish`, for clean-up code that has an error of its own. */
  async settle(): Promise<void> {
    this.submit();
    if (this.#held) await this.#released;
    await this.#submitted;
  }

  /** `onSubmitted` is called once the backend has all that was recorded: at once, except during `hold`. */
  submit(onSubmitted?: () => void): void {
    const ops = this.#recorded;
    this.#recorded = [];
    const { backend } = this;
    const prepared = ops.length > 0 && this.#held ? backend.prepare?.(ops) : undefined;
    const start = (): void => {
      const signal = this.#failure ? AbortSignal.abort() : this.signal;
      const isWanted = ops.length > 0 && !this.#failure;
      const running = prepared ? prepared({ signal }) : isWanted && backend.run(ops, { signal });
      if (running) {
        const batch = running.catch((error) => this.#fail(error));
        // A batch that is refused settles before earlier ones have ended.
        this.#submitted = this.#submitted.then(() => batch);
      }
      onSubmitted?.();
    };
    if (this.#held) this.#held.push(start);
    else start();
  }

  /**
   * Keeps what is recorded from now on from running until `ready`, whose failure fails the queue. So the work that
   * follows a wait can be recorded and encoded during that wait.
   */
  hold(ready: Promise<unknown>): void {
    this.submit();
    const held: (() => void)[] = [];
    this.#held = held;
    const release = (): void => {
      this.#held = undefined;
      for (const start of held) start();
    };
    this.#released = ready.then(release, (error) => {
      this.#fail(error);
      release();
    });
  }

  /** Submits what `record` records ahead of all that is held. Settles when that has stopped, with any failure so far. */
  runAhead(record: () => void): Promise<{ error: unknown } | undefined> {
    const [recorded, held] = [this.#recorded, this.#held];
    if (held) [this.#recorded, this.#held] = [[], undefined];
    try {
      record();
    } catch (error) {
      this.#fail(error);
    }
    this.submit();
    if (held) [this.#recorded, this.#held] = [recorded, held];
    return this.#submitted.then(() => this.#failure);
  }

  #fail(error: unknown): void {
    this.#failure ??= { error };
  }
}
