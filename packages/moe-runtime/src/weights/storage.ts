// How checkpoints store a matrix. What its bytes mean, and how they are multiplied, is up to its `WeightFormat`.
import type { TensorNeed } from "@k3-engine/expert-store";
import { FORMATS, type WeightFormat } from "@k3-engine/kernels";

export interface Storage {
  /** How the name of the values' tensor ends. */
  readonly values: string;
  /** By that tensor's type. The first is assumed where no header has been read. */
  readonly formats: Readonly<Record<string, WeightFormat>>;
  /** How the name of the scales' tensor ends instead, and its type. */
  readonly scales?: { readonly ending: string; readonly dtype: string };
}

export const FLOATS: Storage = { values: "weight", formats: { BF16: "bf16", F16: "f16", F32: "f32" } };

/** As the compressed-tensors library writes it. */
export const PACKED_MXFP4: Storage = {
  values: "weight_packed",
  formats: { U8: "mxfp4" },
  scales: { ending: "weight_scale", dtype: "U8" },
};

/** FP8 in blocks of 128 x 128, as transformers names it. Despite that name, the scales multiply. */
export const FP8_BLOCKS: Storage = {
  values: "weight",
  formats: { F8_E4M3: "fp8x128" },
  scales: { ending: "weight_scale_inv", dtype: "F32" },
};

export function storedFormat({ formats }: Storage, dtype = ""): WeightFormat {
  return formats[dtype] ?? Object.values(formats)[0];
}

/** The tensor `name`, which holds a matrix's values, and then that of its scales. */
export function storedTensors(storage: Storage, name: string, rows: number, columns: number): TensorNeed[] {
  const { bits, scales: block } = FORMATS[storedFormat(storage)];
  // Values of less than a byte are packed into bytes.
  const values = { name, dtypes: Object.keys(storage.formats), shape: [rows, columns * Math.min(1, bits / 8)] };
  if (!storage.scales || !block) return [values];
  const shape = [Math.ceil(rows / block.rows), Math.ceil(columns / block.columns)];
  const { ending, dtype } = storage.scales;
  return [values, { name: name.slice(0, -storage.values.length) + ending, dtypes: [dtype], shape }];
}

/** Widens stored floats into `into`, as many as it holds. */
export function decodeFloats(bytes: Uint8Array, dtype: string, into: Float32Array): void {
  FORMATS[FLOATS.formats[dtype]].decode(bytes, bytes, into);
}

/** Of most matrices of a family that is released in floats and in FP8, where no tensors are listed. */
export function released(config: { readonly quantization_config?: unknown }): Storage {
  return config.quantization_config ? FP8_BLOCKS : FLOATS;
}
