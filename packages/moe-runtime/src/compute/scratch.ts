import type { Address, Backend, Memory } from "@k3-engine/kernels";

const MIN_BLOCK_BYTES = 4 * 2 ** 20;
/** Passes with and without drafts alternate, and should not allocate each time. */
const MAX_SPARE_BYTES = 16 * 2 ** 20;

/** Rounds up to a boundary that suits cache lines and GPU buffer offsets alike. */
export function aligned(byteLength: number): number {
  return Math.ceil(byteLength / 256) * 256;
}

/**
 * A stack allocator for the tensors of a pass. The backend runs operations in order, so a scope's bytes can be
 * handed out again as soon as its operations are recorded, before any of them has run.
 */
export class Scratch implements Disposable {
  /** The most that one block has held. */
  peakBytes = 0;
  readonly #blocks: Memory[] = [];
  #top = { block: 0, byteOffset: 0 };

  constructor(private readonly backend: Backend) {}

  /** Starts over with one block for all of a pass, so that no space is lost and a reply does not hold its prompt's. */
  resize(byteLength: number): void {
    const size = Math.max(aligned(byteLength), MIN_BLOCK_BYTES);
    const held = this.#blocks[0]?.byteLength ?? 0;
    if (size <= held && held <= size + MAX_SPARE_BYTES) return;
    this[Symbol.dispose]();
    this.#blocks.push(this.backend.allocate(size));
  }

  take(byteLength: number): Address {
    const size = aligned(byteLength);
    let { block, byteOffset } = this.#top;
    while (block < this.#blocks.length && byteOffset + size > this.#blocks[block].byteLength) {
      block++;
      byteOffset = 0;
    }
    this.#blocks[block] ??= this.backend.allocate(Math.max(size, MIN_BLOCK_BYTES));
    this.#top = { block, byteOffset: byteOffset + size };
    this.peakBytes = Math.max(this.peakBytes, byteOffset + size);
    return { memory: this.#blocks[block], byteOffset };
  }

  /** Whatever is taken from now on is given back when the result is disposed of. */
  scope(): Disposable {
    const top = this.#top;
    return {
      [Symbol.dispose]: () => {
        this.#top = top;
      },
    };
  }

  /** Frees the memory. The allocator stays usable. */
  [Symbol.dispose](): void {
    for (const block of this.#blocks.splice(0)) block.free();
    this.#top = { block: 0, byteOffset: 0 };
  }
}
