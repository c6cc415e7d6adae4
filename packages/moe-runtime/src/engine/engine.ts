import type { Trace } from "@k3-engine/io-scheduler/instruments";
import type { Backend } from "@k3-engine/kernels";
import type { Pixels } from "@k3-engine/tokenizer";
import { Queue } from "../compute/queue.ts";
import { Scratch } from "../compute/scratch.ts";
import type { Grid } from "../images/preprocess.ts";
import type { Footprint } from "../memory/footprint.ts";
import { MemoryLedger } from "../memory/ledger.ts";
import type { MemoryPlan } from "../memory/plan.ts";
import type { Architecture } from "../models/architecture.ts";
import { sum } from "../numbers.ts";
import { Barrier } from "../pass/barrier.ts";
import { forward } from "../pass/forward.ts";
import { Pass } from "../pass/pass.ts";
import { commit, isPrompt, type PassOptions, type Segment } from "../pass/segment.ts";
import type { Sequence } from "../state/sequence.ts";
import { readEmbeddings } from "../weights/embedding.ts";
import type { ExpertsSpec } from "../weights/model-weights.ts";
import { stateLayoutOf } from "../weights/spec.ts";
import type { Store } from "../weights/store.ts";
import type { TrunkMemory } from "../weights/trunk.ts";
import type { ExpertSupply } from "./supply.ts";
import type { ReadTables } from "./tables.ts";
import type { ImageOptions, TowerRunner } from "./tower-runner.ts";

/** Totals since the model was loaded. */
export interface ReadStats {
  readonly expertReads: number;
  readonly expertBytesRead: number;
  /** Times that a needed expert was in memory already. */
  readonly cacheHits: number;
  /** Experts whose reads were begun on a guess, and how many of them were then needed. */
  readonly lookAhead: { readonly guessed: number; readonly right: number };
  readonly drives: readonly { readonly path: string; readonly bytesRead: number }[];
}

interface EngineParts {
  readonly architecture: Architecture;
  readonly backend: Backend;
  readonly exact: boolean;
  readonly store: Store;
  readonly footprint: Footprint;
  readonly plan: MemoryPlan;
  readonly trunk: TrunkMemory;
  readonly supply: ExpertSupply;
  readonly tower?: TowerRunner;
  readonly readTables: ReadTables;
  readonly trace?: Trace;
  /** Frees all of these but the backend. */
  close(): Promise<void>;
}

/** A loaded trunk, its experts on disk and a backend. It runs passes, one at a time, and knows nothing of text. */
export class Engine implements AsyncDisposable {
  readonly ledger: MemoryLedger;
  readonly experts: ExpertsSpec;
  readonly plan: MemoryPlan;
  readonly footprint: Footprint;
  readonly #scratch: Scratch;
  #lastPass: Promise<unknown> = Promise.resolve();

  constructor(private readonly parts: EngineParts) {
    const { architecture, backend, footprint, plan } = parts;
    this.#scratch = new Scratch(backend);
    this.ledger = new MemoryLedger(stateLayoutOf(architecture.layers), backend, footprint, plan);
    this.experts = architecture.experts;
    this.plan = plan;
    this.footprint = footprint;
  }

  createSequence(): Sequence {
    return this.ledger.createSequence();
  }

  readStats(): ReadStats {
    return { ...this.parts.store.stats(), ...structuredClone(this.parts.supply.stats) };
  }

  /** The cache's size and capacity are in experts. */
  readCounts(): Record<"expertReads" | "cacheHits" | "readSeconds" | "cacheSize" | "cacheCapacity", number> {
    const { stats, readSeconds, cache } = this.parts.supply;
    const { expertReads } = this.parts.store.stats();
    return {
      expertReads,
      cacheHits: stats.cacheHits,
      readSeconds,
      cacheSize: cache.size,
      cacheCapacity: cache.capacity,
    };
  }

