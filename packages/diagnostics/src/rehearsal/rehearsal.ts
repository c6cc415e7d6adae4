import type { Backend } from "@k3-engine/kernels";
import { Batcher, startEngine } from "@k3-engine/moe-runtime/internal";
import { measureDrives } from "./baseline.ts";
import type { Mirror, Rehearsal, RehearsalOptions, RehearsalPool } from "./contract.ts";
import { type PoolShape, SyntheticPool } from "./pool.ts";
import { Replay } from "./replay.ts";
import { decodeRoutes } from "./route-file.ts";
import { PoolStore } from "./store.ts";
import { timeCrowd, timeDecode, timePrompt } from "./timings.ts";

/** The file is about `byteLength` long, but has room for at least two layers' reads and at most the whole model. */
export async function createRehearsalPool(shape: PoolShape, byteLength: number): Promise<RehearsalPool> {
  const pool = await SyntheticPool.create(shape, byteLength);
  const { layers, experts } = pool.architecture;
  return {
    byteLength: pool.byteLength,
    layers: layers.length,
    expertBytes: pool.expertBytes,
    tokenExperts: experts.layers.length * experts.perToken,
    contents: () => pool.contents(),
    start: (mirrors, backend, options) => startRehearsal(pool, mirrors, backend, options),
  };
}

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

  const replay = new Replay(
    engine,
    { vocabularySize: pool.architecture.embedding.rows, backend },
    store,
    shape,
    recorded,
  );
  return {
    prompt: (tokens, run) => timePrompt(replay, tokens, run),
    decode: (decode, run) => timeDecode(replay, decode, run),
    share: (crowd, run) => timeCrowd(replay, crowd, run),
    roomFor: (tokens) => new Batcher(engine).roomFor(tokens),
    [Symbol.asyncDispose]: () => engine[Symbol.asyncDispose](),
  };
}
