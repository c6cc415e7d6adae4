import type { Trace } from "@k3-engine/io-scheduler/instruments";
import type { Backend } from "@k3-engine/kernels";
import { Queue } from "../compute/queue.ts";
import { Scratch } from "../compute/scratch.ts";
import type { Footprint } from "../memory/footprint.ts";
import type { MemoryPlan } from "../memory/plan.ts";
import { Room } from "../memory/room.ts";
import type { Architecture } from "../models/architecture.ts";
import { sum } from "../numbers.ts";
import { readEmbeddings } from "../weights/embedding.ts";
import type { Store } from "../weights/store.ts";
import type { TrunkMemory } from "../weights/trunk.ts";
import { Barrier, type RowHooks } from "./barrier.ts";
import { Pass } from "./pass.ts";
import { commit, isPrompt, type Segment } from "./segment.ts";
import type { Sequence } from "./sequence.ts";
import type { ExpertSupply } from "./supply.ts";

export interface EngineParts {
  readonly architecture: Architecture;
  readonly backend: Backend;
  readonly exact: boolean;
  readonly store: Store;
  readonly footprint: Footprint;
  readonly plan: MemoryPlan;
  readonly trunk: TrunkMemory;
  readonly supply: ExpertSupply;
  readonly trace?: Trace;
  /** Frees all of these but the backend. */
  close(): Promise<void>;
}

export interface PassOptions extends RowHooks {
  readonly signal?: AbortSignal;
  /** Called with the share of the layers that is done. */
  onLayer?(share: number): void;
}

/** A loaded trunk, its experts on disk and a backend. It runs passes, one at a time, and knows nothing of text. */
export class Engine implements AsyncDisposable {
  readonly room: Room;
  readonly #scratch: Scratch;
  #lastPass: Promise<unknown> = Promise.resolve();

  constructor(readonly parts: EngineParts) {
    this.#scratch = new Scratch(parts.backend);
    this.room = new Room(parts);
  }

  createSequence(): Sequence {
    return this.room.createSequence();
  }

  /** Advances each segment's sequence by its tokens, and returns the logit rows that the segments want, in order. */
  pass(segments: readonly Segment[], options: PassOptions = {}): Promise<Float32Array[]> {
    const result = this.#lastPass.then(() => this.#run(segments, options));
    this.#lastPass = result.catch(() => {});
    return result;
  }

  async #run(segments: readonly Segment[], { signal, onLayer, ...hooks }: PassOptions): Promise<Float32Array[]> {
    const { architecture, backend, exact, store, footprint, trunk, supply, trace } = this.parts;
    const { embedding, experts, layers } = architecture;
    const startMs = performance.now();
    const tokens = segments.flatMap((segment) => segment.tokens);
    const logitRows = segments.reduce((sum, segment) => sum + segment.logitRows, 0);
    const promptRows = sum(segments.map((segment) => (isPrompt(segment) ? segment.tokens.length : 0)));
    // A pass is credited with the drafts that were accepted of the one before.
    const generated = sum(segments.map((segment) => (isPrompt(segment) ? 0 : 1 + segment.sequence.keptDrafts)));
    supply.lend(this.room.claim(segments));
    this.#scratch.resize(tokens.length * footprint.rowBytes + logitRows * footprint.logitBytes);

    using _values = this.#scratch.scope();
    const queue = new Queue(backend, this.#scratch, exact, signal);
    const barrier = new Barrier(experts, supply, hooks);
    const pass = new Pass(segments, queue, barrier, (done) => onLayer?.(done / layers.length));
    try {
      const rows = await readEmbeddings(store, embedding, tokens, signal, hooks.onFailure);
      const embedded = queue.write(rows, embedding.columns);
      const logits = await architecture.forward(embedded, { layers: trunk.layers(queue), output: trunk.output }, pass);
      const [values] = await Promise.all([queue.read(logits), supply.idle]);
      segments.forEach(commit);
      const width = logits.columns;
      return Array.from({ length: logits.rows }, (_, row) => values.subarray(row * width, (row + 1) * width));
    } finally {
      await Promise.allSettled([queue.settle(), barrier.guessing]);
      await supply.endPass();
      trace?.span("pass", startMs, performance.now(), { rows: tokens.length, promptRows, tokens: generated });
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#lastPass;
    this.#scratch[Symbol.dispose]();
    await this.parts.close();
  }
}