  /** Advances each segment's sequence by its tokens, and returns the logit rows that the segments want, in order. */
  pass(segments: readonly Segment[], options: PassOptions = {}): Promise<Float32Array[]> {
    return this.#inTurn(() => this.#run(segments, options));
  }

  /** Takes from the cache what a new state of this many tokens needs. */
  makeRoom(tokens: number): Promise<void> {
    return this.#inTurn(async () => this.parts.supply.cache.lend(this.ledger.claimForState(tokens)));
  }

  towerIdentity(): Promise<string> {
    return this.#tower.identity();
  }

  /** An image's rows. The tower runs between passes, in their memory and as much of the cache's as it needs. */
  embedImage(pixels: Pixels, grid: Grid, options: ImageOptions = {}): Promise<Float32Array> {
    const { supply, plan, footprint, store } = this.parts;
    return this.#inTurn(async () => {
      this.#scratch[Symbol.dispose]();
      supply.cache.lend(this.ledger.claimForImage(grid.tokens));
      // That was the GPU's share. The pixels, and the weights on their way, take the host's.
      if (plan.card) supply.cache.borrow(Math.ceil((footprint.imageBytes?.(grid.tokens) ?? 0) / store.expertBytes));
      return this.#tower.run(pixels, grid, options).finally(() => supply.cache.borrow(0));
    });
  }

  get #tower(): TowerRunner {
    if (this.parts.tower) return this.parts.tower;
    throw new Error("This engine was started without a vision tower.");
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#lastPass.then(work);
    // Not the result, which would stay in memory.
    this.#lastPass = Promise.allSettled([result]).then(() => {});
    return result;
  }

  async #run(segments: readonly Segment[], { signal, onLayer, ...hooks }: PassOptions): Promise<Float32Array[]> {
    const { architecture, backend, exact, store, footprint, trunk, supply, trace } = this.parts;
    const { experts, layers } = architecture;
    const startMs = performance.now();
    const rows = sum(segments.map((segment) => segment.tokens.length));
    const logitRows = segments.reduce((sum, segment) => sum + segment.logitRows, 0);
    const promptRows = sum(segments.map((segment) => (isPrompt(segment) ? segment.tokens.length : 0)));
    // A pass is credited with the drafts that were accepted of the one before.
    const generated = sum(segments.map((segment) => (isPrompt(segment) ? 0 : 1 + segment.sequence.keptDrafts)));
    supply.cache.lend(this.ledger.claim(segments));
    this.#scratch.resize(rows * footprint.rowBytes + logitRows * footprint.logitBytes);

    using _values = this.#scratch.scope();
    const queue = new Queue(backend, this.#scratch, exact, signal);
    const barrier = new Barrier(experts, supply, hooks);
    const tables = this.parts.readTables(segments, { signal, ...hooks });
    const pass = new Pass(
      segments,
      queue,
      barrier,
      (table, ids) => readEmbeddings(store, table, ids, signal, hooks.onFailure),
      tables,
    );
    try {
      const weights = { layers: trunk.layers(queue), output: trunk.output };
      const logits = await forward(architecture, weights, pass, (done) => {
        // A CPU starts on cached experts while the next layer is recorded. A GPU gains more from a long batch,
        // but has nothing to do before the first.
        if (!backend.prepare || done === 1) queue.submit();
        onLayer?.(done / layers.length);
      });
      const [values] = await Promise.all([queue.read(logits), supply.idle]);
      supply.cache.endHits(true);
      segments.forEach(commit);
      const width = logits.columns;
      return Array.from({ length: logits.rows }, (_, row) => values.subarray(row * width, (row + 1) * width));
    } finally {
      await Promise.allSettled([queue.settle(), barrier.guessing, ...tables]);
      await supply.endPass();
      trace?.span("pass", startMs, performance.now(), { rows, promptRows, tokens: generated });
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#lastPass;
    this.#scratch[Symbol.dispose]();
    await this.parts.close();
  }
}
