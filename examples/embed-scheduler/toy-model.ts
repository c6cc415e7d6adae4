// A mixture of experts with seeded random weights. Its one file is a header, then the experts, layer by layer.
import { crc32c } from "@k3-engine/io-scheduler";

export const LAYERS = 4;
export const VOCABULARY = 100;
const [EXPERTS, ACTIVE, WIDTH] = [16, 4, 256];
export const EXPERT_BYTES: number = 2 * WIDTH * WIDTH * Float32Array.BYTES_PER_ELEMENT;
const HEADER_BYTES = 4096;

function noise(seed: number, length: number): Float32Array {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return new Float32Array(length).map(() => {
    state = Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) + 1;
    return (state | 0) / 2 ** 34;
  });
}

// The trunk stays in memory.
const embedding = noise(1000, VOCABULARY * WIDTH);
const head = noise(1001, VOCABULARY * WIDTH);
const routers = Array.from({ length: LAYERS }, (_, layer) => noise(2000 + layer, EXPERTS * WIDTH));

export function offsetOf(layer: number, expert: number): number {
  return HEADER_BYTES + (layer * EXPERTS + expert) * EXPERT_BYTES;
}

/** The file's bytes, and the checksum of each expert by layer. */
export function buildFile(): { bytes: Uint8Array; checksums: number[][] } {
  const bytes = new Uint8Array(offsetOf(LAYERS, 0));
  bytes.set(Buffer.from("toy-moe 1\n"));
  const checksums = routers.map((_, layer) =>
    Array.from({ length: EXPERTS }, (_, expert) => {
      const weights = new Uint8Array(noise(layer * EXPERTS + expert, EXPERT_BYTES / 4).buffer);
      bytes.set(weights, offsetOf(layer, expert));
      return crc32c(weights);
    }),
  );
  return { bytes, checksums };
}

function multiply(matrix: Float32Array, x: Float32Array): Float32Array {
  const y = new Float32Array(matrix.length / WIDTH);
  for (let i = 0; i < matrix.length; i++) y[Math.floor(i / WIDTH)] += matrix[i] * x[i % WIDTH];
  return y;
}

const ranked = (scores: Float32Array): number[] => [...scores.keys()].sort((a, b) => scores[b] - scores[a]);

export const embed = (token: number): Float32Array => embedding.slice(token * WIDTH, (token + 1) * WIDTH);
export const route = (layer: number, x: Float32Array): number[] => ranked(multiply(routers[layer], x)).slice(0, ACTIVE);
export const nextToken = (x: Float32Array): number => ranked(multiply(head, x))[0];

/** An expert is two square float32 matrices with a ReLU between them. */
export function applyExpert(bytes: Uint8Array, x: Float32Array): Float32Array {
  const weights = new Float32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);
  const hidden = multiply(weights.subarray(0, WIDTH * WIDTH), x).map((value) => Math.max(value, 0));
  return multiply(weights.subarray(WIDTH * WIDTH), hidden);
}
