// Sums run in float64 and are rounded once, when they are stored: the reference is the yardstick for float32 kernels.
import type { Activation } from "../ops.ts";

export function sigmoid(x: number): number {
  return 1 / (1 + Math.exp(-x));
}

export function geluOf(x: number, curve: "erf" | "tanh"): number {
  if (curve === "tanh") return (x / 2) * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3)));
  if (Math.abs(x) > 8) return Math.max(x, 0);
  // Φ(x) = 1/2 + φ(x) * (x + x³/3 + x⁵/(3 * 5) + ...)
  let sum = 0;
  for (let [term, n] = [x, 3]; Math.abs(term) > 1e-17 * Math.abs(sum); term *= (x * x) / n, n += 2) sum += term;
  return x * (0.5 + (sum * Math.exp((-x * x) / 2)) / Math.sqrt(2 * Math.PI));
}

export function softplus(x: number): number {
  return Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));
}

function cap(x: number, limit: number): number {
  return limit === 0 ? x : limit * Math.tanh(x / limit);
}

export function activate(gate: number, up: number, { gateCap, upCap, limit }: Activation): number {
  const [g, u] = limit ? [Math.min(gate, limit), Math.max(-limit, Math.min(up, limit))] : [gate, up];
  return cap(g, gateCap) * sigmoid(g) * cap(u, upCap);
}

export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i] * b[i];
  return sum;
}

/** sum += scale * x */
export function accumulate(sum: Float64Array, scale: number, x: Float32Array): void {
  for (let i = 0; i < sum.length; i++) sum[i] += scale * x[i];
}

export function total(values: readonly number[]): number {
  return values.reduce((a, b) => a + b);
}

export function inverseRms(x: Float32Array, eps: number): number {
  return 1 / Math.sqrt(dot(x, x) / x.length + eps);
}

export function softmax(scores: readonly number[]): number[] {
  const largest = scores.reduce((a, b) => Math.max(a, b));
  const powers = scores.map((score) => Math.exp(score - largest));
  const sum = total(powers);
  return powers.map((power) => power / sum);
}

/** out = Σ weights[i] * vectors[i], in the order of i. */
export function weightedSum(weights: Iterable<number>, vectors: readonly Float32Array[], out: Float32Array): void {
  const sum = new Float64Array(out.length);
  let i = 0;
  for (const weight of weights) accumulate(sum, weight, vectors[i++]);
  out.set(sum);
}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}
