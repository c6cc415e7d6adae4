// Hyper-connections: the residual is several streams, side by side in one value, which each block mixes anew.
import type { Tensor, Weights } from "@k3-engine/kernels";
import { copyTo, linear } from "./functions.ts";
import type { Value } from "./queue.ts";
import { columnsOf } from "./views.ts";

export interface ConnectionWeights {
  readonly fn: Weights;
  readonly base: Tensor;
  readonly scale: Tensor;
}

export interface StreamsShape {
  readonly streams: number;
  /** Of Sinkhorn's balancing. */
  readonly iterations: number;
  readonly eps: number;
  readonly normEps: number;
}

export interface Connection {
  /** Each stream's share in the block's input. */
  readonly pre: Value;
  /** Those, and the weights that `mixStreams` takes. */
  readonly weights: Value;
}

/** Each stream starts as `embedding`. */
export function startStreams(x: Value, embedding: Value): void {
  const width = embedding.columns;
  for (let first = 0; first < x.columns; first += width) copyTo(columnsOf(x, first, width), embedding);
}

export function connection(x: Value, { fn, base, scale }: ConnectionWeights, shape: StreamsShape): Connection {
  const logits = linear(x, fn);
  const weights = x.queue.value(x.rows, fn.rows);
  x.queue.record({ kind: "weighStreams", x, logits, base, scale, ...shape, out: weights });
  return { pre: columnsOf(weights, 0, shape.streams), weights };
}

/** Σ pre[i] * stream i. `x` has no gaps between its rows. */
export function collapse(x: Value, pre: Tensor): Value {
  const width = x.columns / pre.columns;
  const out = x.queue.value(x.rows, width);
  const slots = { ...x, rows: x.rows * pre.columns, columns: width, stride: width };
  x.queue.record({ kind: "combine", slots, weights: pre, out });
  return out;
}

/** Mixes the streams in place, and adds a block's output `y` to each. */
export function mixStreams(x: Value, y: Tensor, { pre, weights }: Connection): void {
  x.queue.record({ kind: "mixStreams", streams: pre.columns, x, y, weights });
}

/** Adds `value` to each stream, by a gate that opens as the stream agrees with its key. */
export function gateStreams(
  x: Value,
  keys: Tensor,
  value: Tensor,
  qWeight: Tensor,
  kWeight: Tensor,
  eps: number,
): void {
  x.queue.record({ kind: "gateStreams", x, keys, value, qWeight, kWeight, eps });
}
