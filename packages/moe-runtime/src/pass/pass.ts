import type { Op, Tensor } from "@k3-engine/kernels";
import type { Queue, Value } from "../compute/queue.ts";
import { columnsOf, rowsOf } from "../compute/views.ts";
import type { Sequence } from "../state/sequence.ts";
import { type Cache, type Recurrent, type State, Window } from "../state/state.ts";
import type { Matrix } from "../weights/spec.ts";
import type { Barrier, Router } from "./barrier.ts";
import { type Prefix, placeEmbedded, type Segment, startOf } from "./segment.ts";

interface AttentionShape {
  readonly heads: number;
  readonly kvHeads: number;
  readonly scale: number;
  /** The first column and the number of columns in a cache entry. */
  readonly keys: readonly [number, number];
  readonly values: readonly [number, number];
  readonly sinks?: Tensor;
}

/** Gets one sequence's entries, a function that takes that sequence's rows from a value, and the position of the first. */
export type UseEntries = (entries: Tensor, own: (x: Tensor) => Tensor, start: number) => void;

type PlacedSegment = Segment & { start: number; own(x: Tensor): Tensor };

/**
 * What a model sees of a pass: "these rows, through every layer". Most operations treat all rows alike. Those that
 * remember earlier tokens go through here, and are split by sequence.
 */
export class Pass {
  readonly #segments: PlacedSegment[];
  readonly #rows: number;
  #values?: Disposable;

