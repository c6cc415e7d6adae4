import type { WeightFormat, Weights } from "../backend.ts";
import type { Rig } from "./rig.ts";

export const FORMATS: readonly WeightFormat[] = ["f32", "bf16", "int8", "mxfp4"];

const E2M1_MAGNITUDES = [0, 0.5, 1, 1.5, 2, 3, 4, 6];

export interface KnownWeights {
  readonly weights: Weights;
  /** The values that the bytes stand for. */
  readonly dense: Float32Array;
}

/** Weights that keep a vector's size about the same. The quantized formats use every code and many scales. */
export function randomWeights(rig: Rig, format: WeightFormat, rows: number, columns: number): KnownWeights {
  const dense = new Float32Array(rows * columns);
  const size = 1 / Math.sqrt(columns);
  if (format === "f32" || format === "bf16") {
    for (let i = 0; i < dense.length; i++) dense[i] = rig.noise(size);
    return floatWeights(rig, format, rows, dense);
  }
  if (format === "int8") {
    const scales = Float32Array.from({ length: rows }, () => ((0.5 + rig.random()) * size) / 73);
    const values = new Int8Array(dense.length).map(() => Math.floor(rig.random() * 255) - 127);
    for (let i = 0; i < dense.length; i++) dense[i] = values[i] * scales[Math.floor(i / columns)];
    return { dense, weights: { format, rows, columns, values: rig.wrap(values), scales: rig.wrap(scales) } };
  }
  const lowest = 127 + Math.round(Math.log2(size / 3)) - 2;
  const exponent = (): number => lowest + Math.floor(rig.random() * 4);
  return mxfp4Weights(rig, rows, columns, () => Math.floor(rig.random() * 16), exponent);
}

/** For BF16, cuts the low bits off `dense`. */
export function floatWeights(rig: Rig, format: "f32" | "bf16", rows: number, dense: Float32Array): KnownWeights {
  const bits = new Uint32Array(dense.buffer);
  if (format === "bf16") for (let i = 0; i < bits.length; i++) bits[i] &= 0xffff0000;
  const values = rig.wrap(format === "f32" ? dense : new Uint16Array(bits.length).map((_, i) => bits[i] >>> 16));
  return { dense, weights: { format, rows, columns: dense.length / rows, values } };
}

/** `code` and `scaleByte` get the index of a block of 32 weights. */
export function mxfp4Weights(
  rig: Rig,
  rows: number,
  columns: number,
  code: (block: number) => number,
  scaleByte: (block: number) => number,
): KnownWeights {
  const dense = new Float32Array(rows * columns);
  const values = new Uint8Array(dense.length / 2);
  const scales = new Uint8Array(dense.length / 32).map((_, block) => scaleByte(block));
  scales.forEach((byte, block) => {
    const scale = 2 ** (byte - 127);
    for (let i = block * 32; i < (block + 1) * 32; i++) {
      const nibble = code(block);
      values[i >> 1] |= nibble << (4 * (i % 2));
      dense[i] = (nibble < 8 ? scale : -scale) * E2M1_MAGNITUDES[nibble % 8];
    }
  });
  return { dense, weights: { format: "mxfp4", rows, columns, values: rig.wrap(values), scales: rig.wrap(scales) } };
}
