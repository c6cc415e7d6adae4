// The types of native/gpu/binding.h.

import type { Kernel } from "./signatures.ts";

export type KernelShape = Pick<Kernel, "name" | "threads" | "argWords" | "buffers">;

export interface Description {
  readonly name: string;
  readonly details: string[];
  readonly sharesHostMemory: boolean;
  readonly memoryBytes: number;
}

export interface Engine {
  /** `onEnd` hears of each started batch in turn, when it has stopped touching memory. `error` is empty unless it failed. */
  open(
    program: { code: Uint8Array; kernels: readonly KernelShape[] },
    memoryLimitBytes: number,
    onEnd: (error: string) => void,
  ): Promise<Description>;
  /** These two return a buffer's id. A `resident` one is wired from the next batch on. */
  allocate(byteLength: number, onHost: boolean, resident?: boolean): number;
  wrap(view: DataView, resident?: boolean): number;
  /** Batches that were already submitted keep the buffer until they end. */
  release(buffer: number): void;
  /** Copies `words` before it returns, and keeps `views` until the batch ends. */
  submit(batch: number, words: Float64Array, views: readonly ArrayBufferView[]): void;
  /** Queues a submitted batch behind those that have been started. */
  start(batch: number): void;
  abort(batch: number): void;
  close(): void;
}

export interface GpuAddon {
  Engine: new () => Engine;
}
