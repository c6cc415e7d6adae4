/** Counting in blocks lets 32 bits hold 512 GB. */
const BLOCK_BYTES = 256;
const IN_FLIGHT_BLOCKS = 0;
const IN_FLIGHT_READS = 1;
const ENDED_BLOCKS = 2;
/** A cache line per drive. */
const LOAD_BYTES = 64;
export const MAX_DRIVES = 256;
export const COUNTERS_BYTES: number = MAX_DRIVES * LOAD_BYTES;

/** One drive's counters. They lie in shared memory, so they count the reads of every scheduler that shares it. */
export class Load {
  readonly #words: Int32Array;
  #markedBlocks = 0;

  constructor(counters: SharedArrayBuffer, drive: number) {
    this.#words = new Int32Array(counters, drive * LOAD_BYTES, 3);
  }

  get inFlightBytes(): number {
    return Atomics.load(this.#words, IN_FLIGHT_BLOCKS) * BLOCK_BYTES;
  }

  get inFlightReads(): number {
    return Atomics.load(this.#words, IN_FLIGHT_READS);
  }

  start(byteLength: number): void {
    Atomics.add(this.#words, IN_FLIGHT_BLOCKS, blocks(byteLength));
    Atomics.add(this.#words, IN_FLIGHT_READS, 1);
  }

  stop(byteLength: number): void {
    Atomics.sub(this.#words, IN_FLIGHT_BLOCKS, blocks(byteLength));
    Atomics.sub(this.#words, IN_FLIGHT_READS, 1);
  }

  deliver(byteLength: number): void {
    Atomics.add(this.#words, ENDED_BLOCKS, blocks(byteLength));
  }

  /** The bytes that the drive has delivered, to anyone, since the last call. */
  takeDelivered(): number {
    const before = this.#markedBlocks;
    this.#markedBlocks = Atomics.load(this.#words, ENDED_BLOCKS);
    return ((this.#markedBlocks - before) >>> 0) * BLOCK_BYTES;
  }
}

function blocks(byteLength: number): number {
  return Math.ceil(byteLength / BLOCK_BYTES);
}
