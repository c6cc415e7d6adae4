// What operations are lowered to: runs of the kernels in ../../kernels, the same on every GPU.
import type { Activation, Address, Tensor } from "@k3-engine/kernels";

/** All the bytes that a kernel may touch through one of its pointers. A discrete GPU uploads exactly these. */
export interface Binding extends Address {
  readonly byteLength: number;
  readonly written?: boolean;
}

export interface Dispatch {
  readonly kernel: string;
  /** The struct at `buffer(0)`, as 4-byte words: at most 4 KiB. A float goes in as `floatBits(value)`. */
  readonly args: ArrayLike<number>;
  /** From `buffer(1)` on: at most 30. Metal needs each offset to be a multiple of 4. */
  readonly buffers: readonly Binding[];
  /** Threadgroups. The kernel's own declaration says how many threads each has. Nothing runs if a count is 0. */
  readonly groups: readonly [x: number, y?: number, z?: number];
}

/** Dispatches run in the order of their recording, and each sees all that earlier ones wrote. */
export interface Recorder {
  dispatch(dispatch: Dispatch): void;
  /** Memory with undefined contents, 256-byte aligned, that lasts while the present operation is lowered. */
  temporary(byteLength: number): Binding;
  /** A temporary that holds `values`. They stay unchanged until the batch ends. */
  upload(values: Uint32Array | Float32Array): Binding;
}

const float = new Float32Array(1);
const bits = new Uint32Array(float.buffer);

export function floatBits(value: number): number {
  float[0] = value;
  return bits[0];
}

export function activationWords({ gateCap, upCap, limit = 0 }: Activation): number[] {
  return [floatBits(gateCap), floatBits(upCap), floatBits(limit)];
}

export function input({ memory, byteOffset, rows, columns, stride }: Tensor): Binding {
  return { memory, byteOffset, byteLength: rows && ((rows - 1) * stride + columns) * 4 };
}

export function output(tensor: Tensor): Binding {
  const { memory, byteOffset, byteLength } = input(tensor);
  return { memory, byteOffset, byteLength, written: true };
}

/** For the kernels that give each of `count` elements a thread, and take that count as their first argument. */
export function perElement(kernel: string, count: number, args: number[], buffers: Binding[], r: Recorder): void {
  r.dispatch({ kernel, args: [count, ...args], buffers, groups: [Math.ceil(count / 256)] });
}
