import type { Lease } from "./buffer-pool.ts";

/** Where a scheduler gets the memory that it reads into. */
export interface Pool {
  take(byteLength: number, fileOffset: number): Lease;
}

const MAX_IDLE_BUFFERS = 64;

/** Reuses ordinary memory, for drives that need no alignment. */
export class PlainPool implements Pool {
  readonly #idle: Uint8Array[] = [];

  take(byteLength: number): Lease {
    const index = this.#idle.findLastIndex((bytes) => bytes.length === byteLength);
    const bytes = index < 0 ? new Uint8Array(byteLength) : this.#idle.splice(index, 1)[0];
    let released = false;
    return {
      bytes,
      release: (): void => {
        if (released) throw new Error(`This lease of ${byteLength} bytes was already released.`);
        released = true;
        if (this.#idle.push(bytes) > MAX_IDLE_BUFFERS) this.#idle.shift();
      },
    };
  }
}
