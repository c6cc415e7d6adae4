// The vocabulary that models are written in. Each function records one operation; the kernels package defines them.
import type { Activation, Op, Tensor, Weights } from "@k3-engine/kernels";
import type { Value } from "./queue.ts";

function like(x: Value, columns: number = x.columns): Value {
  return x.queue.value(x.rows, columns);
}

export function linear(x: Value, weights: Weights, out: Value = like(x, weights.rows)): Value {
  x.queue.record({ kind: "linear", x, weights, exact: x.queue.exact, out });
  return out;
}

export function rmsNorm(x: Value, weight: Tensor, eps: number, out: Value = like(x)): Value {
  x.queue.record({ kind: "rmsNorm", x, weight, eps, out });
  return out;
}

export function layerNorm(
  x: Value,
  weight: Tensor,
  bias: Tensor | undefined,
  eps: number,
  out: Value = like(x),
): Value {
  x.queue.record({ kind: "layerNorm", x, weight, bias, eps, out });
  return out;
}

export function copyTo(out: Value, x: Tensor): void {
  out.queue.record({ kind: "copy", x, out });
}

/** x += scale * y */
export function addTo(x: Value, y: Tensor, scale = 1): Value {
  x.queue.record({ kind: "add", x, y, scale, out: x });
  return x;
}

export function addBias(x: Value, bias: Tensor): Value {
  x.queue.record({ kind: "addBias", x, bias, out: x });
  return x;
}

export function scaled(x: Value, scale: number): Value {
  if (scale === 1) return x;
  const out = like(x);
  x.queue.record({ kind: "zero", out });
  return addTo(out, x, scale);
}

/** RoPE on each head of x, in place. */
export function rotate(
  x: Value,
  table: Tensor,
  layout: Pick<Op<"rotate">, "adjacent" | "before" | "after"> = {},
): void {
  x.queue.record({ kind: "rotate", x, table, ...layout, out: x });
}

/** In place. */
export function gelu(x: Value, curve: "erf" | "tanh"): Value {
  x.queue.record({ kind: "gelu", x, curve, out: x });
  return x;
}

/** x *= σ(gate) */
export function gateBy(x: Value, gate: Tensor): Value {
  x.queue.record({ kind: "sigmoidGate", x, gate, out: x });
  return x;
}

export interface Mlp {
  readonly gate_proj: Weights;
  readonly up_proj: Weights;
  readonly down_proj: Weights;
}

export function mlp(x: Value, weights: Mlp, activation: Activation): Value {
  const gate = linear(x, weights.gate_proj);
  x.queue.record({ kind: "glu", gate, up: linear(x, weights.up_proj), activation, out: gate });
  return linear(gate, weights.down_proj);
}

/** Per head, `[qn ; qr]` becomes `[Wkᵀ qn ; qr]`, which can be scored against cached latents directly. */
export function absorbKeys(x: Value, weights: Weights, heads: number, keyRows: number): Value {
  const out = like(x, x.columns + heads * (weights.columns - keyRows));
  x.queue.record({ kind: "absorbKeys", x, weights, heads, keyRows, out });
  return out;
}

/** Per head, `Wv x`. */
export function expandValues(x: Value, weights: Weights, heads: number, keyRows: number): Value {
  const out = like(x, weights.rows - heads * keyRows);
  x.queue.record({ kind: "expandValues", x, weights, heads, keyRows, out });
  return out;
}
