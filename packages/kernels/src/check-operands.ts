// Checks of single operands. They run for every operation, so a message is built only on failure.
import type { Address, Tensor, Weights } from "./backend.ts";
import { FORMATS, type WeightFormat, weightBytes } from "./formats.ts";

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

function checkExtent(name: string, part: string, at: Address, byteLength: number, alignmentBytes: number): void {
  const { byteOffset, memory } = at;
  if (!isWhole(byteOffset, 0) || byteOffset % alignmentBytes !== 0) {
    fail(`${name}${part}.byteOffset`, `a multiple of ${alignmentBytes} that is not negative`, byteOffset);
  }
  if (!(byteOffset + byteLength <= memory.byteLength)) {
    fail(
      name + part,
      `inside its memory of ${memory.byteLength} bytes`,
      `bytes ${byteOffset} to ${byteOffset + byteLength}`,
    );
  }
}

function isWhole(value: number, least: number): boolean {
  return Number.isSafeInteger(value) && value >= least;
}

export function checkTensor(name: string, tensor: Tensor): void {
  if (!tensor?.memory) fail(name, "a tensor", "no memory");
  const { rows, columns, stride } = tensor;
  if (!isWhole(rows, 0)) fail(`${name}.rows`, "a whole number", rows);
  if (!isWhole(columns, 1)) fail(`${name}.columns`, "a whole number of at least 1", columns);
  if (!isWhole(stride, columns)) fail(`${name}.stride`, `a whole number of at least ${columns}`, stride);
  checkExtent(name, "", tensor, rows === 0 ? 0 : ((rows - 1) * stride + columns) * 4, 4);
}

export function checkWeights(name: string, weights: Weights, formats: readonly WeightFormat[]): void {
  if (!weights?.values?.memory) fail(name, "weights", "no memory");
  const { format, rows, columns, values, scales } = weights;
  if (!formats.includes(format)) fail(name, formats.join(" or "), format);
  if (!isWhole(rows, 1)) fail(`${name}.rows`, "a whole number of at least 1", rows);
  if (!isWhole(columns, 32) || columns % 32 !== 0) fail(`${name}.columns`, "a positive multiple of 32", columns);
  const bytes = weightBytes(format, rows, columns);
  const { bits, scales: block, alignmentBytes = Math.ceil(bits / 8), mostColumns = columns } = FORMATS[format];
  if (columns > mostColumns) fail(`${name}.columns`, `at most ${mostColumns} for ${format}`, columns);
  checkExtent(name, ".values", values, bytes.values, alignmentBytes);
  if (!block) return;
  if (!scales?.memory) fail(`${name}.scales`, `present for ${format}`, "none");
  checkExtent(name, ".scales", scales, bytes.scales, block.bytes);
}

export function checkIndices(name: string, indices: Uint32Array, below: number): void {
  if (!(indices instanceof Uint32Array)) fail(name, "a Uint32Array", Object.prototype.toString.call(indices));
  // They usually ascend, which shows that they are distinct without building a set.
  let ascending = true;
  let previous = -1;
  for (const index of indices) {
    if (index >= below) fail(name, `below ${below}`, index);
    ascending &&= index > previous;
    previous = index;
  }
  if (!ascending && new Set(indices).size !== indices.length) {
    fail(name, "distinct", `${indices.find((index, i) => indices.indexOf(index) !== i)} twice`);
  }
}
