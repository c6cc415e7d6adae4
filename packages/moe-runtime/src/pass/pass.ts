import type { Op, Tensor } from "@k3-engine/kernels";
import type { Queue, Value } from "../compute/queue.ts";
import { columnsOf, rowsOf } from "../compute/views.ts";
import type { Sequence } from "../state/sequence.ts";
import type { Cache, Recurrent, State } from "../state/state.ts";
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
}

/**
 * What a model sees of a pass: "these rows, through every layer". Most operations treat all rows alike. Those that
 * remember earlier tokens go through here, and are split by sequence.
 */
export class Pass {
  readonly #segments: (Segment & { start: number; own(x: Tensor): Tensor })[];
  readonly #rows: number;
  #values?: Disposable;

  constructor(
    segments: readonly Segment[],
    readonly queue: Queue,
    readonly experts: Barrier,
    private readonly readRows: (table: Matrix, ids: readonly number[]) => Promise<Float32Array>,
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
   * Takes each sequence's rows through a recurrence whose output is as wide as its first input. `step` gets some rows
   * from `position` on, and leaves the state as it stands after `commitRows` of them.
   */
  recur(
    recurrent: Recurrent,
    inputs: readonly Tensor[],
    step: (inputs: Tensor[], state: Tensor, rest: { commitRows: number; out: Tensor }, position: number) => Op | Op[],
  ): Value {
    const { queue } = this;
    const out = queue.value(this.#rows, inputs[0].columns);
    const run = (...args: Parameters<typeof step>): void => {
      for (const op of [step(...args)].flat()) queue.record(op);
    };
    const logColumns = inputs.reduce((sum, { columns }) => sum + columns, 0);
    for (const { sequence, tokens, origin, snapshots = [], draftRows = 0, start, own } of this.#segments) {
      const state = recurrent.contents(sequence.addressOf(recurrent, start));
      if (origin) this.#fork(recurrent, origin.sequence, { sequence, length: start });

      const logged = (rows: number): Tensor[] => split(sequence.log(recurrent, rows, logColumns, queue), inputs);
      if (sequence.keptDrafts > 0) {
        using _values = queue.scratch.scope();
        const commitRows = sequence.keptDrafts;
        run(logged(commitRows), state, { commitRows, out: queue.value(commitRows, out.columns) }, start - commitRows);
      }

      let done = 0;
      const runTo = (end: number, drafts: number): void => {
        const part = (x: Tensor): Tensor => rowsOf(own(x), done, end - done);
        if (end > done) run(inputs.map(part), state, { commitRows: end - done - drafts, out: part(out) }, start + done);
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
    return out;
  }

  /**
   * Appends `entry` to each sequence's cache: every row, or those that complete a group. `use` then gets that cache, a
   * function that takes the sequence's rows from a value, and the position of the first.
   */
  append(cache: Cache, entry: Value, use: (entries: Tensor, own: (x: Tensor) => Tensor, start: number) => void): void {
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
      use(entries, own, start);
    }
  }

  /** Appends each row's `entry` to its sequence's cache, and attends to the cache up to that row. */
  attend(q: Value, entry: Value, cache: Cache, { keys, values, ...shape }: AttentionShape): Value {
    const out = this.queue.value(q.rows, (values[1] / shape.kvHeads) * shape.heads);
    this.append(cache, entry, (entries, own) => {
      const cached = { keys: columnsOf(entries, ...keys), values: columnsOf(entries, ...values) };
      this.queue.record({ kind: "attend", q: own(q), ...cached, ...shape, out: own(out) });
    });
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
