import type { Address, Backend, Memory } from "@k3-engine/kernels";

/** Adjacent bytes in a read buffer. */
export type Run = Address & { readonly byteLength: number };

/** Lets the backend compute on read buffers where they lie. Each slab of the buffer pool is wrapped once. */
export class HostMemory {
  readonly #wrapped = new WeakMap<ArrayBufferLike, Memory>();

  constructor(readonly backend: Backend) {}

  address(bytes: Uint8Array): Address {
    let memory = this.#wrapped.get(bytes.buffer);
    if (!memory) {
      memory = this.backend.wrap(bytes.buffer);
      this.#wrapped.set(bytes.buffer, memory);
    }
    return { memory, byteOffset: bytes.byteOffset };
  }

  run(bytes: Uint8Array): Run {
    const { memory, byteOffset } = this.address(bytes);
    return { memory, byteOffset, byteLength: bytes.length };
  }

  /** For slabs that will be read into for the whole run. */
  wire(buffers: readonly ArrayBufferLike[]): void {
    for (const buffer of buffers) this.#wrapped.set(buffer, this.backend.wrap(buffer, { resident: true }));
  }

  forget(buffer: ArrayBufferLike): void {
    this.#wrapped.get(buffer)?.free();
    this.#wrapped.delete(buffer);
  }
}
