// One seeded matrix and input for every contender, and the product that they must all compute.

import { createReferenceBackend, type Op, weightBytes } from "@k3-engine/kernels";
import { rowOffsets } from "../../packages/kernels/src/formats.ts";

export interface Shape {
  readonly format: "mxfp4" | "int8" | "bf16" | "packedBf16" | "fp8x128" | "fp8x32";
  readonly outputs: number;
  readonly columns: number;
}

export interface Operands extends Shape {
  readonly values: Uint8Array;
  readonly scales: Uint8Array;
  readonly x: Float32Array;
}

/** Every 97th output is checked. A prime, so that the samples fall on every lane of a kernel's tiles. */
export const SAMPLE_STEP = 97;

/** Rounding x to int8, which both sides may do, costs about 0.5%. */
const LARGEST_ERROR = 0.01;

export function randomOperands(shape: Shape, rows: number): Operands {
  let seed = 0x9e3779b9;
  const next = (): number => {
    seed ^= seed << 13;
    seed ^= seed >>> 17;
    seed ^= seed << 5;
    return seed >>> 0;
  };
  const bytes = weightBytes(shape.format, shape.outputs, shape.columns);
  const words = new Uint32Array(bytes.values / 4);
  // For BF16, a random sign and fraction under the exponents 120 to 123. For FP8, no NaN.
  const [keep, set] =
    shape.format === "bf16" ? [0x81ff81ff, 0x3c003c00] : [shape.format.startsWith("fp8") ? 0xf7f7f7f7 : -1, 0];
  for (let i = 0; i < words.length; i++) words[i] = (next() & keep) | set;
  const values = new Uint8Array(words.buffer);
  const scales = new Uint8Array(bytes.scales);
  if (shape.format === "int8") {
    for (let i = values.indexOf(128); i >= 0; i = values.indexOf(128, i)) values[i] = 0;
    // Powers of two, which Q8_0's float16 scales hold exactly.
    scales.set(new Uint8Array(new Float32Array(shape.outputs).map(() => 2 ** -(10 + (next() % 3))).buffer));
  } else if (shape.format === "packedBf16") {
    // A base of 2^-16, and an outlier in every third row, as trained weights have.
    const lists = new Uint32Array(scales.buffer);
    for (let row = 0; row < shape.outputs; row++) {
      const list = row % 3 === 0 ? [0x13780, (next() % shape.columns) << 16] : [0x3780];
      lists.set(list, (row * lists.length) / shape.outputs);
    }
  } else if (shape.format === "fp8x128") {
    new Float32Array(scales.buffer).fill(0.003);
  } else {
    // The range of the release's scales.
    for (let i = 0; i < scales.length; i++) scales[i] = 120 + (next() % 3);
  }
  const x = new Float32Array(rows * shape.columns).map(() => (next() + next() + next()) / 2 ** 31 - 3);
  return { ...shape, values, scales, x };
}

export async function expectedSamples(operands: Operands, rows: number): Promise<Float32Array> {
  const { format, outputs, columns } = operands;
  const reference = createReferenceBackend();
  const samples = new Float32Array(Math.ceil((rows * outputs) / SAMPLE_STEP));
  const arrays = [operands.values, operands.scales, operands.x, samples];
  const [values, scales, x, out] = arrays.map((array) => reference.wrap(array.buffer));
  const ops = Array.from(samples, (_, i): Op<"linear"> => {
    const row = Math.floor((i * SAMPLE_STEP) / outputs);
    const skipped = rowOffsets(format, (i * SAMPLE_STEP) % outputs, columns);
    return {
      kind: "linear",
      x: { memory: x, byteOffset: row * columns * 4, rows: 1, columns, stride: columns },
      weights: {
        format,
        rows: 1,
        columns,
        values: { memory: values, byteOffset: skipped.values },
        scales: { memory: scales, byteOffset: skipped.scales },
      },
      exact: true,
      out: { memory: out, byteOffset: i * 4, rows: 1, columns: 1, stride: 1 },
    };
  });
  await reference.run(ops);
  return samples;
}

export function checkProduct(who: string, got: readonly number[], want: Float32Array): void {
  const error = Math.hypot(...want.map((value, i) => value - got[i])) / Math.hypot(...want);
  if (!(error <= LARGEST_ERROR)) {
    throw new Error(`Expected a relative error of at most ${LARGEST_ERROR} from ${who}, found ${error}.`);
  }
}
