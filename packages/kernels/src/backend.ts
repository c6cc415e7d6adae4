import type { WeightFormat } from "./formats.ts";
import type { Op } from "./ops.ts";

/** Bytes that a backend can compute on. They may lie on a GPU: only `read` and `write` operations see inside. */
export interface Memory {
  readonly byteLength: number;
  /** Gives the memory back once the operations already passed to `run` have ended. */
  free(): void;
}

/** A place in a backend's memory. */
export interface Address {
  readonly memory: Memory;
  readonly byteOffset: number;
}

/** A float32 matrix, 4-byte aligned. A vector has one row. */
export interface Tensor extends Address {
  readonly rows: number;
  readonly columns: number;
  /** Elements from the start of one row to the start of the next; at least `columns`. */
  readonly stride: number;
}

/** A weight matrix as checkpoints store it: row-major `[out, in]` with no gaps. `columns` is a multiple of 32. */
export interface Weights {
  readonly format: WeightFormat;
  readonly rows: number;
  readonly columns: number;
  readonly values: Address;
  /** For the formats that have them. */
  readonly scales?: Address;
}

/** The memory of a GPU that has its own, apart from the host's. */
export interface Card {
  /** What `allocate` can still give. */
  readonly freeBytes: number;
  /** Zero-filled host memory for what does not fit. Like wrapped memory, it crosses the bus each time that it is used. */
  allocateOnHost(byteLength: number): Memory;
}

/**
 * Runs operations, in order, on memory that it owns. The caller records many and waits only where it needs a value.
 *
 * Every backend promises that the bits of an output row depend on that row's inputs alone: not on the thread count,
 * on the operands' addresses, or on which other rows share the operation.
 */
export interface Backend extends AsyncDisposable {
  /** For people, such as `cpu (avx2, 8 threads)`. */
  readonly name: string;
  /** Equal for backends that give the same bits, whatever their threads. Saved state is tied to this, or else to `name`. */
  readonly arithmetic?: string;
  /** Set where `allocate` takes from a discrete GPU's memory and not from the host's. */
  readonly card?: Card;
  /** Set where a GPU shares the host's memory and may use only this much of it. */
  readonly workingSetBytes?: number;
  /** Set where the system limits how much `resident` memory it will lock into RAM. The rest may be swapped out. */
  readonly lockableBytes?: number;
  /** Zero-filled memory. `resident` asks to keep it out of swap, and suits weights that every pass reads. */
  allocate(byteLength: number, options?: { resident?: boolean }): Memory;
  /**
   * Makes host memory usable as an operand, so that a drive can read weights straight into it. A GPU is fastest with
   * whole pages, and holds the buffer until the wrapper is freed. The caller leaves bytes alone while an operation that
   * uses them is pending, and does not transfer the buffer before the wrapper is freed. Native backends refuse one that
   * is resizable.
   */
  wrap(buffer: ArrayBufferLike, options?: { resident?: boolean }): Memory;
  /**
   * Queues `ops` behind all earlier ones, and settles when they have ended. It rejects if an operand has the wrong
   * shape or lies outside its memory. After `signal` aborts it rejects as soon as it has stopped touching memory,
   * and leaves the outputs undefined. Later calls are not affected by either.
   */
  run(ops: readonly Op[], options?: { signal?: AbortSignal }): Promise<void>;
  /** `run` in two steps: it encodes `ops` now, and queues them when the result is called, which must happen once. */
  prepare?(ops: readonly Op[]): (options?: { signal?: AbortSignal }) => Promise<void>;
}
