import { createHash } from "node:crypto";
import type { Backend } from "@k3-engine/kernels";
import { ModelError } from "../errors.ts";
import type { Engine } from "../pass/engine.ts";
import { type EngineOptions, startEngine } from "../pass/load-engine.ts";
import type { Sequence } from "../pass/sequence.ts";
import { measureDrives } from "./baseline.ts";
import type { SyntheticPool } from "./pool.ts";
import { decodeRoutes, generateRoutes, type RouteShape } from "./routes.ts";
import { type Mirror, PoolStore } from "./store.ts";

export interface RehearsalOptions extends Omit<EngineOptions, "drives" | "trunkCopy"> {
  /** Little-endian uint16 expert ids by token, layer and rank. They are replayed by every run that they last for. */
  readonly routes?: Uint8Array;
  /** Hears what the drives deliver with no compute between barriers, before the trunk loads. */
  onBaseline?(bytesPerSecond: number): void;
}

export interface RunOptions {
  /** Chooses the conversation, unless its routes are recorded. */
  readonly seed: number;
  readonly signal?: AbortSignal;
  onProgress?(share: number): void;
}

export interface Measurement {
  readonly tokens: number;
  readonly routes: "recorded" | "generated";
  readonly seconds: number;
  /** The next two add up to `seconds`. This one runs from a layer's routes until its last expert has landed. */
  readonly readingSeconds: number;
  /** From there to the next routes: the last experts, attention, the router, the head, any wait for a streamed layer. */
  readonly betweenSeconds: number;
  /** All that the drives delivered: also wrong guesses, embedding rows and streamed layers. */
  readonly bytesRead: number;
  readonly expertReads: number;
  readonly cacheHits: number;
  /** The SHA-256 of the last logits. */
  readonly digest: string;
}

interface Conversation extends Disposable {
  readonly sequence: Sequence;
  readonly routes: Uint16Array;
}

/** The ordinary engine on synthetic weights, with routes that are replayed in place of the router's. */
export class Rehearsal implements AsyncDisposable {
  /** Since the start. */
  #readingMs = 0;

  private constructor(
    private readonly engine: Engine,
    private readonly store: PoolStore,
    private readonly shape: RouteShape,
    private readonly recorded: Uint16Array | undefined,
  ) {}

  /** The drives and the backend stay the caller's. */
  static async start(
    pool: SyntheticPool,
    mirrors: readonly Mirror[],
    backend: Backend,
    options: RehearsalOptions = {},
  ): Promise<Rehearsal> {
    const { experts } = pool.architecture;
    const shape = { layers: experts.layers.length, experts: experts.count, perToken: experts.perToken };
    const recorded = options.routes && decodeRoutes(options.routes, shape);
    const store = new PoolStore(pool, mirrors);
    try {
      options.onBaseline?.(await measureDrives(store, experts, options.signal));
    } catch (error) {
      await store[Symbol.asyncDispose]();
      throw error;
    }
    store.releaseIdleBuffers();
    const engine = await startEngine({ store }, pool.architecture, backend, options);
    store.endLoading();
    return new Rehearsal(engine, store, shape, recorded);
  }

  /** Times a new conversation up to its first token. */
  async prompt(tokens: number, { seed, signal, onProgress }: RunOptions): Promise<Measurement> {
    using conversation = this.#begin(tokens, seed);
    const { passRows } = this.engine.parts.plan;
    return await this.#measure(conversation, tokens, async () => {
      for (let done = 0; ; done += passRows) {
        const rows = Math.min(passRows, tokens - done);
        const logits = await this.#pass(conversation, rows, signal, (share) =>
          onProgress?.((done + share * rows) / tokens),
        );
        if (done + rows === tokens) return logits;
      }
    });
  }

  /** Times `tokens` of a new conversation, a pass each, after `warmUpTokens` that fill the cache. */
  async decode(tokens: number, warmUpTokens: number, { seed, signal, onProgress }: RunOptions): Promise<Measurement> {
    const total = warmUpTokens + tokens;
    using conversation = this.#begin(total, seed);
    const next = (): Promise<Float32Array> => {
      const done = conversation.sequence.length;
      return this.#pass(conversation, 1, signal, (share) => onProgress?.((done + share) / total));
    };
    for (let i = 0; i < warmUpTokens; i++) await next();
    return await this.#measure(conversation, tokens, async () => {
      for (let i = 1; i < tokens; i++) await next();
      return next();
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.engine[Symbol.asyncDispose]();
  }

  #begin(tokens: number, seed: number): Conversation {
    const { recorded, shape } = this;
    const lasts = recorded && recorded.length >= tokens * shape.layers * shape.perToken;
    const routes = lasts ? recorded : generateRoutes(shape, tokens, seed);
    const sequence = this.engine.createSequence();
    return { sequence, routes, [Symbol.dispose]: () => sequence[Symbol.dispose]() };
  }

  async #measure({ routes }: Conversation, tokens: number, run: () => Promise<Float32Array>): Promise<Measurement> {
    const totals = (): Record<"ms" | "readingMs" | "bytesRead" | "expertReads" | "cacheHits", number> => ({
      ms: performance.now(),
      readingMs: this.#readingMs,
      bytesRead: this.store.bytesRead,
      expertReads: this.store.stats().expertReads,
      cacheHits: this.engine.parts.supply.stats.cacheHits,
    });
    const before = totals();
    const logits = await run();
    const after = totals();
    const added = (name: keyof typeof after): number => after[name] - before[name];
    return {
      tokens,
      routes: routes === this.recorded ? "recorded" : "generated",
      seconds: added("ms") / 1000,
      readingSeconds: added("readingMs") / 1000,
      betweenSeconds: (added("ms") - added("readingMs")) / 1000,
      bytesRead: added("bytesRead"),
      expertReads: added("expertReads"),
      cacheHits: added("cacheHits"),
      digest: createHash("sha256").update(logits).digest("hex"),
    };
  }

  async #pass(
    { sequence, routes }: Conversation,
    rows: number,
    signal: AbortSignal | undefined,
    onProgress: (share: number) => void,
  ): Promise<Float32Array> {
    const { embedding, experts } = this.engine.parts.architecture;
    const { layers, perToken } = this.shape;
    const first = sequence.length;
    const tokens = Array.from({ length: rows }, (_, row) => ((first + row) * 7919) % embedding.rows);
    let routedMs: number | undefined;

    const onRoutes = (layer: number, ids: Float32Array): void => {
      const rank = experts.layers.indexOf(layer);
      for (let row = 0; row < rows; row++) {
        const from = ((first + row) * layers + rank) * perToken;
        ids.set(routes.subarray(from, from + perToken), row * perToken);
      }
      routedMs = performance.now();
    };
    const onLayer = (share: number): void => {
      if (routedMs !== undefined) this.#readingMs += Math.max(0, this.store.landedMs - routedMs);
      routedMs = undefined;
      onProgress(share);
    };
    const [logits] = await this.engine.pass([{ sequence, tokens, logitRows: 1 }], { signal, onRoutes, onLayer });
    expectNumbers(logits, this.engine.parts.backend);
    return logits;
  }
}

/** A backend that computes nonsense, or nothing, may well be fast. */
function expectNumbers(logits: Float32Array, backend: Backend): void {
  let squares = 0;
  for (let i = 0; i < logits.length; i++) squares += logits[i] ** 2;
  if (Number.isFinite(squares) && squares > 0) return;
  throw new ModelError(
    `Expected finite logits that are not all 0 from ${backend.name}, found squares that add up to ${squares}, so its ` +
      "timing means nothing. Run `k3 doctor`, and report this with its output.",
  );
}
