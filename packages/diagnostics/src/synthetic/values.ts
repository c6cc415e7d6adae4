// Seeded random weights, scaled so that activations keep their size from layer to layer.
import { createCipheriv, createHash } from "node:crypto";
import type { ExpertsSpec } from "@k3-engine/moe-runtime/internal";
import { Matrix, product, type Vector } from "@k3-engine/moe-runtime/internal";

export interface SyntheticTensor {
  readonly name: string;
  readonly dtype: "F32" | "BF16" | "U8";
  readonly shape: readonly number[];
}

const RELEASED_AS_F32 = /(conv1d\.weight|A_log|dt_bias|o_norm\.weight|correction_bias)$/;
const ELEMENT_BYTES = { F32: 4, BF16: 2, U8: 1 };
const CHUNK_BYTES = 4 * 2 ** 20;
const zeros = new Uint8Array(CHUNK_BYTES);
/** The root mean square of a uniformly random E2M1 code. */
const CODE_RMS = 2.93;

/** A weight of the trunk, as the release stores it. */
export function trunkTensor(spec: Matrix | Vector): SyntheticTensor {
  return {
    name: spec.name,
    dtype: RELEASED_AS_F32.test(spec.name) ? "F32" : "BF16",
    shape: spec instanceof Matrix ? [spec.rows, spec.columns] : spec.shape,
  };
}

export function expertTensors(experts: ExpertsSpec, layer: number, expert: number): SyntheticTensor[] {
  return experts.parts(layer, expert).map(({ name, shape }) => ({ name, dtype: "U8", shape: shape as number[] }));
}

export function byteLengthOf({ dtype, shape }: SyntheticTensor): number {
  return product(shape) * ELEMENT_BYTES[dtype];
}

/** A tensor's bytes depend on the seed, its name and its shape alone. */
export function* bytesOf(tensor: SyntheticTensor, seed: number): Generator<Uint8Array> {
  // AES in counter mode is the fastest seeded generator that Node has.
  const key = createHash("sha256").update(`${seed}:${tensor.name}`).digest();
  const random = createCipheriv("aes-256-ctr", key, new Uint8Array(16));
  for (let left = byteLengthOf(tensor); left > 0; left -= CHUNK_BYTES) {
    const bytes = random.update(zeros.subarray(0, Math.min(left, CHUNK_BYTES)));
    shapeNoise(bytes, tensor);
    yield bytes;
  }
}

function shapeNoise(bytes: Uint8Array, { name, dtype, shape }: SyntheticTensor): void {
  const columns = shape[shape.length - 1];
  if (dtype === "U8") {
    if (!name.endsWith("_scale")) return;
    const scale = 127 + Math.round(-Math.log2(CODE_RMS * Math.sqrt(columns * 32)));
    for (let i = 0; i < bytes.length; i++) bytes[i] = scale - (bytes[i] & 1);
    return;
  }
  const [mean, deviation] = distribution(name, columns);
  // The sum of two random bytes has a triangular distribution, with a mean of 255 and a deviation of 104.5.
  const table = Float32Array.from({ length: 511 }, (_, sum) => mean + ((sum - 255) / 104.5) * deviation);
  const tableBytes = new Uint8Array(table.buffer);
  const size = ELEMENT_BYTES[dtype];
  for (let i = 0; i < bytes.length; i += size) {
    // BF16 is the upper half of a float32.
    const from = 4 * (bytes[i] + bytes[i + 1]) + 4 - size;
    for (let byte = 0; byte < size; byte++) bytes[i + byte] = tableBytes[from + byte];
  }
}

function distribution(name: string, columns: number): [mean: number, deviation: number] {
  if (name.endsWith("norm.weight")) return [1, 0.1];
  if (name.endsWith("embed_tokens.weight")) return [0, 1];
  if (name.endsWith("A_log")) return [0, 0.5];
  if (name.endsWith("dt_bias")) return [-2, 1];
  if (name.endsWith("correction_bias")) return [0, 0.01];
  return [0, 1 / Math.sqrt(columns)];
}
