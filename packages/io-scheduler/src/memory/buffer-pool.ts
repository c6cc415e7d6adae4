import { addon } from "../addon.ts";
import { expectInteger } from "../expect-integer.ts";
import { type Lease, leaseOf } from "./lease.ts";

interface Slab {
  readonly buffer: ArrayBuffer;
  readonly slotBytes: number;
  readonly freeOffsets: number[];
  leases: number;
}

const BLOCK_BYTES = 4096;
/** Apple silicon's page: a GPU can wrap only whole pages. */
const PAGE_BYTES = 16384;
/** One huge page. */
const SHARED_SLAB_BYTES = 2 * 2 ** 20;
const MAX_SHARED_SLOT_BYTES = SHARED_SLAB_BYTES / 16;
/** Node 20 aborts on an external ArrayBuffer above 4 GiB. */
const MAX_SLAB_BYTES = 2 ** 32 - PAGE_BYTES;
/** What may stay idle in other sizes when the pool grows. */
const MAX_IDLE_BYTES = 64 * 2 ** 20;

const MAX_COARSE_BYTES = 8 * 2 ** 20;
/** How far `addSpare` works ahead. */
const WARMING_SLABS = 16;

/** Reusable memory, placed so that a direct read lands in it without a copy. */
export class BufferPool {
  /** The slabs that have a free slot, by slot size. */
  readonly #available = new Map<number, Set<Slab>>();
  /** The slabs without leases, longest idle first. */
  readonly #idle = new Set<Slab>();
  #byteLength = 0;
  #closed = false;

  /** How many of the common sizes have each slot size. */
  readonly #commonSizes = new Map<number, number>();
  /** The slabs that `reserve` holds, by slot size, oldest first. */
  readonly #reserved = new Map<number, Set<Slab>>();
  /** New slabs that are being touched, by slot size, oldest first. */
  readonly #warming = new Map<number, ArrayBuffer[]>();

  readonly #onDrop?: (buffer: ArrayBuffer) => void;

  /**
   * `commonSizes` get slots that fit them exactly and stay in the pool. Other sizes share coarse classes.
   * `onDrop` hears of each buffer that will never be leased again, so that a GPU can unpin it.
   */
  constructor({
    commonSizes = [],
    onDrop,
  }: { commonSizes?: Iterable<number>; onDrop?(buffer: ArrayBuffer): void } = {}) {
    this.#onDrop = onDrop;
    for (const slotBytes of [...commonSizes].map(exactSlotBytes)) {
      this.#commonSizes.set(slotBytes, (this.#commonSizes.get(slotBytes) ?? 0) + 1);
    }
  }

  /** All the memory that the pool holds, leased or not. */
  get byteLength(): number {
    return this.#byteLength;
  }

