import type { Backend, Memory, Op } from "@k3-engine/kernels";
import type { Addon, Allocation, Engine, Instructions, Operand } from "./addon.ts";
import { Encoder } from "./encoder.ts";

interface Pending {
  /** Native threads hold bare pointers into these. */
  readonly operands: readonly Operand[];
  readonly end: (error: string) => void;
}

export class CpuBackend implements Backend {
  readonly name: string;
  readonly arithmetic: string;
  readonly #addon: Addon;
  readonly #engine: Engine;
  readonly #encoder = new Encoder((memory) => this.#operandOf(memory));
  readonly #operands = new WeakMap<Memory, Operand>();
  readonly #allocations = new Set<Allocation>();
  readonly #pending = new Map<number, Pending>();
  #lastId = 0;
  #disposal: Promise<void> | undefined;
  #lastEnd: Promise<unknown> = Promise.resolve();

  constructor(addon: Addon, instructions: Instructions, threads: number) {
    this.name = `cpu (${instructions}, ${threads} ${threads === 1 ? "thread" : "threads"})`;
    this.arithmetic = `cpu ${process.arch} ${instructions.replace("-vnni", "")}`;
    this.#addon = addon;
    this.#engine = new addon.Engine(instructions, threads, (id, error) => this.#end(id, error));
  }

  get lockableBytes(): number {
    return this.#addon.lockableBytes();
  }

  allocate(byteLength: number, { resident }: { resident?: boolean } = {}): Memory {
    this.#checkOpen();
    if (!Number.isSafeInteger(byteLength) || byteLength < 0) {
      throw new RangeError(`Expected byteLength to be a whole number of at least 0, found ${byteLength}.`);
    }
    const allocation = this.#addon.allocate(byteLength, resident);
    this.#allocations.add(allocation);
    return this.#memory(allocation, byteLength, () => {
      if (this.#allocations.delete(allocation)) this.#addon.release(allocation);
    });
  }

  wrap(buffer: ArrayBufferLike): Memory {
    this.#checkOpen();
    // The addon would refuse it too, but only at its first use.
    if ("resizable" in buffer && buffer.resizable) throw new TypeError("Expected a buffer that is not resizable.");
    // Unlike a typed array, a DataView can span more than 2^32 bytes on Node 20.
    return this.#memory(new DataView(buffer), buffer.byteLength);
  }

  async run(ops: readonly Op[], { signal }: { signal?: AbortSignal } = {}): Promise<void> {
    this.#checkOpen();
    signal?.throwIfAborted();
    const { words, operands } = this.#encoder.encode(ops);
    const id = ++this.#lastId;
    this.#engine.submit(id, words, operands);
    if (this.#pending.size === 0) this.#engine.keepAlive(true);

    const abort = (): void => this.#engine.abort(id);
    signal?.addEventListener("abort", abort);
    const ended = new Promise<string>((end) => this.#pending.set(id, { operands, end }));
    this.#lastEnd = ended;
    const error = await ended;
    signal?.removeEventListener("abort", abort);
    signal?.throwIfAborted();
    if (error) throw new Error(error);
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#disposal ??= this.#dispose();
    return this.#disposal;
  }

  async #dispose(): Promise<void> {
    if (this.#pending.size > 0) await this.#lastEnd;
    for (const allocation of this.#allocations) this.#addon.release(allocation);
    this.#allocations.clear();
    this.#engine.close();
  }

  #end(id: number, error: string): void {
    this.#pending.get(id)?.end(error);
    this.#pending.delete(id);
    if (this.#pending.size === 0) this.#engine.keepAlive(false);
  }

  #memory(operand: Operand, byteLength: number, release?: () => void): Memory {
    const memory: Memory = {
      byteLength,
      free: (): void => {
        this.#operands.delete(memory);
        release?.();
      },
    };
    this.#operands.set(memory, operand);
    return memory;
  }

  #operandOf(memory: Memory): Operand {
    const operand = this.#operands.get(memory);
    if (operand) return operand;
    throw new RangeError("Expected an operand in this backend's memory, found freed memory or another backend's.");
  }

  #checkOpen(): void {
    if (this.#disposal) throw new Error("Expected an open backend, found a disposed one. Create another.");
  }
}
