// Seeded random weights, scaled so that activations keep their size from layer to layer.
import { createCipheriv, createHash } from "node:crypto";
import type { ExpertPart } from "@k3-engine/expert-store";
import { type ExpertsSpec, Matrix, product, type Vector } from "@k3-engine/moe-runtime/internal";

const ELEMENT_BYTES = { F32: 4, BF16: 2, U8: 1, I8: 1, F8_E4M3: 1, F8_E8M0: 1 };

export interface SyntheticTensor {
  readonly name: string;
  readonly dtype: keyof typeof ELEMENT_BYTES;
  readonly shape: readonly number[];
  /** Where it holds the scales of a matrix: about what they should be. */
  readonly scale?: number;
}

const RELEASED_AS_F32 = /(conv1d\.weight|A_log|dt_bias|o_norm\.weight|correction_bias)$/;
const CHUNK_BYTES = 4 * 2 ** 20;
const zeros = new Uint8Array(CHUNK_BYTES);
/** The root mean square of a uniformly random E2M1 code, and of the E4M3 codes that `shapeNoise` makes. */
const CODE_RMS = { fp4: 2.93, fp8: 13.5 };
let quantiles: Float32Array | undefined;

/** A weight of the trunk, as the release stores it. */
export function trunkTensors(spec: Matrix | Vector): SyntheticTensor[] {
  if (spec instanceof Matrix) return tensorsOf(spec.needs);
  return [{ name: spec.name, dtype: RELEASED_AS_F32.test(spec.name) ? "F32" : "BF16", shape: spec.shape }];
}

/** Of a tensor that experts share, this is one expert's slice. */
export function expertTensors(experts: ExpertsSpec, layer: number, expert: number): SyntheticTensor[] {
  return tensorsOf(experts.parts(layer, expert));
}

/** Scales follow their values. */
function tensorsOf(needs: readonly ExpertPart[]): SyntheticTensor[] {
  const lastOf = (need: number): number => (needs[need].shape as number[]).at(-1) as number;
  return needs.map(({ name, dtypes, shape, slice }, i) => {
    const tensor = { name, dtype: dtypes[0], shape: (shape as number[]).slice(slice === undefined ? 0 : 1) };
    if (!/scale(s|_inv)?$/.test(name)) return tensor as SyntheticTensor;
    const [rms, columns] =
      needs[i - 1].dtypes[0] === "F8_E4M3" ? [CODE_RMS.fp8, lastOf(i - 1)] : [CODE_RMS.fp4, 32 * lastOf(i)];
    return { ...tensor, scale: 1 / (rms * Math.sqrt(columns)) } as SyntheticTensor;
  });
}

export function byteLengthOf({ dtype, shape }: Pick<SyntheticTensor, "dtype" | "shape">): number {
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

function shapeNoise(bytes: Uint8Array, { name, dtype, shape, scale }: SyntheticTensor): void {
  if (ELEMENT_BYTES[dtype] === 1) {
    if (scale) {
      const exponent = 127 + Math.round(Math.log2(scale));
      for (let i = 0; i < bytes.length; i++) bytes[i] = exponent - (bytes[i] & 1);
    } else if (dtype === "F8_E4M3") {
      // From 2 to 30 in size, so never NaN.
      for (let i = 0; i < bytes.length; i++) bytes[i] = (bytes[i] & 0x9f) | 0x40;
    }
    return;
  }
  const [mean, deviation] = scale ? [scale, scale / 8] : distribution(name, shape[shape.length - 1]);
  // A logistic distribution with a deviation of 1. Its exponents spread as those of trained weights do.
  quantiles ??= new Float32Array(2 ** 16).map(
    (_, i) => (Math.sqrt(3) / Math.PI) * Math.log((i + 0.5) / (65_535.5 - i)),
  );
  const value = new Float32Array(1);
  const valueBytes = new Uint8Array(value.buffer);
  const size = ELEMENT_BYTES[dtype];
  for (let i = 0; i < bytes.length; i += size) {
    value[0] = mean + deviation * quantiles[bytes[i] + 256 * bytes[i + 1]];
    // BF16 is the upper half of a float32.
    for (let byte = 0; byte < size; byte++) bytes[i + byte] = valueBytes[4 - size + byte];
  }
}

function distribution(name: string, columns: number): [mean: number, deviation: number] {
  if (name.endsWith("norm.weight")) return [1, 0.1];
  if (name.endsWith("embed_tokens.weight")) return [0, 1];
  if (name.endsWith("A_log")) return [0, 0.5];
  if (name.endsWith("dt_bias")) return [-2, 1];
  if (name.endsWith("correction_bias") || name.endsWith("gate.bias")) return [0, 0.01];
  return [0, 1 / Math.sqrt(columns)];
}
