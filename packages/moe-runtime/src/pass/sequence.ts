import type { Backend, Memory, Tensor } from "@k3-engine/kernels";
import type { Queue } from "../compute/queue.ts";
import { aligned } from "../compute/scratch.ts";
import { rowsOf, tensorAt } from "../compute/views.ts";
import type { Digest } from "../state/prefix.ts";
import { Cache, leavesOf, Recurrent } from "../weights/spec.ts";

/** Caches grow by this many positions at a time, which bounds both the copying and the unused tail. */
export const GROWTH_ROWS = 256;

/** The state that a model declares. Its recurrent parts share one allocation. */
export class StateLayout {
  readonly caches: readonly Cache[];
  readonly offsets = new Map<Recurrent, number>();
  readonly recurrentBytes: number = 0;

  constructor(layers: unknown) {
    const leaves = leavesOf(layers);
    this.caches = leaves.filter((leaf) => leaf instanceof Cache);
    for (const state of leaves.filter((leaf) => leaf instanceof Recurrent)) {
      this.offsets.set(state, this.recurrentBytes);
      this.recurrentBytes += aligned(4 * state.rows * state.columns);
    }
  }
}

/** What a sequence takes from the generation that it belongs to. */
export interface Owner {
  readonly digests: readonly Digest[];
  /** Whether its state may be written to disk. */
  readonly saveState: boolean;
}

/**
 * What the model remembers of one text. A pass that fails leaves its sequences unusable.
 *
 * A cache can be cut back to any length. Recurrent state cannot, so it stays before any draft rows, whose inputs are
 * logged. The next pass first runs the accepted rows through the recurrence alone, and reads no expert for them.
 */
export class Sequence implements Disposable {
  #tokens: number[] = [];
  #settled = 0;
  #isDisposed = false;
  #recurrent?: Memory;
  readonly #caches = new Map<Cache, Tensor>();
  readonly #logs = new Map<Recurrent, Tensor>();

  constructor(
    private readonly backend: Backend,
    private readonly layout: StateLayout,
    readonly owner: Owner = { digests: [], saveState: true },
    private readonly onDispose?: () => void,
  ) {}

  get tokens(): readonly number[] {
    return this.#tokens;
  }

  get digests(): readonly Digest[] {
    return this.owner.digests;
  }

  get length(): number {
    return this.#tokens.length;
  }

  /** Whether it can be cut back to any length. */
  get isRewindable(): boolean {
    return this.layout.recurrentBytes === 0;
  }

  /** The positions that all of the state holds. Those from here to `length` are in the logs. */
  get settled(): number {
    return this.isRewindable ? this.length : this.#settled;
  }

  /** How many of the last pass's drafts it still has. */
  get keptDrafts(): number {
    return Math.max(0, this.length - this.#settled);
  }

  /** The memory that the logs of draft rows take. */
  get logBytes(): number {
    let bytes = 0;
    for (const { memory } of this.#logs.values()) bytes += memory.byteLength;
    return bytes;
  }

  /** Notes that a pass has added `tokens`, the last `draftRows` of them as drafts. */
  extend(tokens: readonly number[], draftRows = 0): void {
    this.#expectAlive();
    for (const token of tokens) this.#tokens.push(token);
    this.#settled = this.length - draftRows;
  }

  /** Takes back the tokens from `length` on: drafts, or any if it is rewindable. */
  rewind(length: number): void {
    this.#expectAlive();
    const least = this.isRewindable ? 0 : this.#settled;
    if (length < least || length > this.length) {
      throw new RangeError(`Expected a length from ${least} to ${this.length}, got ${length}.`);
    }
    this.#tokens.length = length;
  }

  recurrent(state: Recurrent): Tensor {
    const at = { memory: this.#recurrentMemory(), byteOffset: this.layout.offsets.get(state) as number };
    return tensorAt(at, state.rows, state.columns);
  }

  /** The first `rows` positions of a cache, which grows to hold them. */
  cache(cache: Cache, rows: number, queue?: Queue): Tensor {
    const old = this.#caches.get(cache);
    if (old && old.rows >= rows) return rowsOf(old, 0, rows);
    const grown = this.#allocate(Math.ceil(rows / GROWTH_ROWS) * GROWTH_ROWS, cache.columns);
    this.#caches.set(cache, grown);
    if (old) {
      queue?.record({ kind: "copy", x: old, out: rowsOf(grown, 0, old.rows) });
      queue?.submit();
      old.memory.free();
    }
    return rowsOf(grown, 0, rows);
  }

  /** The first `rows` rows of a recurrence's log. Asking for more than it holds loses its contents. */
  log(state: Recurrent, rows: number, columns: number, queue: Queue): Tensor {
    let log = this.#logs.get(state);
    if (!log || log.rows < rows) {
      queue.submit();
      log?.memory.free();
      log = this.#allocate(rows, columns);
      this.#logs.set(state, log);
    }
    return rowsOf(log, 0, rows);
  }

  /** Drops the unsettled tokens and the logs, which leaves a state that others can start from. */
  settle(): void {
    this.rewind(this.settled);
    this.#settled = this.length;
    for (const { memory } of this.#logs.values()) memory.free();
    this.#logs.clear();
  }

  /**
   * All of a settled sequence's state, in a fixed order and with no gaps between rows. To load a state, `extend` a new
   * sequence by its tokens and write to these.
   */
  contents(): Tensor[] {
    const caches = this.layout.caches.map((cache) => this.cache(cache, this.length));
    if (this.isRewindable) return caches;
    return [tensorAt({ memory: this.#recurrentMemory(), byteOffset: 0 }, 1, this.layout.recurrentBytes / 4), ...caches];
  }

  #recurrentMemory(): Memory {
    this.#expectAlive();
    this.#recurrent ??= this.backend.allocate(this.layout.recurrentBytes);
    return this.#recurrent;
  }

  /** Memory is allocated on first use, so a sequence that has given up its own would otherwise hand out zeros. */
  #expectAlive(): void {
    if (this.#isDisposed) throw new Error("A sequence was used after it had been disposed of. This is a bug in k3.");
  }

  #allocate(rows: number, columns: number): Tensor {
    this.#expectAlive();
    return tensorAt({ memory: this.backend.allocate(rows * columns * 4), byteOffset: 0 }, rows, columns);
  }

  [Symbol.dispose](): void {
    this.#isDisposed = true;
    for (const { memory } of [...this.#caches.values(), ...this.#logs.values()]) memory.free();
    this.#recurrent?.free();
    this.#recurrent = undefined;
    this.#caches.clear();
    this.#logs.clear();
    this.onDispose?.();
  }
}
