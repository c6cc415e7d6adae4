import type { Address, Tensor } from "@k3-engine/kernels";

export function tensorAt({ memory, byteOffset }: Address, rows: number, columns: number): Tensor {
  return { memory, byteOffset, rows, columns, stride: columns };
}

export function advance({ memory, byteOffset }: Address, bytes: number): Address {
  return { memory, byteOffset: byteOffset + bytes };
}

export function rowsOf<T extends Tensor>(x: T, first: number, count: number): T {
  return { ...x, byteOffset: x.byteOffset + first * x.stride * 4, rows: count };
}

export function columnsOf<T extends Tensor>(x: T, first: number, count: number): T {
  return { ...x, byteOffset: x.byteOffset + first * 4, columns: count };
}
