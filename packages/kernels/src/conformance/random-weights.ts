import type { Weights } from "../backend.ts";
import { bytesOf, FORMATS, rowOffsets, type WeightFormat } from "../formats.ts";
import type { Rig } from "./rig.ts";

export interface KnownWeights {
  readonly weights: Weights;
  /** The values that the bytes stand for. */
  readonly dense: Float32Array;
}

export function knownWeights(
  rig: Rig,
  format: WeightFormat,
  rows: number,
  [values, scales]: [ArrayBufferView, ArrayBufferView?],
): KnownWeights {
  const columns = (8 * values.byteLength) / FORMATS[format].bits / rows;
  const dense = new Float32Array(rows * columns);
  for (let r = 0; r < rows; r++) {
    const at = rowOffsets(format, r, columns);
    const into = dense.subarray(r * columns, (r + 1) * columns);
    FORMATS[format].decode(bytesOf(values).subarray(at.values), bytesOf(scales ?? values).subarray(at.scales), into);
  }
  return { dense, weights: { format, rows, columns, values: rig.wrap(values), scales: scales && rig.wrap(scales) } };
}

/** Weights that keep a vector's size about the same. The quantized formats use every code and many scales. */
export function randomWeights(rig: Rig, format: WeightFormat, rows: number, columns: number): KnownWeights {
  const data = FORMATS[format].sample(rows, columns, Math.sqrt(3 / columns), () => 2 * rig.random() - 1);
  return knownWeights(rig, format, rows, data);
}

/** `code` and `scaleByte` get the index of a block of 32 weights. */
export function mxfp4Weights(
  rig: Rig,
  rows: number,
  columns: number,
  code: (block: number) => number,
  scaleByte: (block: number) => number,
): KnownWeights {
  const values = new Uint8Array((rows * columns) / 2).map((_, i) => code(i >> 4) | (code(i >> 4) << 4));
  const scales = new Uint8Array((rows * columns) / 32).map((_, block) => scaleByte(block));
  return knownWeights(rig, "mxfp4", rows, [values, scales]);
}
