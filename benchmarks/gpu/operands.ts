// Synthetic operands in a backend's own memory.
import { type Backend, type Memory, type Op, type Tensor, type Weights, weightBytes } from "@k3-engine/kernels";

export type Shape = Pick<Weights, "format" | "rows" | "columns">;

/** Only so many words cross from the host; the GPU repeats them. */
const PATTERN_WORDS = 2 ** 16;

export function bytesOf({ format, rows, columns }: Shape): number {
  const { values, scales } = weightBytes(format, rows, columns);
  return values + scales;
}

export class Operands {
  readonly #backend: Backend;
  readonly #memories: Memory[] = [];
  #fills: Op[] = [];
  #seed = 0x9e3779b9;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  /** Values between 1/16 and 1 in size, of either sign. */
  tensor(rows: number, columns: number): Tensor {
    const memory = this.#allocate(rows * columns * 4);
    this.#fill(memory, 0, memory.byteLength, (bits) => (bits & 0x81ffffff) + 0x3d800000);
    return { memory, byteOffset: 0, rows, columns, stride: columns };
  }

  /** Matrices back to back in one memory, each followed by its scales. */
  matrices(shapes: readonly Shape[], firstByte = 0): Weights[] {
    const memory = this.#allocate(shapes.reduce((sum, shape) => sum + bytesOf(shape), firstByte));
    let byteOffset = firstByte;
    return shapes.map((shape) => {
      const bytes = weightBytes(shape.format, shape.rows, shape.columns);
      const values = { memory, byteOffset };
      const scales = { memory, byteOffset: byteOffset + bytes.values };
      byteOffset += bytesOf(shape);
      if (shape.format === "packedBf16") return this.#pack({ ...shape, values, scales });
      // BF16 gets the exponents 120 to 123, and int8 stays clear of -128.
      const [keep, set] = shape.format === "bf16" ? [0x81ff81ff, 0x3c003c00] : [-1, 0];
      const odd = shape.format === "int8" ? 0x01010101 : 0;
      this.#fill(memory, values.byteOffset, bytes.values, (bits) => (bits & keep) | set | odd);
      this.#fill(memory, scales.byteOffset, bytes.scales, (bits) =>
        shape.format === "int8" ? 0x39000000 : (bits & 0x01010101) | 0x78787878,
      );
      return { ...shape, values, scales };
    });
  }

  /** Settles once everything made so far holds its values. */
  async ready(): Promise<void> {
    await this.#backend.run(this.#fills);
    this.#fills = [];
  }

  free(): void {
    for (const memory of this.#memories) memory.free();
  }

  /** One weight in 16,384 is tiny, and so an outlier: about as many as trained weights have. */
  #pack(out: Weights): Weights {
    const memory = this.#allocate(2 * out.rows * out.columns);
    let words = 0;
    this.#fill(memory, 0, memory.byteLength, (bits) => (bits & 0x81ff81ff) | (++words % 8192 ? 0x3c003c00 : 0x3c00));
    const weights: Weights = { ...out, format: "bf16", values: { memory, byteOffset: 0 }, scales: undefined };
    this.#fills.push({ kind: "pack", weights, out });
    return out;
  }

  #allocate(byteLength: number): Memory {
    const memory = this.#backend.allocate(byteLength);
    this.#memories.push(memory);
    return memory;
  }

  #fill(memory: Memory, byteOffset: number, byteLength: number, word: (randomBits: number) => number): void {
    const words = byteLength / 4;
    if (words === 0) return;
    const pattern = new Uint32Array(Math.min(words, PATTERN_WORDS));
    for (let i = 0; i < pattern.length; i++) {
      this.#seed ^= this.#seed << 13;
      this.#seed ^= this.#seed >>> 17;
      this.#seed ^= this.#seed << 5;
      pattern[i] = word(this.#seed);
    }
    const part = (first: number, columns: number): Tensor => {
      return { memory, byteOffset: byteOffset + first * 4, rows: 1, columns, stride: columns };
    };
    this.#fills.push({ kind: "write", values: new Float32Array(pattern.buffer), out: part(0, pattern.length) });
    for (let done = pattern.length; done < words; done *= 2) {
      const count = Math.min(done, words - done);
      this.#fills.push({ kind: "copy", x: part(0, count), out: part(done, count) });
    }
  }
}