  constructor(
    segments: readonly Segment[],
    readonly queue: Queue,
    readonly experts: Barrier,
    private readonly readRows: (table: Matrix, ids: readonly number[]) => Promise<Float32Array>,
    private readonly tables: readonly Promise<Float32Array>[] = [],
  ) {
    let rows = 0;
    this.#segments = segments.map((segment) => {
      const first = rows;
      rows += segment.tokens.length;
      return { ...segment, start: startOf(segment), own: (x) => rowsOf(x, first, segment.tokens.length) };
    });
    this.#rows = rows;
  }

  /** Each row's position in its sequence. */
  get positions(): number[] {
    return this.#segments.flatMap(({ start, tokens }) => tokens.map((_, row) => start + row));
  }

  get tokens(): number[] {
    return this.#segments.flatMap(({ tokens }) => tokens);
  }

  /** The tokens' rows of a table that stays on disk, or the rows that a prompt has in their place. */
  async embed(table: Matrix): Promise<Value> {
    const rows = await this.readRows(table, this.tokens);
    placeEmbedded(this.#segments, rows, table.columns);
    return this.queue.write(rows, table.columns);
  }

  /** Each token's rows of one of the model's n-gram tables, side by side. */
  async tableRows(table: number): Promise<Value> {
    const rows = await this.tables[table];
    return this.queue.write(rows, rows.length / this.#rows);
  }

  /** Values of these widths, which `dropValues` leaves. */
  reserve(widths: Readonly<Record<string, number>>): Record<string, Value> {
    const values = Object.entries(widths).map(([name, columns]) => [name, this.queue.value(this.#rows, columns)]);
    this.#values = this.queue.scratch.scope();
    return Object.fromEntries(values);
  }

  /** Ends every value but the carry. Half way through a layer, that nearly halves the memory of a wide pass. */
  dropValues(): void {
    this.#values?.[Symbol.dispose]();
  }

  /**
   * Runs a layer's router before its attention, on its `input` as that stands then, so that the drives can fetch the
   * likely experts meanwhile. It changes no result, and is skipped where it has not been paying.
   */
  lookAhead(layer: number, input: () => Value, router: Router): void {
    if (!this.experts.wantsGuess(layer, this.#rows)) return;
    using _values = this.queue.scratch.scope();
    this.experts.guess(layer, input(), router);
  }

  convolve(x: Value, taps: Tensor, history: Recurrent): Value {
    return this.recur(history, [x], ([x], history, rest) => ({ kind: "convolve", x, taps, history, ...rest }));
  }

  deltaRule(
    { q, k, v, forget, beta }: Record<"q" | "k" | "v" | "forget" | "beta", Value>,
    decay: { forgetBias: Tensor; aLog: Tensor; lowerBound: number },
    recurrent: Recurrent,
  ): Value {
    return this.recur(recurrent, [v, q, k, forget, beta], ([v, q, k, forget, beta], state, rest) => {
      return { kind: "deltaRule", q, k, v, forget, beta, ...decay, state, ...rest };
    });
  }

  /**
   * Takes each sequence's rows through a recurrence whose output is as wide as its first input. `step` gets some rows,
   * and leaves the state as it stands after `commitRows` of them.
   */
  recur(
    recurrent: Recurrent,
    inputs: readonly Tensor[],
    step: (inputs: Tensor[], state: Tensor, rest: { commitRows: number; out: Tensor }) => Op,
  ): Value {
    const out = this.queue.value(this.#rows, inputs[0].columns);
    for (const segment of this.#segments) {
      this.#advance(recurrent, segment, inputs, (rows, state, commitRows, first) => {
        using _values = this.queue.scratch.scope();
        const count = rows[0].rows;
        const part = first < 0 ? this.queue.value(count, out.columns) : rowsOf(segment.own(out), first, count);
        this.queue.record(step(rows, state, { commitRows, out: part }));
      });
    }
    return out;
  }

  /** Moves each sequence's window over `entry`. `use` gets all entries that the sequence's rows see through it. */
  slide(window: Window, entry: Value, use: UseEntries): void {
    for (const segment of this.#segments) {
      const { start, tokens, own } = segment;
      using _values = this.queue.scratch.scope();
      const joined = this.queue.value(window.rows + tokens.length, window.columns);
      this.#copy(own(entry), rowsOf(joined, window.rows, tokens.length));
      this.#advance(window, segment, [entry], ([rows], state, commitRows, first) => {
        using _replay = this.queue.scratch.scope();
        const all = first < 0 ? this.queue.value(window.rows + commitRows, window.columns) : joined;
        if (first <= 0) this.#copy(state, rowsOf(all, 0, window.rows));
        if (first < 0) this.#copy(rows, rowsOf(all, window.rows, commitRows));
        this.#copy(rowsOf(all, Math.max(0, first) + commitRows, window.rows), state);
      });
      const earlier = Math.min(start, window.positions - 1);
      use(rowsOf(joined, window.rows - earlier, earlier + tokens.length), own, start);
    }
  }

  /** Appends `entry` to each sequence's cache: every row, or those that complete a group. `use` then gets that cache. */
  append(cache: Cache, entry: Value, use?: UseEntries): void {
    const { tokensPerEntry } = cache;
    for (const { sequence, tokens, origin, snapshots = [], start, own } of this.#segments) {
      const end = start + tokens.length;
      const entries = cache.contents(sequence.addressOf(cache, end, this.queue), end);
      if (origin) this.#fork(cache, origin.sequence, { sequence, length: start });
      const held = Math.floor(start / tokensPerEntry);
      const added = rowsOf(own(entry), (held + 1) * tokensPerEntry - 1 - start, entries.rows - held);
      if (added.rows > 0)
        this.#copy({ ...added, stride: added.stride * tokensPerEntry }, rowsOf(entries, held, added.rows));
      for (const snapshot of snapshots) this.#fork(cache, sequence, snapshot);
      use?.(entries, own, start);
    }
  }

  /** Each sequence's entries in a cache that this pass has appended to. */
  entriesOf(cache: Cache): Parameters<UseEntries>[] {
    return this.#segments.map(({ sequence, tokens, start, own }) => {
      const end = start + tokens.length;
      return [cache.contents(sequence.addressOf(cache, end), end), own, start];
    });
  }

  /** Adds each row's `entry` to its sequence's cache or window, and attends to that up to the row. */
  attend(q: Value, entry: Value, state: Cache | Window, { keys, values, ...shape }: AttentionShape): Value {
    const out = this.queue.value(q.rows, (values[1] / shape.kvHeads) * shape.heads);
    const window = state instanceof Window ? state.positions : 0;
    const attend: UseEntries = (entries, own) => {
      const cached = { keys: columnsOf(entries, ...keys), values: columnsOf(entries, ...values) };
      this.queue.record({ kind: "attend", q: own(q), ...cached, ...shape, window, out: own(out) });
    };
    if (state instanceof Window) this.slide(state, entry, attend);
    else this.append(state, entry, attend);
    return out;
  }

  /** Keeps only the rows that want logits, since the output head is the widest product of all. */
  wantedRows(x: Value): Value {
    const wanted = this.#segments.filter(({ logitRows }) => logitRows > 0);
    const out = this.queue.value(
      wanted.reduce((sum, { logitRows }) => sum + logitRows, 0),
      x.columns,
    );
    let row = 0;
    for (const { tokens, logitRows, own } of wanted) {
      const last = rowsOf(own(x), tokens.length - logitRows, logitRows);
      this.#copy(last, rowsOf(out, row, logitRows));
      row += logitRows;
    }
    return out;
  }

  /**
   * Feeds a segment's rows of `inputs` to `step`, in pieces that end at its snapshots. `first` is the piece's place among
   * those rows. It is negative for the accepted drafts of the last pass, which come first.
   */
  #advance(
    recurrent: Recurrent,
    { sequence, tokens, origin, snapshots = [], draftRows = 0, start, own }: PlacedSegment,
    inputs: readonly Tensor[],
    step: (rows: Tensor[], state: Tensor, commitRows: number, first: number) => void,
  ): void {
    const state = recurrent.contents(sequence.addressOf(recurrent, start));
    if (origin) this.#fork(recurrent, origin.sequence, { sequence, length: start });

    const logColumns = inputs.reduce((sum, { columns }) => sum + columns, 0);
    const logged = (rows: number): Tensor[] => split(sequence.log(recurrent, rows, logColumns, this.queue), inputs);
    const { keptDrafts } = sequence;
    if (keptDrafts > 0) step(logged(keptDrafts), state, keptDrafts, -keptDrafts);

    let done = 0;
    const runTo = (end: number, drafts: number): void => {
      const part = (x: Tensor): Tensor => rowsOf(own(x), done, end - done);
      if (end > done) step(inputs.map(part), state, end - done - drafts, done);
      done = end;
    };
    for (const snapshot of snapshots) {
      runTo(snapshot.length - start, 0);
      this.#fork(recurrent, sequence, snapshot);
    }
    runTo(tokens.length, draftRows);
    for (const [i, log] of (draftRows > 0 ? logged(draftRows) : []).entries()) {
      this.#copy(rowsOf(own(inputs[i]), tokens.length - draftRows, draftRows), log);
    }
  }

  #fork(state: State, from: Sequence, { sequence, length }: Prefix): void {
    state.fork(from.addressOf(state, length), sequence.addressOf(state, length), length, this.queue);
  }

  #copy(x: Tensor, out: Tensor): void {
    this.queue.record({ kind: "copy", x, out });
  }
}

/** Cuts `whole` into tensors as wide as `parts`. */
function split(whole: Tensor, parts: readonly Tensor[]): Tensor[] {
  let end = 0;
  return parts.map(({ columns }) => {
    end += columns;
    return columnsOf(whole, end - columns, columns);
  });
}
