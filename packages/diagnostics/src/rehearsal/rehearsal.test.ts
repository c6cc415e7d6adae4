import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { crc32c, NativeDrive } from "@k3-engine/io-scheduler";
import { createReferenceBackend } from "@k3-engine/kernels";
import { startEngine } from "@k3-engine/moe-runtime/internal";
import { expect, onTestFinished, test, vi } from "vitest";
import { relativeError } from "../../../../tools/golden.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { SyntheticPool } from "./pool.ts";
import { startRehearsal } from "./rehearsal.ts";
import { PoolStore } from "./store.ts";

const ROW_BYTES = 2 * 128;
/** Four layers with experts, and two tokens: experts 0 to 3, then 2 to 5. */
const ROUTES = new Uint8Array(Uint16Array.from({ length: 2 * 4 * 4 }, (_, i) => (i % 4) + (i < 16 ? 0 : 2)).buffer);

async function setUp({ shape = { preset: "tiny" }, byteLength = 1e9, change = (_file, _pool) => {} } = {}) {
  const pool = await SyntheticPool.create(shape, byteLength);
  const file = Buffer.concat([...pool.contents()]);
  change(file, pool);
  const path = join(scratchFolder(), "pool");
  writeFileSync(path, file);
  const mirrors = ["a", "b"].map((name) => ({ drive: new NativeDrive({ name, pacedBytesPerSecond: 1e9 }), path }));
  const backend = createCpuBackend({ threads: 1 });
  onTestFinished(async () => {
    for (const { drive } of mirrors) drive.close();
    await backend[Symbol.asyncDispose]();
  });
  const start = (options = {}) => startRehearsal(pool, mirrors, backend, { cache: 0, routes: ROUTES, ...options });
  return { pool, file, mirrors, backend, start };
}

/** Changes a byte of an expert, and its checksum with it. */
function alter(layer, expert, at) {
  return (file, pool) => {
    const spanOf = pool.spanOfExpert.bind(pool);
    const { offset, byteLength } = spanOf(layer, expert);
    file[offset + at] ^= 3;
    const altered = { offset, byteLength, checksum: crc32c(file.subarray(offset, offset + byteLength)) };
    pool.spanOfExpert = (...which) => (spanOf(...which).offset === offset ? altered : spanOf(...which));
  };
}

async function digestOf(options) {
  // The default path rounds activations, which can hide so small a change.
  await using rehearsal = await (await setUp(options)).start({ exact: true });
  return (await rehearsal.decode({ tokens: 2, warmUpTokens: 0 }, { seed: 1 })).digest;
}

test("experts share a small pool, and lie at odd multiples of 8 with their checksums", async () => {
  const { pool, file } = await setUp({ byteLength: 0 });
  const spans = [1, 2, 3, 4].flatMap((layer) => Array.from({ length: 16 }, (_, id) => pool.spanOfExpert(layer, id)));
  expect(file.length).toBe(pool.byteLength);
  expect(new Set(spans.map(({ checksum }) => checksum)).size).toBe(8);
  for (const { offset, byteLength, checksum } of spans) {
    expect(offset % 16).toBe(8);
    expect(crc32c(file.subarray(offset, offset + byteLength))).toBe(checksum);
  }
});

test("the logits depend on every part of the replayed experts, and on no other expert", async () => {
  const plain = await digestOf();
  const { pool } = await setUp();
  const starts = pool.split(new Uint8Array(pool.expertBytes)).map((part) => part.byteOffset);
  expect(starts).toHaveLength(6);
  for (const [i, start] of starts.entries()) {
    expect(await digestOf({ change: alter(1 + (i % 4), i, start) }), `part ${i}`).not.toBe(plain);
  }
  expect(await digestOf({ change: alter(2, 6, 0) })).toBe(plain);
});

test("a wrong byte in the pool is an error", async () => {
  const change = (file, pool) => file[pool.spanOfExpert(3, 5).offset + 100]++;
  await expect(digestOf({ change })).rejects.toThrow(/do not match their checksum/);
});

test("reads, bytes and hits are counted, and a cache changes no bit", async () => {
  const { pool, start } = await setUp();
  await using bare = await start();
  const uncached = await bare.decode({ tokens: 1, warmUpTokens: 1 }, { seed: 1 });
  expect(uncached).toMatchObject({ routes: "recorded", tokens: 1, expertReads: 16, cacheHits: 0 });
  expect(uncached.bytesRead).toBe(16 * pool.expertBytes + ROW_BYTES);
  expect(await bare.prompt(2, { seed: 1 })).toMatchObject({ expertReads: 4 * 6, routes: "recorded" });
  expect(await bare.prompt(3, { seed: 1 })).toMatchObject({ routes: "generated" });

  await using cached = await start({ cache: 1e7 });
  const { digest } = uncached;
  expect(await cached.decode({ tokens: 1, warmUpTokens: 1 }, { seed: 1 })).toMatchObject({
    expertReads: 8,
    cacheHits: 8,
    digest,
  });
});

test("drafts that are all accepted end in the same logits, with fewer reads", async () => {
  const { start } = await setUp();
  await using rehearsal = await start();
  const decode = (drafts) => rehearsal.decode({ tokens: 9, warmUpTokens: 1, drafts }, { seed: 2 });
  const [plain, drafted] = [await decode(0), await decode(3)];
  expect(drafted.digest).toBe(plain.digest);
  expect(drafted.expertReads).toBeLessThan(plain.expertReads);
});

test("a prompt that is wider than a pass takes several, with the same logits", async () => {
  const { start } = await setUp();
  await using wide = await start();
  await using narrow = await start({ expectedTokens: { prompt: 4, total: 16 } });
  const [once, thrice] = [await wide.prompt(10, { seed: 3 }), await narrow.prompt(10, { seed: 3 })];
  expect(thrice.digest).toBe(once.digest);
  expect(thrice.expertReads).toBeGreaterThan(once.expertReads);
});

