import { createHash } from "node:crypto";
import type { Backend } from "@k3-engine/kernels";
import { ModelError } from "../errors.ts";
import type { Engine, PassOptions } from "../pass/engine.ts";
import { type EngineOptions, startEngine } from "../pass/load-engine.ts";
import { type Segment, startOf } from "../pass/segment.ts";
import type { Sequence } from "../pass/sequence.ts";
import { Batcher } from "../sharing/batcher.ts";
import type { Job } from "../sharing/job.ts";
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

export interface Crowd {
  readonly sequences: number;
  /** Of each conversation. The prompt's pass gives the first of its `tokens`. */
  readonly promptTokens: number;
  readonly tokens: number;
  /** Each starts when the one before it has ended. */
  readonly inTurn?: boolean;
}

/** Its `tokens` are those that all conversations generated, and its `digest` is of all their last logits. */
export interface SharedMeasurement extends Measurement {
  readonly passes: readonly { readonly sequences: number; readonly rows: number; readonly seconds: number }[];
  /** The most that the sequences held at once. */
  readonly sequenceBytes: number;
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
        if (done + rows === tokens) return [logits];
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
      return [await next()];
    });
  }

  /** How many conversations of this length the memory plan admits at once. */
  roomFor(tokens: number): number {
    return new Batcher(this.engine).roomFor(tokens);
  }

  /** Times separate conversations, with seeds from `seed` up, as concurrent `generate` calls would run them. */
  async share(crowd: Crowd, { seed, signal, onProgress }: RunOptions): Promise<SharedMeasurement> {
    const { sequences, promptTokens, tokens, inTurn } = crowd;
    const { room } = this.engine;
    const length = promptTokens + tokens - 1;
    const conversations = Array.from({ length: sequences }, (_, i) => generateRoutes(this.shape, length, seed + i));
    const jobs = new Map<Job, Uint16Array>();
    const routesOf = (sequence: Sequence): Uint16Array =>
      jobs.get([...jobs.keys()].find((job) => job.sequence === sequence) as Job) as Uint16Array;
    const passes: SharedMeasurement["passes"][number][] = [];
    let [rowsDone, sequenceBytes] = [0, 0];

    const pass: Engine["pass"] = async (segments, options) => {
      const startMs = performance.now();
      const rows = segments.reduce((sum, { tokens }) => sum + tokens.length, 0);
      const onLayer = (share: number): void =>
        onProgress?.(Math.min(1, (rowsDone + share * rows) / (sequences * length)));
      const logits = await this.#replay(segments, routesOf, { signal: options?.signal, onLayer });
      passes.push({ sequences: segments.length, rows, seconds: (performance.now() - startMs) / 1000 });
      rowsDone += rows;
      sequenceBytes = Math.max(sequenceBytes, room.byteLength - room.freeBytes);
      return logits;
    };
    const batcher = new Batcher(Object.assign(Object.create(this.engine), { pass }), { reuseState: false });

    const converse = async (routes: Uint16Array, index: number): Promise<Float32Array> => {
      // A signal of its own, since Node warns of many listeners on one.
      using job = batcher.join(AbortSignal.any(signal ? [signal] : []));
      jobs.set(job, routes);
      const text = Array.from({ length }, (_, position) => this.#tokenAt(index + position));
      for (let end = promptTokens; end < length; end++) await job.advance(text.slice(0, end));
      return (await job.advance(text)).logits[0];
    };
    try {
      const measurement = await this.#measure({ routes: conversations[0] }, sequences * tokens, async () => {
        if (!inTurn) return Promise.all(conversations.map(converse));
        const logits = [];
        for (const [index, routes] of conversations.entries()) logits.push(await converse(routes, index));
        return logits;
      });
      return { ...measurement, passes, sequenceBytes };
    } finally {
      for (const job of jobs.keys()) job[Symbol.dispose]();
      await batcher.close();
    }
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

  async #measure(
    { routes }: Pick<Conversation, "routes">,
    tokens: number,
    run: () => Promise<Float32Array[]>,
  ): Promise<Measurement> {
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
      digest: logits.reduce((hash, row) => hash.update(row), createHash("sha256")).digest("hex"),
    };
  }

  async #pass(
    conversation: Conversation,
    rows: number,
    signal: AbortSignal | undefined,
    onLayer: (share: number) => void,
  ): Promise<Float32Array> {
    const { sequence, routes } = conversation;
    const tokens = Array.from({ length: rows }, (_, row) => this.#tokenAt(sequence.length + row));
    const [logits] = await this.#replay([{ sequence, tokens, logitRows: 1 }], () => routes, { signal, onLayer });
    return logits;
  }

  #tokenAt(position: number): number {
    return (position * 7919) % this.engine.parts.architecture.embedding.rows;
  }

  async #replay(
    segments: readonly Segment[],
    routesOf: (sequence: Sequence) => Uint16Array,
    options: PassOptions,
  ): Promise<Float32Array[]> {
    const { experts } = this.engine.parts.architecture;
    const { layers, perToken } = this.shape;
    const rows = segments.flatMap((segment) => {
      const routes = routesOf(segment.sequence);
      return segment.tokens.map((_, row) => routes.subarray((startOf(segment) + row) * layers * perToken));
    });
    let routedMs: number | undefined;

    const onRoutes = (layer: number, ids: Float32Array): void => {
      const from = experts.layers.indexOf(layer) * perToken;
      for (const [row, routes] of rows.entries()) ids.set(routes.subarray(from, from + perToken), row * perToken);
      routedMs = performance.now();
    };
    const onLayer = (share: number): void => {
      if (routedMs !== undefined) this.#readingMs += Math.max(0, this.store.landedMs - routedMs);
      routedMs = undefined;
      options.onLayer?.(share);
    };
    const logits = await this.engine.pass(segments, { signal: options.signal, onRoutes, onLayer });
    for (const row of logits) expectNumbers(row, this.engine.parts.backend);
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
