// What the lowerings of products share: how a matrix is described to a kernel, and which kernel suits a shape.
import { type Address, FORMAT_NAMES, type Tensor, type Weights, weightBytes } from "@k3-engine/kernels";
import type { Binding } from "./dispatch.ts";

export const MATRIX_WORDS = 6;

/** Scales that follow their values this closely share their binding. */
const LARGEST_GAP_BYTES = 256;

/** Starts up to 3 bytes early, at a multiple of 4. */
export function bindBytes({ memory, byteOffset }: Address, byteLength: number): Binding {
  const early = byteOffset % 4;
  return { memory, byteOffset: byteOffset - early, byteLength: byteLength + early };
}

/** One binding for all of `matrices`, if they lie in one memory with next to nothing between them. */
export function bindTogether(matrices: readonly Weights[]): Binding | undefined {
  const { memory } = matrices[0].values;
  let start = Number.POSITIVE_INFINITY;
  let end = 0;
  let allowedBytes = 0;
  for (const { format, rows, columns, values, scales } of matrices) {
    const bytes = weightBytes(format, rows, columns);
    const second = scales && bytes.scales > 0 ? scales : values;
    if (values.memory !== memory || second.memory !== memory) return undefined;
    start = Math.min(start, values.byteOffset, second.byteOffset);
    end = Math.max(end, values.byteOffset + bytes.values, second.byteOffset + bytes.scales);
    allowedBytes += bytes.values + bytes.scales + LARGEST_GAP_BYTES;
  }
  if (end - start > Math.min(allowedBytes, 2 ** 31)) return undefined;
  return bindBytes({ memory, byteOffset: start }, end - start);
}

/**
 * Writes the words that `matrixOf` reads into `args` from `at` on. Appends one or two bindings to `buffers`, unless
 * the matrix lies `within` the last of them.
 */
export function bindMatrix(
  weights: Weights,
  buffers: Binding[],
  args: number[] | Uint32Array,
  at: number,
  within?: Binding,
): void {
  const { format, rows, columns, values, scales } = weights;
  const bytes = weightBytes(format, rows, columns);
  const early = values.byteOffset % 4;
  args[at] = FORMAT_NAMES.indexOf(format);
  args[at + 1] = format === "f32" || values.byteOffset % 8 !== 0 ? 0 : 16 - (values.byteOffset % 16);
  if (within) {
    args[at + 2] = values.byteOffset - within.byteOffset;
    args[at + 3] = scales && bytes.scales > 0 ? scales.byteOffset - within.byteOffset : 0;
    args[at + 4] = buffers.length - 1;
    args[at + 5] = buffers.length - 1;
    return;
  }
  args[at + 2] = early;
  args[at + 3] = 0;
  args[at + 4] = buffers.length;
  args[at + 5] = buffers.length;
  if (!scales || bytes.scales === 0) {
    buffers.push(bindBytes(values, bytes.values));
    return;
  }
  const distance = scales.byteOffset - values.byteOffset;
  const gap = distance - bytes.values;
  if (scales.memory === values.memory && gap >= 0 && gap <= LARGEST_GAP_BYTES && distance < 2 ** 31) {
    args[at + 3] = early + distance;
    buffers.push(bindBytes(values, distance + bytes.scales));
  } else {
    args[at + 3] = scales.byteOffset % 4;
    args[at + 5] = buffers.length + 1;
    buffers.push(bindBytes(values, bytes.values), bindBytes(scales, bytes.scales));
  }
}

export function isAligned({ byteOffset, rows, stride }: Tensor): boolean {
  return byteOffset % 16 === 0 && (rows === 1 || stride % 4 === 0);
}

export interface Variant {
  readonly name: "one" | "two" | "tile";
  /** What one threadgroup takes of x, and makes of each row. */
  readonly groupRows: number;
  readonly groupOutputs: number;
}

/** Shorter rows leave most threads of the few-row kernels idle. */
const LONG_COLUMNS = 1024;
/** Below this many, tiles leave so much of a GPU idle that pairs of rows are faster. */
const BUSY_TILES = 96;

/** For `count` products of at most `rows` rows each. A gated one makes two sums for each output. */
export function chooseVariant(rows: number, outputs: number, columns: number, count: number, gated: boolean): Variant {
  const sumsPerOutput = gated ? 2 : 1;
  const sums = outputs * sumsPerOutput * count;
  const long = columns >= LONG_COLUMNS;
  const tiles = Math.ceil(rows / 64) * Math.ceil(sums / 128);
  if (long ? rows > 32 && tiles >= BUSY_TILES : rows > 8) {
    return { name: "tile", groupRows: 64, groupOutputs: 128 / sumsPerOutput };
  }
  const groupOutputs = 8 / sumsPerOutput;
  return rows === 1 ? { name: "one", groupRows: 1, groupOutputs } : { name: "two", groupRows: 2, groupOutputs };
}