test("streamed layers are read from the drives in every pass, and give the same logits", async () => {
  const { pool, mirrors, backend } = await setUp();
  async function twoPasses(streamedLayers) {
    const store = new PoolStore(pool, mirrors);
    const reads = vi.spyOn(store.scheduler, "read");
    await using engine = await startEngine({ store }, pool.architecture, backend, { cache: 0 }, { streamedLayers });
    store.endLoading();
    expect(store.bytesRead).toBe(0);
    using sequence = engine.createSequence();
    const logits = [];
    for (const token of [1, 2]) logits.push(await engine.pass([{ sequence, tokens: [token], logitRows: 1 }]));
    const trunkReads = reads.mock.calls.filter(([request]) => !request.tag);
    const layerBytes = engine.footprint.layerBytes;
    return { logits, layerBytes, bytes: trunkReads.reduce((sum, [request]) => sum + request.byteLength, 0) };
  }
  const [resident, streamed] = [await twoPasses([]), await twoPasses([2, 4])];
  expect(streamed.logits).toEqual(resident.logits);
  expect(resident.bytes).toBe(2 * ROW_BYTES);
  expect(streamed.bytes).toBeGreaterThan(2 * (streamed.layerBytes[2] + streamed.layerBytes[4]));
});

test.each([Number.NaN, 0])("a backend whose logits are %d gets no timing", async (value) => {
  const { backend, start } = await setUp();
  await using rehearsal = await start();
  const run = backend.run.bind(backend);
  backend.run = async (ops, options) => {
    await run(ops, options);
    for (const op of ops) if (op.kind === "read" && op.into.length === 640) op.into.fill(value);
  };
  await expect(rehearsal.prompt(2, { seed: 1 })).rejects.toThrow(/Expected finite logits/);
});

test("conversations that share passes read less, and end with the logits that they have in turn", async () => {
  const { start } = await setUp();
  await using rehearsal = await start();
  const batch = { sequences: 5, promptTokens: 3, tokens: 3 };
  const together = await rehearsal.share(batch, { seed: 1 });
  const inTurn = await rehearsal.share({ ...batch, inTurn: true }, { seed: 1 });
  expect(together.passes).toMatchObject([15, 5, 5].map((rows) => ({ sequences: 5, rows })));
  expect(inTurn.passes.map(({ sequences }) => sequences)).toEqual(Array(15).fill(1));
  expect(together).toMatchObject({ tokens: 15, digest: inTurn.digest, sequenceBytes: 5 * inTurn.sequenceBytes });
  expect(together.expertReads).toBeLessThan(0.7 * inTurn.expertReads);
  // More than one conversation needs: each has routes of its own.
  expect(together.expertReads).toBeGreaterThan(1.5 * (inTurn.expertReads / 5));
});

const dsa_config = { dsa_layers: [2], index_num_heads: 3, index_head_dim: 48, index_topk: 5 };

/** Sizes that the oracles do not have. */
const OTHER_SIZES = {
  "kimi-k3.1-pro": { hidden_size: 64, num_attention_heads: 5, dsa_config },
  "gpt-oss": { hidden_size: 224, intermediate_size: 96, num_attention_heads: 6, head_dim: 48, sliding_window: 1 },
  "deepseek-v4.1-flash": {
    ...{ hidden_size: 96, hc_mult: 2, num_attention_heads: 3, o_groups: 3, head_dim: 32, sliding_window: 3 },
    ...{ compress_ratios: [0, 3, 3, 3, 1, 1, 1, 1], index_topk: 2, engram_n_heads: 1, engram_max_ngram_size: 3 },
  },
  "glm-5.3-flash": { hidden_size: 288, hc_mult: 3, index_kpool: 3, index_topk: 6, n_shared_experts: 0 },
  "glm-5.3": {
    hidden_size: 96,
    num_attention_heads: 3,
    num_key_value_heads: 3,
    qk_nope_head_dim: 72,
    moe_intermediate_size: 160,
    index_topk: 4,
  },
};

async function setUpLike(name) {
  const config = JSON.parse(readFileSync(fixture(`giants/${name}/config.json`), "utf8"));
  Object.assign(config.text_config ?? config, OTHER_SIZES[name]);
  return await setUp({ shape: { config, source: name, layers: 3 } });
}

test.each(Object.keys(OTHER_SIZES))(
  "a pool like %s gives the same logits on the CPU and the reference",
  async (name) => {
    const { pool, mirrors, backend } = await setUpLike(name);
    async function logitsOn(backend) {
      const store = new PoolStore(pool, mirrors);
      await using engine = await startEngine({ store }, pool.architecture, backend, { exact: true, cache: 0 });
      store.endLoading();
      using sequence = engine.createSequence();
      await engine.pass([{ sequence, tokens: [5, 300, 17, 17, 211, 0, 42, 9, 100, 3, 77], logitRows: 1 }]);
      return (await engine.pass([{ sequence, tokens: [8], logitRows: 1 }]))[0];
    }
    expect(relativeError(await logitsOn(backend), [...(await logitsOn(createReferenceBackend()))])).toBeLessThan(1e-4);
  },
);

test("decode at a depth attends to the made-up context, and reads no more", async () => {
  await using rehearsal = await (await setUpLike("kimi-k3.1-pro")).start({ routes: undefined });
  const decode = (depth) => rehearsal.decode({ tokens: 2, warmUpTokens: 1, depth }, { seed: 1 });
  const [shallow, deep] = [await decode(0), await decode(700)];
  expect(deep.digest).not.toBe(shallow.digest);
  expect(deep.expertReads).toBe(shallow.expertReads);
});
