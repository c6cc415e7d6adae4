import {
  type Address,
  type Backend,
  FORMATS,
  type Memory,
  type Tensor,
  type Weights,
  weightBytes,
} from "@k3-engine/kernels";
import { aligned } from "../compute/scratch.ts";
import { tensorAt } from "../compute/views.ts";
import { sum } from "../numbers.ts";

export type Shape = Pick<Weights, "format" | "rows" | "columns">;

const PIECE_BYTES = 2 ** 22;
/** Words that are ordinary in every format: values and float scales, scale bytes, and a packed row's empty list. */
const WORDS = { values: 0x3c3c3c3c, exponents: 0x78787878, lists: 0x3800 };

/** Weights to time kernels on. Each tensor gets the next stretch of one block of memory, and all matrices share their scales. */
export class MadeUpWeights implements Disposable {
  readonly #bytes = { values: 0, exponents: 0, lists: 0 };
  readonly #memory = {} as Record<keyof typeof WORDS, Memory>;
  #next = 0;

  constructor(
    private readonly backend: Backend,
    shapes: readonly Shape[],
    byteLength: number,
  ) {
    this.#bytes.values = aligned(byteLength);
    for (const { format, rows, columns } of shapes) {
      const { values, scales } = weightBytes(format, rows, columns);
      const kind = scalesKindOf(format);
      this.#bytes.values = Math.max(this.#bytes.values, aligned(values));
      this.#bytes[kind] = Math.max(this.#bytes[kind], aligned(scales));
    }
  }

  get byteLength(): number {
    return sum(Object.values(this.#bytes));
  }

  /** Fresh memory is all one page of zeros until it is written. */
  async fill(allocate = (byteLength: number): Memory => this.backend.allocate(byteLength)): Promise<this> {
    for (const kind of Object.keys(WORDS) as (keyof typeof WORDS)[]) {
      const byteLength = this.#bytes[kind];
      if (byteLength === 0) continue;
      this.#memory[kind] = allocate(byteLength);
      const piece = new Float32Array(new Uint32Array(PIECE_BYTES / 4).fill(WORDS[kind]).buffer);
      for (let byteOffset = 0; byteOffset < byteLength; byteOffset += PIECE_BYTES) {
        const values = piece.subarray(0, (byteLength - byteOffset) / 4);
        const out = tensorAt({ memory: this.#memory[kind], byteOffset }, 1, values.length);
        await this.backend.run([{ kind: "write", values, out }]);
      }
    }
    return this;
  }

  matrix({ format, rows, columns }: Shape): Weights {
    const bytes = weightBytes(format, rows, columns);
    const scales = bytes.scales ? { memory: this.#memory[scalesKindOf(format)], byteOffset: 0 } : undefined;
    return { format, rows, columns, values: this.#take(bytes.values), scales };
  }

  vector(length: number, columns: number): Tensor {
    return tensorAt(this.#take(4 * length), length / columns, columns);
  }

  #take(byteLength: number): Address {
    const byteOffset = this.#next + byteLength > this.#bytes.values ? 0 : this.#next;
    this.#next = byteOffset + aligned(byteLength);
    return { memory: this.#memory.values, byteOffset };
  }

  [Symbol.dispose](): void {
    for (const memory of Object.values(this.#memory)) memory.free();
  }
}

function scalesKindOf(format: Shape["format"]): keyof typeof WORDS {
  if (format === "packedBf16") return "lists";
  return FORMATS[format].scales?.bytes === 1 ? "exponents" : "values";
}
