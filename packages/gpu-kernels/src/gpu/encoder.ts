import type { Memory } from "@k3-engine/kernels";
import type { Binding, Dispatch } from "../lowering/dispatch.ts";
import type { Transfers } from "../lowering/index.ts";
import type { KernelShape } from "./addon.ts";

const [DISPATCH, WRITE, READ] = [0, 1, 2];
const LEAST_TEMPORARY_BYTES = 2 ** 20;

export interface Buffers {
  idOf(memory: Memory): number;
  allocate(byteLength: number): Memory;
}

export interface Encoded {
  /** They last until the next batch is encoded. */
  readonly words: Float64Array;
  readonly views: readonly ArrayBufferView[];
}

/** Writes a batch as the numbers that native/gpu/decoder.h reads, and hands out its temporaries. */
export class Encoder implements Transfers {
  readonly #kernels: Map<string, KernelShape & { index: number }>;
  #words = new Float64Array(4096);
  #length = 0;
  #views: ArrayBufferView[] = [];
  /** The last one is in use. The others were outgrown by the last batch. */
  readonly #arenas: Memory[] = [];
  #arenaOffset = 0;

  constructor(
    kernels: readonly KernelShape[],
    private readonly buffers: Buffers,
  ) {
    this.#kernels = new Map(kernels.map((kernel, index) => [kernel.name, { ...kernel, index }]));
  }

  encode(record: () => void): Encoded {
    this.#length = 0;
    this.#views = [];
    for (const arena of this.#arenas.splice(0, this.#arenas.length - 1)) arena.free();
    record();
    return { words: this.#words.subarray(0, this.#length), views: this.#views };
  }

  dispatch({ kernel: name, args, buffers, groups: [x, y = 1, z = 1] }: Dispatch): void {
    if (x === 0 || y === 0 || z === 0) return;
    const kernel = this.#kernels.get(name);
    if (kernel?.buffers !== buffers.length) {
      throw new Error(`Expected a kernel ${name} with ${buffers.length} buffers, found ${kernel?.buffers ?? "none"}.`);
    }
    this.#reserve(6 + args.length + 4 * buffers.length);
    const words = this.#words;
    words[this.#length++] = DISPATCH;
    words[this.#length++] = kernel.index;
    words[this.#length++] = x;
    words[this.#length++] = y;
    words[this.#length++] = z;
    words[this.#length++] = args.length;
    // The addon refuses an argument that is not a 32-bit word, where a conversion here would wrap it.
    words.set(args, this.#length);
    this.#length += args.length;
    for (const buffer of buffers) this.#range(buffer, buffer.written);
  }

  write(values: ArrayBufferView, to: Binding): void {
    this.#transfer(WRITE, values, to);
  }

  read(from: Binding, into: ArrayBufferView): void {
    this.#transfer(READ, into, from);
  }

  upload(values: Uint32Array | Float32Array): Binding {
    const binding = this.temporary(values.byteLength);
    this.write(values, binding);
    return binding;
  }

  temporary(byteLength: number): Binding {
    const size = Math.ceil(byteLength / 256) * 256;
    let memory = this.#arenas.at(-1);
    if (!memory || this.#arenaOffset + size > memory.byteLength) {
      memory = this.buffers.allocate(Math.max(LEAST_TEMPORARY_BYTES, Math.ceil(1.25 * (this.#arenaOffset + size))));
      this.#arenas.push(memory);
      this.#arenaOffset = 0;
    }
    this.#arenaOffset += size;
    return { memory, byteOffset: this.#arenaOffset - size, byteLength };
  }

  dropTemporaries(): void {
    this.#arenaOffset = 0;
  }

  #transfer(kind: number, view: ArrayBufferView, range: Binding): void {
    if (view.byteLength === 0) return;
    this.#reserve(6);
    this.#words[this.#length++] = kind;
    this.#words[this.#length++] = this.#views.push(view) - 1;
    this.#range(range, kind === WRITE);
  }

  #range({ memory, byteOffset, byteLength }: Binding, written = false): void {
    const words = this.#words;
    words[this.#length++] = this.buffers.idOf(memory);
    words[this.#length++] = byteOffset;
    words[this.#length++] = byteLength;
    words[this.#length++] = written ? 1 : 0;
  }

  #reserve(count: number): void {
    if (this.#length + count <= this.#words.length) return;
    const grown = new Float64Array(2 * (this.#length + count));
    grown.set(this.#words);
    this.#words = grown;
  }
}
