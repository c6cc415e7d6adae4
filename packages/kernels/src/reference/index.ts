import type { Backend, Memory } from "../backend.ts";
import { checkOp } from "../check-op.ts";
import { checkWhole } from "../check-operands.ts";
import type { Op } from "../ops.ts";
import * as attention from "./attention.ts";
import { HostMemory } from "./memory.ts";
import * as rows from "./rows.ts";
import * as sequence from "./sequence.ts";
import * as weights from "./weights.ts";

/** Each of these modules exports a function for each of its operations, by the operation's name. */
const KERNELS: { [K in Op["kind"]]: (op: Op<K>) => void } = { ...rows, ...weights, ...sequence, ...attention };

/** The backend computes on the JavaScript thread, so it pauses this often to let reads and aborts through. */
const PAUSE_EVERY_MS = 10;

/** The contract in plain TypeScript. It never rounds activations, so `exact` changes nothing. */
export function createReferenceBackend(): Backend {
  return new ReferenceBackend();
}

class ReferenceBackend implements Backend {
  readonly name = "reference";
  readonly #memories = new WeakSet<Memory>();
  #idle: Promise<unknown> = Promise.resolve();
  #lastPauseMs = performance.now();
  #disposed = false;

  allocate(byteLength: number): Memory {
    checkWhole("byteLength", byteLength, 0);
    return this.wrap(new ArrayBuffer(byteLength));
  }

  wrap(buffer: ArrayBufferLike): Memory {
    this.#checkOpen();
    const memory = new HostMemory(buffer, (release) => void this.#idle.then(release));
    this.#memories.add(memory);
    return memory;
  }

  async run(ops: readonly Op[], { signal }: { signal?: AbortSignal } = {}): Promise<void> {
    this.#checkOpen();
    signal?.throwIfAborted();
    for (const op of ops) {
      checkOp(op);
      this.#checkMemories(op);
    }
    const queued = [...ops];
    const done = this.#idle.then(() => this.#executeAll(queued, signal));
    // The caller gets the failure through `done`; later calls only need to know that it is over.
    this.#idle = done.catch(() => {});
    return done;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#disposed = true;
    await this.#idle;
  }

  async #executeAll(ops: readonly Op[], signal: AbortSignal | undefined): Promise<void> {
    for (const op of ops) {
      if (performance.now() - this.#lastPauseMs > PAUSE_EVERY_MS) {
        await new Promise((resume) => setTimeout(resume));
        this.#lastPauseMs = performance.now();
      }
      signal?.throwIfAborted();
      (KERNELS[op.kind] as (op: Op) => void)(op);
    }
  }

  #checkOpen(): void {
    if (this.#disposed) throw new Error("Expected an open backend, found a disposed one. Create another.");
  }

  #checkMemories(op: Op): void {
    for (const [name, operand] of Object.entries(op)) {
      for (const memory of [operand?.memory, operand?.values?.memory, operand?.scales?.memory]) {
        if (memory === undefined || (this.#memories.has(memory) && !memory.freed)) continue;
        const found = this.#memories.has(memory) ? "freed memory" : "another backend's";
        throw new RangeError(`Bad "${op.kind}" operation. Expected ${name} in this backend's memory, found ${found}.`);
      }
    }
  }
}
