import type { Tensor } from "@k3-engine/kernels";
import type { Queue, Value } from "../compute/queue.ts";
import { columnsOf, rowsOf } from "../compute/views.ts";
import type { Cache, Recurrent } from "../weights/spec.ts";
import type { Barrier, Router } from "./barrier.ts";
import type { Sequence } from "./sequence.ts";

/** One sequence's share of a pass: its next tokens. */
export interface Segment {
  readonly sequence: Sequence;
  readonly tokens: readonly number[];
  /** How many of the last tokens want logits. At least one row of a pass does. */
  readonly logitRows: number;
}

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
  readonly #segments: (Segment & { own(x: Tensor): Tensor })[];
  readonly #rows: number;
  #layerValues?: Disposable;

  constructor(
    segments: readonly Segment[],
    private readonly queue: Queue,
    readonly experts: Barrier,
    private readonly onLayer?: (layersDone: number) => void,
  ) {
    let rows = 0;
    this.#segments = segments.map((segment) => {
      const first = rows;
      rows += segment.tokens.length;
      return { ...segment, own: (x) => rowsOf(x, first, segment.tokens.length) };
    });
    this.#rows = rows;
  }

  /** Each row's position in its sequence. */
  get positions(): number[] {
    return this.#segments.flatMap(({ sequence, tokens }) => tokens.map((_, row) => sequence.length + row));
  }

  /** Yields each layer's weights. Values made in the loop's body last until its end. */
  async *through<Layer>(layers: Iterable<Layer> | AsyncIterable<Layer>): AsyncGenerator<Layer> {
    let done = 0;
    for await (const layer of layers) {
      this.queue.signal?.throwIfAborted();
      this.#layerValues = this.queue.scratch.scope();
      yield layer;
      this.dropValues();
      this.onLayer?.(++done);
    }
  }

  /** Ends the values made so far in this layer, which nearly halves the memory of a wide pass. */
  dropValues(): void {
    this.#layerValues?.[Symbol.dispose]();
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
    const out = this.queue.value(x.rows, x.columns);
    for (const { sequence, tokens, own } of this.#segments) {
      const state = { history: sequence.recurrent(history), commitRows: tokens.length };
      this.queue.record({ kind: "convolve", x: own(x), taps, ...state, out: own(out) });
    }
    return out;
  }

  deltaRule(
    { q, k, v, forget, beta }: Record<"q" | "k" | "v" | "forget" | "beta", Value>,
    decay: { forgetBias: Tensor; aLog: Tensor; lowerBound: number },
    recurrent: Recurrent,
  ): Value {
    const out = this.queue.value(v.rows, v.columns);
    for (const { sequence, tokens, own } of this.#segments) {
      const rows = { q: own(q), k: own(k), v: own(v), forget: own(forget), beta: own(beta), out: own(out) };
      const state = { state: sequence.recurrent(recurrent), commitRows: tokens.length };
      this.queue.record({ kind: "deltaRule", ...rows, ...decay, ...state });
    }
    return out;
  }

  /** Appends each row's `entry` to its sequence's cache, and attends to the cache up to that row. */
  attend(q: Value, entry: Value, cache: Cache, { keys, values, ...shape }: AttentionShape): Value {
    const out = this.queue.value(q.rows, (values[1] / shape.kvHeads) * shape.heads);
    for (const { sequence, tokens, own } of this.#segments) {
      const entries = sequence.cache(cache, sequence.length + tokens.length, this.queue);
      this.queue.record({ kind: "copy", x: own(entry), out: rowsOf(entries, sequence.length, tokens.length) });
      const cached = { keys: columnsOf(entries, ...keys), values: columnsOf(entries, ...values) };
      this.queue.record({ kind: "attend", q: own(q), ...cached, ...shape, out: own(out) });
    }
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
      this.queue.record({ kind: "copy", x: last, out: rowsOf(out, row, logitRows) });
      row += logitRows;
    }
    return out;
  }
}