  /** Leases memory whose address is congruent to `fileOffset` modulo 4096. */
  take(byteLength: number, fileOffset = 0): Lease {
    expectInteger("byteLength", byteLength, 0, MAX_SLAB_BYTES - BLOCK_BYTES);
    expectInteger("fileOffset", fileOffset, 0, Number.MAX_SAFE_INTEGER);
    if (this.#closed) throw new Error("Cannot take a buffer from a closed pool.");

    const slotBytes = this.#slotBytesFor(byteLength);
    const slab = this.#availableOf(slotBytes).values().next().value ?? this.#grow(slotBytes);
    const slotOffset = slab.freeOffsets.pop() as number;
    if (slab.freeOffsets.length === 0) this.#availableOf(slotBytes).delete(slab);
    slab.leases++;
    this.#idle.delete(slab);

    const bytes = new Uint8Array(slab.buffer, slotOffset + (fileOffset % BLOCK_BYTES), byteLength);
    return leaseOf(bytes, () => this.#giveBack(slab, slotOffset));
  }

  /**
   * For a caller that wants to keep a lease for good: adds a buffer in its place, if one is ready. Buffers are made
   * ready in idle time, because the first touch of fresh memory can take longer than a read. At most `mostAhead` are
   * prepared for later calls.
   */
  addSpare(byteLength: number, mostAhead: number): void {
    const slotBytes = this.#slotBytesFor(byteLength);
    if (slotBytes <= MAX_SHARED_SLOT_BYTES || this.#reserved.has(slotBytes)) return;
    const warming = this.#warming.get(slotBytes) ?? [];
    this.#warming.set(slotBytes, warming);
    const isReady = warming.length > 0 && addon().isSlabWarm(warming[0]);
    if (isReady) this.#idle.add(this.#adopt(warming.shift() as ArrayBuffer, slotBytes));
    for (const surplus of warming.splice(mostAhead)) addon().discardSlab(surplus);
    while (warming.length < Math.min(WARMING_SLABS, mostAhead)) {
      warming.push(this.#allocate(roundUp(slotBytes, PAGE_BYTES)));
      addon().warmSlab(warming[warming.length - 1]);
    }
  }

  /**
   * Holds buffers for `count` leases of each common size, which `trim` leaves alone, and returns those that are new: a
   * GPU can then wire them once. A lower count frees idle ones, the newest first.
   */
  reserve(count: number): ArrayBuffer[] {
    const added: ArrayBuffer[] = [];
    for (const [slotBytes, sizes] of this.#commonSizes) {
      const slabs = this.#reserved.get(slotBytes) ?? new Set();
      this.#reserved.set(slotBytes, slabs);
      const wanted = Math.ceil((count * sizes) / Math.floor(slabBytesFor(slotBytes) / slotBytes));
      while (slabs.size < wanted) {
        const slab = this.#adopt(this.#allocate(slabBytesFor(slotBytes)), slotBytes);
        slabs.add(slab);
        this.#idle.add(slab);
        added.push(slab.buffer);
      }
      const surplus = [...slabs].reverse().filter((slab) => slab.leases === 0);
      for (const slab of surplus.slice(0, slabs.size - wanted)) slabs.delete(slab);
    }
    this.trim();
    return added;
  }

  /** Gives the idle memory back to the system, but for what is reserved. */
  trim(): void {
    for (const buffer of [...this.#warming.values()].flat()) addon().discardSlab(buffer);
    this.#warming.clear();
    this.#discard(
      [...this.#idle].filter((slab) => !this.#reserved.get(slab.slotBytes)?.has(slab)),
      0,
    );
  }

  /** Frees the idle memory. Leases stay valid, and their memory is freed as they are released. */
  close(): void {
    this.#closed = true;
    this.#reserved.clear();
    this.trim();
  }

  #availableOf(slotBytes: number): Set<Slab> {
    const slabs = this.#available.get(slotBytes) ?? new Set();
    this.#available.set(slotBytes, slabs);
    return slabs;
  }

  #grow(slotBytes: number): Slab {
    // Loading a model uses many sizes once each. Their slabs must not stay for the whole run.
    this.#discard(
      [...this.#idle].filter((slab) => !this.#commonSizes.has(slab.slotBytes)),
      MAX_IDLE_BYTES,
    );
    return this.#adopt(this.#allocate(slabBytesFor(slotBytes)), slotBytes);
  }

  #adopt(buffer: ArrayBuffer, slotBytes: number): Slab {
    const slots = Math.floor(buffer.byteLength / slotBytes);
    const freeOffsets = Array.from({ length: slots }, (_, slot) => (slots - 1 - slot) * slotBytes);
    const slab = { buffer, slotBytes, freeOffsets, leases: 0 };
    this.#availableOf(slotBytes).add(slab);
    this.#byteLength += buffer.byteLength;
    return slab;
  }

  #slotBytesFor(byteLength: number): number {
    const exact = exactSlotBytes(byteLength);
    if (this.#commonSizes.has(exact)) return exact;
    // Few classes for small sizes, whose unused pages are never touched; 32 per doubling for large ones.
    const stepBytes = 2 ** Math.floor(Math.log2(byteLength)) / (byteLength > MAX_COARSE_BYTES ? 32 : 1);
    return Math.min(exactSlotBytes(roundUp(byteLength, stepBytes || 1)), MAX_SLAB_BYTES);
  }

  #allocate(slabBytes: number): ArrayBuffer {
    const { allocateSlab } = addon();
    try {
      return allocateSlab(slabBytes);
    } catch (cause) {
      const reason = (cause as Error).message;
      throw new Error(
        `Cannot allocate ${slabBytes} bytes of read buffers beside ${this.#byteLength} (${reason}). Free some memory.`,
        { cause },
      );
    }
  }

  #giveBack(slab: Slab, slotOffset: number): void {
    slab.freeOffsets.push(slotOffset);
    this.#availableOf(slab.slotBytes).add(slab);
    if (--slab.leases === 0) this.#idle.add(slab);
    if (this.#closed) this.trim();
  }

  #discard(idle: readonly Slab[], maxIdleBytes: number): void {
    let idleBytes = idle.reduce((sum, slab) => sum + slab.buffer.byteLength, 0);
    for (const slab of idle) {
      if (idleBytes <= maxIdleBytes) return;
      idleBytes -= slab.buffer.byteLength;
      this.#byteLength -= slab.buffer.byteLength;
      this.#idle.delete(slab);
      this.#availableOf(slab.slotBytes).delete(slab);
      this.#onDrop?.(slab.buffer);
      addon().discardSlab(slab.buffer);
    }
  }
}

function slabBytesFor(slotBytes: number): number {
  return slotBytes <= MAX_SHARED_SLOT_BYTES ? SHARED_SLAB_BYTES : roundUp(slotBytes, PAGE_BYTES);
}

/** With room for any file offset, so that equal lengths always share their slots. */
function exactSlotBytes(byteLength: number): number {
  return roundUp(byteLength + BLOCK_BYTES, BLOCK_BYTES);
}

function roundUp(value: number, step: number): number {
  return Math.ceil(value / step) * step;
}
