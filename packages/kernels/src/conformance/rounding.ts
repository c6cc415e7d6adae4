// How far a product may stray: float32 sums, and the rounding of inputs that the contract allows.
import { FORMATS } from "../formats.ts";
import type { Activation } from "../ops.ts";
import { activate, dot } from "../reference/math.ts";
import { type Bound, relative, SUMMED } from "./checks.ts";
import type { KnownWeights } from "./random-weights.ts";

/** About 3% of a typical MXFP4 output, where a swapped nibble or a wrong scale costs 50% or more. */
const DEVIATIONS = 7;

/** Rounding to a step leaves an even spread of errors, whose variance is step² / 12. */
function roundingVariances(x: Float32Array, { weights }: KnownWeights): Float64Array {
  const { columns, levels } = FORMATS[weights.format].inputRounding ?? { columns: Infinity, levels: Infinity };
  const run = Math.min(columns, weights.columns);
  const variances = new Float64Array(x.length);
  for (let start = 0; start < x.length; start += run) {
    const largest = x.subarray(start, start + run).reduce((max, value) => Math.max(max, Math.abs(value)), 0);
    variances.fill((largest / levels) ** 2 / 12, start, start + run);
  }
  return variances;
}

function weightRow({ weights, dense }: KnownWeights, index: number): Float32Array {
  return dense.subarray(index * weights.columns, (index + 1) * weights.columns);
}

/** The variance of w · x, given that of each x. */
function productVariance(w: Float32Array, variances: Float64Array): number {
  let sum = 0;
  for (let c = 0; c < w.length; c++) sum += w[c] * w[c] * variances[c];
  return sum;
}

/** Float32 sums get 16 roundings' worth of Σ|w x|. */
export function linearBound(x: Float32Array, known: KnownWeights, rounded: boolean): Bound {
  const { columns } = known.weights;
  const variances = roundingVariances(x, known);
  return (_want, _rowRms, row, column) => {
    const w = weightRow(known, column);
    let magnitude = 0;
    for (let c = 0; c < columns; c++) magnitude += Math.abs(w[c] * x[row * columns + c]);
    const variance = rounded ? productVariance(w, variances.subarray(row * columns)) : 0;
    return 2 ** -20 * magnitude + DEVIATIONS * Math.sqrt(variance);
  };
}

/** For one row `z`. The errors of rounding it pass through the activation, and rounding the result adds more. */
export function roundedExpertBound(z: Float32Array, matrices: readonly KnownWeights[], activation: Activation): Bound {
  const [gate, up, down] = matrices;
  const inputVariances = roundingVariances(z, gate);
  const hidden = new Float32Array(gate.weights.rows);
  const carried = Float64Array.from(hidden, (_, i) => {
    const rows = [weightRow(gate, i), weightRow(up, i)];
    const [g, u] = rows.map((w) => dot(w, z));
    const [dg, du] = rows.map((w) => Math.sqrt(productVariance(w, inputVariances)));
    const value = activate(g, u, activation);
    hidden[i] = value;
    return (activate(g + dg, u, activation) - value) ** 2 + (activate(g, u + du, activation) - value) ** 2;
  });
  const variances = roundingVariances(hidden, down).map((variance, i) => variance + carried[i]);
  const float32 = relative(SUMMED);
  return (want, rowRms, row, column) =>
    float32(want, rowRms, row, column) + DEVIATIONS * Math.sqrt(productVariance(weightRow(down, column), variances));
}
