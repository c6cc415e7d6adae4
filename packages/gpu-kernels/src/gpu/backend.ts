import { createHash } from "node:crypto";
import { availableParallelism } from "node:os";
import { type Backend, type Card, checkOp, type Memory, type Op } from "@k3-engine/kernels";
import { lower } from "../lowering/index.ts";
import type { Description, Engine, GpuAddon, KernelShape } from "./addon.ts";
import { Awake } from "./awake.ts";
import { Encoder } from "./encoder.ts";
import { readProgram } from "./program.ts";

/** A backend on an Apple or NVIDIA GPU. */
export interface GpuBackend extends Backend {
  /** Lines for a bug report: versions and limits. */
  readonly details: readonly string[];
}

export interface GpuOptions {
  /** Starts the backend's name. */
  readonly kind: string;
  readonly addon: GpuAddon;
  /** The kernels as the addon takes them. */
  readonly code: Uint8Array | string;
  readonly memoryLimitBytes?: number;
}

/** Raise this when the lowering changes a result's bits. A change of the kernels shows in their digest by itself. */
const ARITHMETIC_VERSION = 2;

/** What hears of the end of each batch that has been started, oldest first. */
type Pending = ((error: string) => void)[];

/** Makes a backend from an addon that implements native/gpu/device.h. */
export async function openGpuBackend({ kind, addon, code, memoryLimitBytes = 0 }: GpuOptions): Promise<GpuBackend> {
  const { kernels, source } = readProgram();
  const engine = new addon.Engine();
  const pending: Pending = [];
  const program = { code: typeof code === "string" ? Buffer.from(code) : code, kernels };
  const description = await engine.open(program, memoryLimitBytes, (error) => pending.shift()?.(error));
  const digest = createHash("sha256").update(`${ARITHMETIC_VERSION}`).update(source).update(program.code).digest("hex");
  return new Gpu(kind, `${kind} ${description.name} ${digest}`, description, engine, kernels, pending);
}

class Gpu implements GpuBackend {
  readonly name: string;
  readonly arithmetic: string;
  readonly details: readonly string[];
  readonly card?: Card;
  readonly workingSetBytes?: number;
  readonly #engine: Engine;
  readonly #pending: Pending;
  readonly #encoder: Encoder;
  readonly #ids = new Map<Memory, number>();
  /** As the addon's threads do, where there are cores to spare. */
  readonly #awake = availableParallelism() >= 8 ? new Awake() : undefined;
  #allocatedBytes = 0;
  #lastBatch = 0;
  #lastEnd: Promise<unknown> = Promise.resolve();
  #disposal?: Promise<void>;

  constructor(
    kind: string,
    arithmetic: string,
    { name, details, sharesHostMemory, memoryBytes }: Description,
    engine: Engine,
    kernels: readonly KernelShape[],
    pending: Pending,
  ) {
    this.name = `${kind} (${name})`;
    this.arithmetic = arithmetic;
    this.details = details;
    this.#engine = engine;
    this.#pending = pending;
    this.#encoder = new Encoder(kernels, {
      idOf: (memory) => this.#idOf(memory),
      allocate: (byteLength) => this.allocate(byteLength),
    });
    if (sharesHostMemory) {
      this.workingSetBytes = memoryBytes;
      return;
    }
    const freeBytes = (): number => Math.max(0, memoryBytes - this.#allocatedBytes);
    this.card = {
      get freeBytes(): number {
        return freeBytes();
      },
      allocateOnHost: (byteLength) => this.#allocate(byteLength, true),
    };
  }

  allocate(byteLength: number, { resident = false } = {}): Memory {
    return this.#allocate(byteLength, false, resident);
  }

  wrap(buffer: ArrayBufferLike, { resident = false } = {}): Memory {
    this.#checkOpen();
    return this.#memory(this.#engine.wrap(new DataView(buffer), resident), buffer.byteLength, 0);
  }

  async run(ops: readonly Op[], { signal }: { signal?: AbortSignal } = {}): Promise<void> {
    return this.#start(this.#hold(ops), signal);
  }

  prepare(ops: readonly Op[]): (options?: { signal?: AbortSignal }) => Promise<void> {
    try {
      const batch = this.#hold(ops);
      return (options) => this.#start(batch, options?.signal);
    } catch (error) {
      return () => Promise.reject(error);
    }
  }

  /** Hands a batch to the addon, and returns its number. */
  #hold(ops: readonly Op[]): number {
    this.#checkOpen();
    for (const op of ops) checkOp(op);
    const { words, views } = this.#encoder.encode(() => lower(ops, this.#encoder));
    this.#engine.submit(++this.#lastBatch, words, views);
    return this.#lastBatch;
  }

  async #start(batch: number, signal?: AbortSignal): Promise<void> {
    this.#checkOpen();
    const abort = (): void => this.#engine.abort(batch);
    if (signal?.aborted) abort();
    this.#engine.start(batch);
    this.#awake?.extend();
    signal?.addEventListener("abort", abort);
    const end = new Promise<string>((resolve) => this.#pending.push(resolve));
    this.#lastEnd = end;
    const error = await end;
    signal?.removeEventListener("abort", abort);
    signal?.throwIfAborted();
    if (error) throw new Error(error);
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#disposal ??= this.#lastEnd.then(() => this.#engine.close());
    return this.#disposal;
  }

  #allocate(byteLength: number, onHost: boolean, resident = false): Memory {
    this.#checkOpen();
    if (!Number.isSafeInteger(byteLength) || byteLength < 0) {
      throw new RangeError(`Expected byteLength to be a whole number of at least 0, found ${byteLength}.`);
    }
    return this.#memory(this.#engine.allocate(byteLength, onHost, resident), byteLength, onHost ? 0 : byteLength);
  }

  #memory(id: number, byteLength: number, countedBytes: number): Memory {
    const memory: Memory = {
      byteLength,
      free: (): void => {
        if (!this.#ids.delete(memory)) return;
        this.#allocatedBytes -= countedBytes;
        this.#engine.release(id);
      },
    };
    this.#ids.set(memory, id);
    this.#allocatedBytes += countedBytes;
    return memory;
  }

  #idOf(memory: Memory): number {
    const id = this.#ids.get(memory);
    if (id !== undefined) return id;
    throw new RangeError("Expected an operand in this backend's memory, found freed memory or another backend's.");
  }

  #checkOpen(): void {
    if (this.#disposal) throw new Error("Expected an open backend, found a disposed one. Create another.");
  }
}
