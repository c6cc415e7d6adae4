// Converts a BF16 checkpoint of the Llama family to FP8 in blocks of 128 x 128: to-fp8.ts FROM TO
// It is for trying that format on trained weights. Embeddings, norms, routers and the head stay as they are.
import { copyFile, mkdir, open, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { readShardHeader } from "../packages/expert-store/src/checkpoint/shard-header.ts";
import type { TensorInfo } from "../packages/expert-store/src/checkpoint/tensor.ts";
import { headerOf, type StoredTensor } from "./safetensors.ts";

const BLOCK = 128;
const LARGEST = 448;
/** Granite's fused experts. They are taken apart, so that no block spans two matrices. */
const FUSED: Record<string, string[]> = { input_linear: ["gate_proj", "up_proj"], output_linear: ["down_proj"] };

const float = new Float32Array(1);
const floatBits = new Uint32Array(float.buffer);

/** The nearest E4M3 code, ties to even. */
function codeOf(value: number): number {
  float[0] = Math.abs(value);
  const sign = value < 0 ? 0x80 : 0;
  if (float[0] >= 2 ** -6) return sign | (((floatBits[0] + 0x7ffff + ((floatBits[0] >> 20) & 1)) >> 20) - (120 << 3));
  // A float32 of this size counts in subnormal codes.
  float[0] += 2 ** 14;
  return sign | (floatBits[0] & 15);
}

function quantize(bf16: Uint16Array, rows: number, columns: number): [codes: Uint8Array, scales: Uint8Array] {
  const words = new Uint32Array(bf16.length);
  for (let i = 0; i < words.length; i++) words[i] = bf16[i] << 16;
  const weights = new Float32Array(words.buffer);
  const across = Math.ceil(columns / BLOCK);
  const [codes, scales] = [new Uint8Array(weights.length), new Float32Array(Math.ceil(rows / BLOCK) * across)];
  for (let block = 0; block < scales.length; block++) {
    const [top, left] = [Math.floor(block / across) * BLOCK, (block % across) * BLOCK];
    const [end, width] = [Math.min(rows, top + BLOCK) * columns, Math.min(BLOCK, columns - left)];
    let largest = 0;
    for (let row = top * columns + left; row < end; row += columns) {
      for (let i = row; i < row + width; i++) largest = Math.max(largest, Math.abs(weights[i]));
    }
    scales[block] = largest / LARGEST || 1;
    for (let row = top * columns + left; row < end; row += columns) {
      for (let i = row; i < row + width; i++) codes[i] = codeOf(weights[i] / scales[block]);
    }
  }
  return [codes, new Uint8Array(scales.buffer)];
}

/** The matrices that a tensor is cut into, in order. None if it is kept. */
function matricesOf({ name, shape }: TensorInfo): string[] {
  if (name.endsWith("_proj.weight")) return [name];
  const [, module, fused] = /^(.*)\.(\w+)\.weight$/.exec(name) ?? [];
  return Array.from({ length: fused in FUSED ? shape[0] : 0 }, (_, expert) =>
    FUSED[fused].map((matrix) => `${module}.experts.${expert}.${matrix}.weight`),
  ).flat();
}

async function convertShard(from: string, to: string): Promise<string[]> {
  const file = await open(from);
  const tensors = new Map<string, StoredTensor>();
  try {
    for (const tensor of (await readShardHeader(from)) ?? []) {
      const { buffer: bytes } = await file.read(new Uint8Array(tensor.byteLength), 0, tensor.byteLength, tensor.offset);
      const names = matricesOf(tensor);
      if (names.length === 0) tensors.set(tensor.name, { ...tensor, bytes });
      else if (tensor.dtype !== "BF16") throw new Error(`Expected ${tensor.name} in BF16, found ${tensor.dtype}.`);
      for (const [i, name] of names.entries()) {
        const [count, columns] = [bytes.length / 2 / names.length, tensor.shape[tensor.shape.length - 1]];
        const shape = [count / columns, columns];
        const [codes, scales] = quantize(new Uint16Array(bytes.buffer, 2 * i * count, count), shape[0], columns);
        tensors.set(name, { dtype: "F8_E4M3", shape, bytes: codes });
        tensors.set(`${name}_scale_inv`, {
          dtype: "F32",
          shape: shape.map((n) => Math.ceil(n / BLOCK)),
          bytes: scales,
        });
      }
    }
  } finally {
    await file.close();
  }
  await writeFile(to, [headerOf(tensors), ...[...tensors.values()].map(({ bytes }) => bytes)]);
  return [...tensors.keys()];
}

/** `to` must not exist yet. */
export async function convertToFp8(from: string, to: string): Promise<void> {
  const config = JSON.parse(await readFile(join(from, "config.json"), "utf8"));
  await mkdir(to);
  const shardOf: Record<string, string> = {};
  for (const entry of await readdir(from, { withFileTypes: true })) {
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    if (entry.name.endsWith(".safetensors")) {
      for (const name of await convertShard(source, target)) shardOf[name] = entry.name;
    } else if (!entry.isDirectory() && !["config.json", "model.safetensors.index.json"].includes(entry.name)) {
      await copyFile(source, target);
    }
  }
  await writeFile(join(to, "model.safetensors.index.json"), JSON.stringify({ weight_map: shardOf }));
  const fp8 = { quant_method: "fp8", fmt: "e4m3", activation_scheme: "dynamic", weight_block_size: [BLOCK, BLOCK] };
  await writeFile(join(to, "config.json"), JSON.stringify({ ...config, quantization_config: fp8 }, null, 2));
}

if (process.argv[1]?.endsWith("to-fp8.ts")) {
  if (process.argv.length !== 4) throw new Error("Expected two folders: to-fp8.ts FROM TO");
  await convertToFp8(process.argv[2], process.argv[3]);
}
