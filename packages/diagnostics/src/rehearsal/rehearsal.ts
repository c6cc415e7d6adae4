import type { Backend } from "@k3-engine/kernels";
import {
  Batcher,
  type Engine,
  type ExpertsSpec,
  type Sequence,
  startEngine,
  type Task,
} from "@k3-engine/moe-runtime/internal";
import type {
  Batch,
  Decode,
  Measurement,
  Mirror,
  RehearsalOptions,
  RunOptions,
  SharedMeasurement,
} from "./contract.ts";
import type { SyntheticPool } from "./pool.ts";
import { Replay } from "./replay.ts";
import { decodeRoutes } from "./route-file.ts";
import { generateRoutes } from "./routes.ts";
import { PoolStore } from "./store.ts";

/** For the scheduler to learn the drives, and for its buffers to be touched. */
const WARM_UP = { ms: 200, barriers: 4 };
const TIMED = { ms: 500, barriers: 4 };

/** Each mirror holds the pool's `contents`. The drives and the backend stay the caller's. */
export async function startRehearsal(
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

  const model = { vocabularySize: pool.architecture.embedding.rows, backend };
  return new Rehearsal(new Replay(engine, model, store, shape, recorded));
}

/** The ordinary engine on synthetic weights, with routes that are replayed in place of the router's. */
class Rehearsal implements AsyncDisposable {
  constructor(private readonly replay: Replay) {}

  /** Times a new conversation up to its first token. */
  prompt(tokens: number, options: RunOptions): Promise<Measurement> {
    return this.#time({ tokens, warmUpTokens: 0 }, this.replay.engine.ledger.passRows, options);
  }

  /** Times the reply of a new conversation. */
  decode(decode: Decode, options: RunOptions): Promise<Measurement> {
    return this.#time(decode, 1 + (decode.drafts ?? 0), options);
  }

  /** How many conversations of this length the memory plan admits at once. */
  roomFor(tokens: number): number {
    return new Batcher(this.replay.engine).roomFor(tokens);
  }

  /** Times separate conversations, with seeds from `seed` up, as concurrent `generate` calls would run them. */
  async share(batch: Batch, { seed, signal, onProgress }: RunOptions): Promise<SharedMeasurement> {
    const { sequences, promptTokens, tokens, inTurn } = batch;
    const { replay } = this;
    const { engine } = replay;
    const { ledger, experts } = engine;
    const length = promptTokens + tokens - 1;
    const conversations = Array.from({ length: sequences }, (_, i) => generateRoutes(replay.shape, length, seed + i));
    const tasks = new Map<Task, Uint16Array>();
    const routesOf = (sequence: Sequence): Uint16Array =>
      tasks.get([...tasks.keys()].find((task) => task.sequence === sequence) as Task) as Uint16Array;
    const passes: SharedMeasurement["passes"][number][] = [];
    let [rowsDone, sequenceBytes] = [0, 0];

    const pass: Engine["pass"] = async (segments, options) => {
      const startMs = performance.now();
      const rows = segments.reduce((sum, { tokens }) => sum + tokens.length, 0);
      const onLayer = (share: number): void =>
        onProgress?.(Math.min(1, (rowsDone + share * rows) / (sequences * length)));
      const logits = await replay.pass(segments, routesOf, { signal: options?.signal, onLayer });
      passes.push({ sequences: segments.length, rows, seconds: (performance.now() - startMs) / 1000 });
      rowsDone += rows;
      sequenceBytes = Math.max(sequenceBytes, ledger.byteLength - ledger.freeBytes);
      return logits;
    };
    const batcher = new Batcher(
      { ledger, experts, pass, readCounts: () => engine.readCounts() },
      { reuseState: false },
    );

    const converse = async (routes: Uint16Array, index: number): Promise<Float32Array> => {
      // A signal of its own, since Node warns of many listeners on one.
      using task = batcher.join({ signal: AbortSignal.any(signal ? [signal] : []) });
      tasks.set(task, routes);
      const text = Array.from({ length }, (_, position) => replay.tokenAt(index + position));
      for (let end = promptTokens; end < length; end++) await task.advance(text.slice(0, end));
      return (await task.advance(text)).logits[0];
    };
    try {
      const measurement = await replay.measure(conversations[0], sequences * tokens, async () => {
        if (!inTurn) return Promise.all(conversations.map(converse));
        const logits = [];
        for (const [index, routes] of conversations.entries()) logits.push(await converse(routes, index));
        return logits;
      });
      return { ...measurement, passes, sequenceBytes };
    } finally {
      for (const task of tasks.keys()) task[Symbol.dispose]();
      await batcher.close();
    }
  }

  /** One conversation, in passes of `passRows`. With `drafts`, all rows of a pass but the first are accepted drafts. */
  async #time(
    { tokens, warmUpTokens, drafts, depth = 0 }: Decode,
    passRows: number,
    { seed, signal, onProgress }: RunOptions,
  ): Promise<Measurement> {
    const { replay } = this;
    const length = warmUpTokens + tokens;
    const routes = replay.routesFor(length, seed);
    using sequence = replay.engine.createSequence();
    if (depth > 0) {
      // These positions take none of the routes.
      sequence.extend(Array(depth).fill(0));
      await replay.fillWithNoise(sequence);
    }

    function advance(rows: number): Promise<Float32Array[]> {
      const [done, draftRows] = [sequence.length - depth, drafts ? rows - 1 : 0];
      const ids = Array.from({ length: rows }, (_, row) => replay.tokenAt(done + row));
      const segment = { sequence, tokens: ids, logitRows: 1 + draftRows, draftRows };
      const onLayer = (share: number): void => onProgress?.((done + share * rows) / length);
      return replay.pass([segment], () => routes, { signal, onLayer }, depth);
    }

    for (let i = 0; i < warmUpTokens; i++) await advance(1);
    return await replay.measure(routes, tokens, async () => {
      for (let left = tokens; ; left -= passRows) {
        const logits = await advance(Math.min(passRows, left));
        if (left <= passRows) return logits.slice(-1);
      }
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.replay.engine[Symbol.asyncDispose]();
  }
}

/** The bytes a second that the drives deliver in one barrier after another, with no compute between them. */
async function measureDrives(store: PoolStore, experts: ExpertsSpec, signal?: AbortSignal): Promise<number> {
  let reads = 0;
  async function readOne(): Promise<void> {
    const layer = experts.layers[Math.floor(reads / experts.count) % experts.layers.length];
    (await store.readExpert(layer, reads++ % experts.count, { signal })).release();
  }
  async function bytesPerSecond(least: { ms: number; barriers: number }): Promise<number> {
    const [startMs, readsBefore] = [performance.now(), reads];
    for (let done = 0; done < least.barriers || performance.now() - startMs < least.ms; done++) {
      await Promise.all(Array.from({ length: experts.perToken }, readOne));
    }
    return (1000 * (reads - readsBefore) * store.expertBytes) / (performance.now() - startMs);
  }
  await bytesPerSecond(WARM_UP);
  return bytesPerSecond(TIMED);
}
