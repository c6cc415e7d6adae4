import type { Address, Memory, Tensor } from "../backend.ts";

export class HostMemory implements Memory {
  readonly byteLength: number;
  freed = false;

  constructor(
    public buffer: ArrayBufferLike,
    private readonly whenIdle: (release: () => void) => void,
  ) {
    this.byteLength = buffer.byteLength;
  }

  free(): void {
    this.freed = true;
    this.whenIdle(() => {
      this.buffer = new ArrayBuffer(0);
    });
  }
}

/** The backend has checked that the memory is its own before it computes. */
export function bufferOf(at: Address): ArrayBufferLike {
  return (at.memory as HostMemory).buffer;
}

export function row(tensor: Tensor, index: number): Float32Array {
  return new Float32Array(bufferOf(tensor), tensor.byteOffset + index * tensor.stride * 4, tensor.columns);
}

/** The `index`-th of `count` equal parts of a row: one head, for example. */
export function part(values: Float32Array, index: number, count: number): Float32Array {
  const width = values.length / count;
  return values.subarray(index * width, (index + 1) * width);
}

export function elementwise(a: Tensor, b: Tensor, out: Tensor, f: (a: number, b: number) => number): void {
  for (let r = 0; r < out.rows; r++) {
    const left = row(a, r);
    const right = row(b, r);
    const result = row(out, r);
    for (let c = 0; c < out.columns; c++) result[c] = f(left[c], right[c]);
  }
}
