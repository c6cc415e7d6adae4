import { loadNative } from "../../../tools/addon/load.ts";

/** A set of SIMD instructions. `portable` needs none, and one with VNNI gives the bits of the one without. */
export type Instructions = "avx512-vnni" | "avx512" | "avx2-vnni" | "avx2" | "neon" | "portable";

declare const allocation: unique symbol;
/** Native memory. JavaScript never sees its bytes, so it may be larger than an ArrayBuffer. */
export type Allocation = { readonly [allocation]: true };
export type Operand = Allocation | DataView | Float32Array;

/** Called once for each batch, when it has stopped touching memory. `error` is empty unless it failed. */
export type OnEnd = (id: number, error: string) => void;

export interface Engine {
  /** Copies `words` before it returns. The caller keeps the views among `operands` alive until the batch ends. */
  submit(id: number, words: Float64Array, operands: readonly Operand[]): void;
  abort(id: number): void;
  /** Whether the process waits for this engine. */
  keepAlive(wanted: boolean): void;
  close(): void;
}

export interface Addon {
  supportedInstructions(): Instructions[];
  allocate(byteLength: number, lock?: boolean): Allocation;
  lockableBytes(): number;
  /** Batches that were already submitted keep the memory until they end. */
  release(allocation: Allocation): void;
  Engine: new (instructions: Instructions, threads: number, onEnd: OnEnd) => Engine;
}

export function loadAddon(): Addon {
  return loadNative("cpu", new URL("..", import.meta.url));
}
