import type { Tensor } from "@k3-engine/kernels";
import type { Binding } from "./dispatch.ts";

export function rowsOf(tensor: Tensor, first: number, rows: number): Tensor {
  if (rows === tensor.rows) return tensor;
  const { memory, byteOffset, columns, stride } = tensor;
  return { memory, byteOffset: byteOffset + first * stride * 4, rows, columns, stride };
}

export function columnsOf(tensor: Tensor, first: number, columns: number): Tensor {
  if (columns === tensor.columns) return tensor;
  const { memory, byteOffset, rows, stride } = tensor;
  return { memory, byteOffset: byteOffset + first * 4, rows, columns, stride };
}

export function written({ memory, byteOffset, byteLength }: Binding): Binding {
  return { memory, byteOffset, byteLength, written: true };
}

export function isSame(a: Tensor, b: Tensor): boolean {
  if (a.memory !== b.memory || a.byteOffset !== b.byteOffset) return false;
  return a.rows === b.rows && a.columns === b.columns && a.stride === b.stride;
}
