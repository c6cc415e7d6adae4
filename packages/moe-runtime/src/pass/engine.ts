import type { Trace } from "@k3-engine/io-scheduler";
import type { Backend } from "@k3-engine/kernels";
import { Queue } from "../compute/queue.ts";
import { Scratch } from "../compute/scratch.ts";
import { MemoryError } from "../errors.ts";
import type { Footprint } from "../memory/footprint.ts";
import { expertBufferBytes, gigabytes, type MemoryPlan, sequenceBytes } from "../memory/plan.ts";
import type { Architecture } from "../models/architecture.ts";
import { readEmbeddings } from "../weights/embedding.ts";
import type { Store } from "../weights/store.ts";
import type { TrunkMemory } from "../weights/trunk.ts";
import { Barrier } from "./barrier.ts";
import { Pass, type Segment } from "./pass.ts";
import { Sequence } from "./sequence.ts";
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

export interface PassOptions {
  readonly signal?: AbortSignal;
  /** Called with the share of the layers that is done. */
  onLayer?(share: number): void;
  onRoutes?(layer: number, ids: Float32Array): void;
}

/** A loaded trunk, its experts on disk and a backend. It runs passes, one at a time, and knows nothing of text. */
export class Engine implements AsyncDisposable {
  readonly #scratch: Scratch;
  readonly #sequences = new Set<Sequence>();
  #lastPass: Promise<unknown> = Promise.resolve();

  constructor(readonly parts: EngineParts) {
    this.#scratch = new Scratch(parts.backend);
  }

  createSequence(): Sequence {
    const sequence = new Sequence(this.parts.backend, () => this.#sequences.delete(sequence));
    this.#sequences.add(sequence);
    return sequence;
  }

  /** Advances each segment's sequence by its tokens, and returns the logit rows that the segments want, in order. */
  pass(segments: readonly Segment[], options: PassOptions = {}): Promise<Float32Array[]> {
    const result = this.#lastPass.then(() => this.#run(segments, options));
    this.#lastPass = result.catch(() => {});
    return result;
  }

  async #run(segments: readonly Segment[], { signal, onLayer, onRoutes }: PassOptions): Promise<Float32Array[]> {
    const { architecture, backend, exact, store, footprint, trunk, supply, trace } = this.parts;
    const { embedding, experts, layers } = architecture;
    const startMs = performance.now();
    const tokens = segments.flatMap((segment) => segment.tokens);
    const logitRows = segments.reduce((sum, segment) => sum + segment.logitRows, 0);
    this.#makeRoomFor(segments);
    this.#scratch.resize(tokens.length * footprint.rowBytes + logitRows * footprint.logitBytes);

    using _values = this.#scratch.scope();
    const queue = new Queue(backend, this.#scratch, exact, signal);
    const barrier = new Barrier(experts, supply, onRoutes);
    const pass = new Pass(segments, queue, barrier, (done) => onLayer?.(done / layers.length));
    try {
      const embedded = queue.write(await readEmbeddings(store, embedding, tokens, signal), embedding.columns);
      const logits = await architecture.forward(embedded, { layers: trunk.layers(queue), output: trunk.output }, pass);
      const [values] = await Promise.all([queue.read(logits), supply.idle]);
      for (const segment of segments) segment.sequence.length += segment.tokens.length;
      const width = logits.columns;
      return Array.from({ length: logits.rows }, (_, row) => values.subarray(row * width, (row + 1) * width));
    } finally {
      await Promise.allSettled([queue.settle(), barrier.guessing]);
      await supply.endPass();
      trace?.span("pass", startMs, performance.now(), { rows: tokens.length });
    }
  }

  /** Sequences that outgrow the plan take what it left unused, and then the cache. */
  #makeRoomFor(segments: readonly Segment[]): void {
    const { footprint, plan, supply } = this.parts;
    let [tokens, bytes] = [0, 0];
    for (const sequence of this.#sequences) {
      const length = sequence.length + (segments.find((segment) => segment.sequence === sequence)?.tokens.length ?? 0);
      tokens += length;
      bytes += length && sequenceBytes(footprint, length);
    }
    const home = plan.card ?? plan;
    const roomBytes = home.budgetBytes - home.totalBytes + home.bytes.sequences + home.bytes.cache;
    if (bytes > roomBytes) {
      throw new MemoryError(
        `${tokens} tokens of context need ${gigabytes(bytes)}, and ${gigabytes(roomBytes)} is left for them of ` +
          `${gigabytes(home.budgetBytes)} (${home.budgetSource}). Allow more memory, or use fewer tokens at once.`,
      );
    }
    const fitting = Math.floor((roomBytes - bytes) / (expertBufferBytes(footprint) || 1));
    supply.lend(Math.max(0, home.cachedExperts - fitting));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#lastPass;
    this.#scratch[Symbol.dispose]();
    await this.parts.close();
  }
}
