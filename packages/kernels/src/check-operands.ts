// Checks of single operands. They run for every operation, so a message is built only on failure.
import type { Address, Tensor, WeightFormat, Weights } from "./backend.ts";
import { weightBytes } from "./weight-bytes.ts";

export function fail(name: string, expected: string, found: unknown): never {
  throw new RangeError(`Expected ${name} to be ${expected}, found ${found}.`);
}

export function checkWhole(name: string, value: number, least: number, most = Number.MAX_SAFE_INTEGER): void {
  if (Number.isInteger(value) && value >= least && value <= most) return;
  const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`;
  fail(name, `a whole number ${range}`, value);
}

export function checkFinite(name: string, value: number, least = Number.NEGATIVE_INFINITY): void {
  if (!Number.isFinite(value)) fail(name, "a finite number", value);
  if (value < least) fail(name, `at least ${least}`, value);
}

/** Returns total / parts. */
export function checkDivides(name: string, total: number, parts: number): number {
  if (total !== 0 && total % parts !== 0) fail(name, `a multiple of ${parts}`, total);
  return total === 0 ? 0 : total / parts;
}

function checkExtent(name: string, at: Address, byteLength: number, alignmentBytes: number): void {
  const { byteOffset, memory } = at;
  if (!isWhole(byteOffset, 0) || byteOffset % alignmentBytes !== 0) {
    fail(`${name}.byteOffset`, `a multiple of ${alignmentBytes} that is not negative`, byteOffset);
  }
  if (!(byteOffset + byteLength <= memory.byteLength)) {
    fail(name, `inside its memory of ${memory.byteLength} bytes`, `bytes ${byteOffset} to ${byteOffset + byteLength}`);
  }
}

function isWhole(value: number, least: number): boolean {
  return Number.isSafeInteger(value) && value >= least;
}

/** `wantRows` and `wantColumns` default to any. */
export function checkTensor(name: string, tensor: Tensor, wantRows?: number, wantColumns?: number): void {
  if (!tensor?.memory) fail(name, "a tensor", "no memory");
  const { rows, columns, stride } = tensor;
  if (!isWhole(rows, 0)) fail(`${name}.rows`, "a whole number", rows);
  if (!isWhole(columns, 1)) fail(`${name}.columns`, "a whole number of at least 1", columns);
  if (!isWhole(stride, columns)) fail(`${name}.stride`, `a whole number of at least ${columns}`, stride);
  if (rows !== (wantRows ?? rows) || columns !== (wantColumns ?? columns)) {
    fail(name, `${wantRows ?? rows} x ${wantColumns ?? columns}`, `${rows} x ${columns}`);
  }
  checkExtent(name, tensor, rows === 0 ? 0 : ((rows - 1) * stride + columns) * 4, 4);
}

const VALUE_ALIGNMENT_BYTES: Record<WeightFormat, number> = { f32: 4, bf16: 2, int8: 1, mxfp4: 1 };

export function checkWeights(name: string, weights: Weights, wantRows?: number, wantColumns?: number): void {
  if (!weights?.values?.memory) fail(name, "weights", "no memory");
  const { format, rows, columns, values, scales } = weights;
  if (!isWhole(rows, 1)) fail(`${name}.rows`, "a whole number of at least 1", rows);
  if (!isWhole(columns, 32) || columns % 32 !== 0) fail(`${name}.columns`, "a positive multiple of 32", columns);
  if (rows !== (wantRows ?? rows) || columns !== (wantColumns ?? columns)) {
    fail(name, `${wantRows ?? rows} x ${wantColumns ?? columns}`, `${rows} x ${columns}`);
  }
  const bytes = weightBytes(format, rows, columns);
  checkExtent(`${name}.values`, values, bytes.values, VALUE_ALIGNMENT_BYTES[format]);
  if (bytes.scales === 0) return;
  if (!scales?.memory) fail(`${name}.scales`, `present for ${format}`, "none");
  checkExtent(`${name}.scales`, scales, bytes.scales, format === "int8" ? 4 : 1);
}

export function checkHostArray(name: string, array: Float32Array, tensor: Tensor): void {
  if (!(array instanceof Float32Array)) fail(name, "a Float32Array", Object.prototype.toString.call(array));
  const length = tensor.rows * tensor.columns;
  if (array.length !== length) fail(name, `${length} values long (${tensor.rows} x ${tensor.columns})`, array.length);
}
