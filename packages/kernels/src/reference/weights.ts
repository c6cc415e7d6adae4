// The operations that read a weight matrix.
import type { Address, Weights } from "../backend.ts";
import { FORMATS, rowOffsets, weightBytes } from "../formats.ts";
import type { Op } from "../ops.ts";
import { packRow } from "../packed-bf16.ts";
import { accumulate, activate, dot, sigmoid, times } from "./math.ts";
import { bufferOf, part, row } from "./memory.ts";

/** Returns a function that gives one row as float32. Each call overwrites the result of the one before. */
function rowDecoder({ format, columns, values, scales = values }: Weights): (index: number) => Float32Array {
  const out = new Float32Array(columns);
  const from = (at: Address, bytes: number): Uint8Array => new Uint8Array(bufferOf(at), at.byteOffset + bytes);
  return (index) => {
    const offsets = rowOffsets(format, index, columns);
    FORMATS[format].decode(from(values, offsets.values), from(scales, offsets.scales), out);
    return out;
  };
}

/** outs[i] = W · xs[i], where W is as many rows of `weights` as an output is long, from `firstRow` on. */
function multiply(weights: Weights, xs: readonly Float32Array[], outs: readonly Float32Array[], firstRow = 0): void {
  if (xs.length === 0) return;
  const decode = rowDecoder(weights);
  for (let r = 0; r < outs[0].length; r++) {
    const w = decode(firstRow + r);
    for (let i = 0; i < xs.length; i++) outs[i][r] = dot(w, xs[i]);
  }
}

export function linear({ x, weights, out }: Op<"linear">): void {
  const xs = times(x.rows, (r) => row(x, r));
  const outs = times(x.rows, (r) => row(out, r));
  multiply(weights, xs, outs);
}

export function expert(op: Op<"expert">): void {
  const slots = Array.from(op.slots);
  const slotsPerRow = op.out.rows / op.x.rows;
  const zs = slots.map((slot) => row(op.x, Math.floor(slot / slotsPerRow)));
  const gates = slots.map(() => new Float32Array(op.gate.rows));
  const ups = slots.map(() => new Float32Array(op.up.rows));
  multiply(op.gate, zs, gates);
  multiply(op.up, zs, ups);
  const hidden = gates.map((gate, i) => gate.map((g, c) => activate(g, ups[i][c], op.activation)));
  const outs = slots.map((slot) => row(op.out, slot));
  multiply(op.down, hidden, outs);
}

export function biasedExpert(op: Op<"biasedExpert">): void {
  const slots = Array.from(op.slots);
  const [bias, limit] = [row(op.bias, 0), op.limit || Number.POSITIVE_INFINITY];
  const zs = slots.map((slot) => row(op.x, Math.floor(slot / (op.out.rows / op.x.rows))));
  const pairs = slots.map(() => new Float32Array(op.gateUp.rows));
  multiply(op.gateUp, zs, pairs);
  const hidden = pairs.map((values) =>
    new Float32Array(op.down.columns).map((_, i) => {
      const [g, u] = [2 * i, 2 * i + 1].map((c) => Math.min(values[c] + bias[c], limit));
      return (Math.max(u, -limit) + 1) * g * sigmoid(op.alpha * g);
    }),
  );
  const outs = slots.map((slot) => row(op.out, slot));
  multiply(op.down, hidden, outs);
}

export function absorbKeys({ x, weights, heads, keyRows, out }: Op<"absorbKeys">): void {
  const decode = rowDecoder(weights);
  for (let head = 0; head < heads; head++) {
    const queries = times(x.rows, (r) => part(row(x, r), head, heads));
    const sums = queries.map(() => new Float64Array(weights.columns));
    for (let i = 0; i < keyRows; i++) {
      const w = decode((head * weights.rows) / heads + i);
      for (let r = 0; r < x.rows; r++) accumulate(sums[r], queries[r][i], w);
    }
    for (let r = 0; r < x.rows; r++) {
      const absorbed = part(row(out, r), head, heads);
      absorbed.set(sums[r]);
      absorbed.set(queries[r].subarray(keyRows), weights.columns);
    }
  }
}

export function expandValues({ x, weights, heads, keyRows, out }: Op<"expandValues">): void {
  for (let head = 0; head < heads; head++) {
    const xs = times(x.rows, (r) => part(row(x, r), head, heads));
    const outs = times(x.rows, (r) => part(row(out, r), head, heads));
    multiply(weights, xs, outs, (head * weights.rows) / heads + keyRows);
  }
}

export function pack({ weights: { rows, columns, values }, out }: Op<"pack">): void {
  const bytes = weightBytes(out.format, 1, columns);
  const rowOf = (at: Address, length: number, r: number): Uint8Array =>
    new Uint8Array(bufferOf(at), at.byteOffset + r * length, length);
  for (let r = 0; r < rows; r++) {
    const from = new Uint16Array(bufferOf(values), values.byteOffset + 2 * r * columns, columns);
    packRow(from, rowOf(out.values, bytes.values, r), rowOf(out.scales as Address, bytes.scales, r));
  }
}

function roundToEven(x: number): number {
  const rounded = Math.round(x);
  return rounded - x === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}

export function quantize({ weights, out }: Op<"quantize">): void {
  const { rows, columns } = weights;
  const decode = rowDecoder(weights);
  const scalesAt = out.scales as Address;
  const scales = new Float32Array(bufferOf(scalesAt), scalesAt.byteOffset, rows);
  for (let r = 0; r < rows; r++) {
    const w = decode(r);
    let largest = 0;
    for (let c = 0; c < columns; c++) largest = Math.max(largest, Math.abs(w[c]));
    const scale = Math.fround(largest / 127);
    scales[r] = scale;
    const integers = new Int8Array(bufferOf(out.values), out.values.byteOffset + r * columns, columns);
    for (let c = 0; c < columns; c++) {
      // A subnormal scale is so coarse that the quotient can pass 127.
      integers[c] = scale === 0 ? 0 : Math.max(-127, Math.min(127, roundToEven(Math.fround(w[c] / scale))));
    }
  }
}
