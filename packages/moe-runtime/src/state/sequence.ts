import type { Address, Backend, Memory, Tensor } from "@k3-engine/kernels";
import type { Queue } from "../compute/queue.ts";
import { rowsOf, tensorAt } from "../compute/views.ts";
import { sum } from "../numbers.ts";
import type { Digest, Input } from "./prefix.ts";
import type { State, StateLayout } from "./state.ts";

/** Passes with and without drafts alternate, so logs stay, unless they are larger than this. K3's take 24 MB a row. */
const KEPT_LOG_ROWS = 8;

/** What a sequence takes from the generation that it belongs to. */
export interface Owner {
  readonly digests: readonly Digest[];
  /** Whether its state may be written to disk. */
  readonly saveState: boolean;
}

/**
 * The values of a model's states for one text. A pass that fails leaves its sequences unusable.
 *
 * Recurrent state cannot be cut back, so it stays before any draft rows, whose inputs are logged. The next pass first
 * runs the accepted rows through the recurrence alone, and reads no expert for them.
 */
export class Sequence implements Input, Owner, Disposable {
  readonly digests: readonly Digest[];
  readonly saveState: boolean;
  readonly #tokens: number[] = [];
  /** Its length before the last pass's drafts. */
  #settled = 0;
  #isDisposed = false;
  /** By state. Those of a fixed size are under `undefined`. */
  readonly #memory = new Map<State | undefined, Memory>();
  readonly #logs = new Map<State, Tensor>();

  constructor(
    private readonly backend: Pick<Backend, "allocate">,
    private readonly layout: StateLayout,
    { digests = [], saveState = true }: Partial<Owner> = {},
    private readonly onDispose?: () => void,
  ) {
    this.digests = digests;
    this.saveState = saveState;
  }

  get tokens(): readonly number[] {
    return this.#tokens;
  }

  get length(): number {
    return this.#tokens.length;
  }

  /** How many of the last pass's drafts it still has. */
  get keptDrafts(): number {
    return this.length - this.#settled;
  }

  /** All the memory that it holds, which does not shrink when it is rewound. */
  get bytes(): number {
    return sum([...this.#memory.values()].map(({ byteLength }) => byteLength)) + this.logBytes;
  }

  /** The part that the logs of draft rows take. */
  get logBytes(): number {
    return sum([...this.#logs.values()].map(({ memory }) => memory.byteLength));
  }

  /** Notes that a pass has added `tokens`, the last `draftRows` of them as drafts. */
  extend(tokens: readonly number[], draftRows = 0): void {
    this.#expectAlive();
    for (const token of tokens) this.#tokens.push(token);
    this.#settled = this.length - draftRows;
    const [log] = this.#logs.values();
    if (draftRows === 0 && log?.rows > KEPT_LOG_ROWS) this.#freeLogs();
  }

  /** The longest length, up to `wanted`, for which all of its states stand without the logs. */
  settledAt(wanted: number): number {
    return this.layout.rewind(this.#settled, wanted);
  }

  /** Takes back the tokens from `length` on: drafts, and others as far as `settledAt` allows. */
  rewind(length: number): void {
    this.#expectAlive();
    if (length > this.length || (length < this.#settled && this.settledAt(length) < length)) {
      throw new RangeError(`A sequence of ${this.length} tokens cannot be rewound to ${length}.`);
    }
    this.#tokens.length = length;
    this.#settled = Math.min(this.#settled, length);
    if (length === 0) this.#free();
  }

  /** Drops the unsettled tokens and the logs, which leaves a state that others can start from. */
  settle(): void {
    this.rewind(this.settledAt(this.length));
    this.#settled = this.length;
    this.#freeLogs();
  }

  /** Where a state lies, with room for `length` tokens. Growing a state that has values takes a queue. */
  addressOf(state: State | undefined, length: number, queue?: Queue): Address {
    this.#expectAlive();
    const byteOffset = state && this.layout.offsets.get(state);
    const own = byteOffset === undefined ? state : undefined;
    const byteLength = own ? own.bytes(length) : this.layout.fixedBytes;
    const old = this.#memory.get(own);
    if (old && old.byteLength >= byteLength) return { memory: old, byteOffset: byteOffset ?? 0 };

    const grown = { memory: this.backend.allocate(byteLength), byteOffset: byteOffset ?? 0 };
    this.#memory.set(own, grown.memory);
    if (old && queue) {
      own?.fork({ memory: old, byteOffset: 0 }, grown, this.length, queue);
      queue.submit(() => old.free());
    } else old?.free();
    return grown;
  }

  /** The first `rows` rows of a recurrence's log. Asking for more than it holds loses its contents. */
  log(state: State, rows: number, columns: number, queue: Queue): Tensor {
    this.#expectAlive();
    let log = this.#logs.get(state);
    if (!log || log.rows < rows) {
      const old = log?.memory;
      queue.submit(() => old?.free());
      log = tensorAt({ memory: this.backend.allocate(rows * columns * 4), byteOffset: 0 }, rows, columns);
      this.#logs.set(state, log);
    }
    return rowsOf(log, 0, rows);
  }

  /** All of a settled sequence's values. To load a state, `extend` a new sequence by its tokens and write to these. */
  contents(): Tensor[] {
    return this.layout.contents(this.length, (state) => this.addressOf(state, this.length));
  }

  /** Memory is allocated on first use, so a sequence that has given up its own would otherwise hand out zeros. */
  #expectAlive(): void {
    if (this.#isDisposed) throw new Error("A sequence was used after it had been disposed of. This is a bug in k3.");
  }

  #freeLogs(): void {
    for (const { memory } of this.#logs.values()) memory.free();
    this.#logs.clear();
  }

  #free(): void {
    for (const memory of this.#memory.values()) memory.free();
    this.#memory.clear();
    this.#freeLogs();
  }

  [Symbol.dispose](): void {
    this.#isDisposed = true;
    this.#free();
    this.onDispose?.();
  }
}
