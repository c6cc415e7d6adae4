// What a model remembers of a text. A model declares these parts beside its weights, and each sequence holds their values.
import type { Address, Tensor } from "@k3-engine/kernels";
import type { Queue } from "../compute/queue.ts";
import { aligned } from "../compute/scratch.ts";
import { tensorAt } from "../compute/views.ts";
import { sum } from "../numbers.ts";

/** Caches grow by this many positions at a time, which bounds both the copying and the unused tail. */
export const GROWTH_ROWS = 256;

/** A class rather than an interface, so that it can be found in a tree of weights. Lengths count tokens. */
export abstract class State {
  /** The memory that it takes. One that takes some at length 0 never takes more. */
  abstract bytes(length: number): number;

  /** Its values, in memory of `bytes(length)` or more. */
  abstract contents(at: Address, length: number): Tensor;

  /**
   * The longest length, up to `wanted`, that it can stand for without computing. `settled` is its length before any
   * draft rows, and `wanted` may lie among those.
   */
  abstract rewind(settled: number, wanted: number): number;

  /** Copies it, at a length that it can be rewound to. */
  fork(from: Address, to: Address, length: number, queue: Queue): void {
    const x = this.contents(from, length);
    if (x.rows > 0) queue.record({ kind: "copy", x, out: this.contents(to, length) });
  }
}

/** Of a fixed size, zero at first, and overwritten by each token. */
export class Recurrent extends State {
  constructor(
    readonly rows: number,
    readonly columns: number,
  ) {
    super();
  }

  bytes(): number {
    return aligned(4 * this.rows * this.columns);
  }

  contents(at: Address): Tensor {
    return tensorAt(at, this.rows, this.columns);
  }

  rewind(settled: number, wanted: number): number {
    return wanted >= settled ? settled : 0;
  }
}

/** What the next token sees of a sliding window of `positions`, its own included: the rows before it, oldest first. */
export class Window extends Recurrent {
  constructor(
    readonly positions: number,
    columns: number,
  ) {
    super(Math.max(1, positions - 1), columns);
  }
}

/** A row for each complete group of `tokensPerEntry` tokens, which later tokens leave as it is. */
export class Cache extends State {
  constructor(
    readonly columns: number,
    readonly tokensPerEntry: number = 1,
  ) {
    super();
  }

  bytes(length: number): number {
    return 4 * this.columns * Math.ceil(length / GROWTH_ROWS) * Math.ceil(GROWTH_ROWS / this.tokensPerEntry);
  }

  contents(at: Address, length: number): Tensor {
    return tensorAt(at, Math.floor(length / this.tokensPerEntry), this.columns);
  }

  rewind(_settled: number, wanted: number): number {
    return wanted;
  }
}

/** All of a model's states. Those of a fixed size share one allocation. */
export class StateLayout {
  readonly growing: readonly State[];
  readonly offsets = new Map<State, number>();
  readonly fixedBytes: number = 0;

  constructor(private readonly states: readonly State[]) {
    this.growing = states.filter((state) => state.bytes(0) === 0);
    for (const state of states.filter((state) => state.bytes(0) > 0)) {
      this.offsets.set(state, this.fixedBytes);
      this.fixedBytes += state.bytes(0);
    }
  }

  bytes(length: number): number {
    return this.fixedBytes + sum(this.growing.map((state) => state.bytes(length)));
  }

  /** As `State.rewind`, for a length that suits them all. */
  rewind(settled: number, wanted: number): number {
    const length = this.states.reduce((most, state) => state.rewind(settled, most), wanted);
    return length === wanted ? length : this.rewind(settled, length);
  }

  /** In a fixed order, and with no gaps between rows. `addressOf` gets no state for the shared allocation. */
  contents(length: number, addressOf: (state?: State) => Address): Tensor[] {
    const fixed = this.fixedBytes > 0 ? [tensorAt(addressOf(), 1, this.fixedBytes / 4)] : [];
    return [...fixed, ...this.growing.map((state) => state.contents(addressOf(state), length))];
  }

  /** The size of `contents`. */
  contentBytes(length: number): number {
    const nowhere = { memory: { byteLength: 0, free(): void {} }, byteOffset: 0 };
    return sum(this.contents(length, () => nowhere).map(({ rows, columns }) => 4 * rows * columns));
  }
}
