import type { Address, Memory } from "@k3-engine/kernels";
import type { HostMemory } from "../compute/host-memory.ts";
import type { Queue } from "../compute/queue.ts";
import { aligned } from "../compute/scratch.ts";
import { tensorAt } from "../compute/views.ts";

export interface CardCopy {
  /** Where some of the copied bytes now lie. */
  address(bytes: Uint8Array): Address;
  release(): void;
}

/**
 * Room for experts in a card's own memory. An expert has to cross the bus to be computed, so it is uploaded into a
 * slot and computed there, and keeping it costs nothing more.
 */
export class CardSlots {
  readonly #idle: Memory[] = [];
  #count = 0;
  #capacity: number;

  constructor(
    private readonly host: HostMemory,
    private readonly slotBytes: number,
    capacity: number,
  ) {
    this.#capacity = capacity;
  }

  /** Lowering it frees idle slots. */
  set capacity(slots: number) {
    this.#capacity = slots;
    for (; this.#count > slots && this.#idle.length > 0; this.#count--) this.#idle.pop()?.free();
  }

  /** Records the upload of an expert, unless every slot is taken. */
  copy(parts: readonly Uint8Array[], queue: Queue): CardCopy | undefined {
    if (this.#idle.length === 0 && this.#count < this.#capacity) {
      this.#idle.push(this.host.backend.allocate(this.slotBytes));
      this.#count++;
    }
    const memory = this.#idle.pop();
    if (!memory) return undefined;

    let end = 0;
    const runs = runsOf(parts).map((bytes) => {
      const byteOffset = end;
      end += aligned(bytes.length);
      const [x, out] = [this.host.address(bytes), { memory, byteOffset }].map((at) =>
        tensorAt(at, 1, bytes.length / 4),
      );
      queue.record({ kind: "copy", x, out });
      return { bytes, byteOffset };
    });
    return {
      address(bytes) {
        const run = runs.find((run) => liesIn(bytes, run.bytes)) as (typeof runs)[number];
        return { memory, byteOffset: run.byteOffset + bytes.byteOffset - run.bytes.byteOffset };
      },
      release: () => void this.#idle.push(memory),
    };
  }
}

/** Joins adjacent parts, and widens each run to whole words. */
function runsOf(parts: readonly Uint8Array[]): Uint8Array[] {
  const runs: { buffer: ArrayBufferLike; start: number; end: number }[] = [];
  for (const { buffer, byteOffset, length } of parts) {
    const last = runs.at(-1);
    if (last?.buffer === buffer && last.end === byteOffset) last.end += length;
    else runs.push({ buffer, start: byteOffset, end: byteOffset + length });
  }
  return runs.map(({ buffer, start, end }) => {
    const first = Math.floor(start / 4) * 4;
    return new Uint8Array(buffer, first, Math.ceil(end / 4) * 4 - first);
  });
}

function liesIn(bytes: Uint8Array, run: Uint8Array): boolean {
  const offset = bytes.byteOffset - run.byteOffset;
  return bytes.buffer === run.buffer && offset >= 0 && offset + bytes.length <= run.length;
}
