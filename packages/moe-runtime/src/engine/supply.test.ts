import { describe, expect, test } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { bits, testEngine, watchReads } from "./engine.test-support.ts";

const tiny = fixture("tiny");
const EXPERTS = 28;

/** Runs passes of these lengths on one sequence. `expertAt` chooses the experts. */
async function run(engine, lengths, expertAt, options) {
  using sequence = engine.createSequence();
  const rows = [];
  for (const [pass, length] of lengths.entries()) {
    const tokens = Array.from({ length }, (_, i) => (7 * i + pass) % 256);
    const onRoutes = (layer, ids) => ids.set(ids.map((_, slot) => expertAt(slot, pass, layer)));
    rows.push(...(await engine.pass([{ sequence, tokens, logitRows: 1 }], { onRoutes, ...options })));
  }
  return bits(rows);
}

/** Counts the experts that hold a read buffer or have been promised one. */
function countBuffers(engine) {
  const buffers = { now: 0, most: 0 };
  const take = () => {
    buffers.most = Math.max(buffers.most, ++buffers.now);
  };
  const giveBack = (release) => () => {
    buffers.now--;
    release();
  };
  const { store } = engine;
  const [read, prefetch] = [store.readExpert.bind(store), store.prefetchExpert.bind(store)];
  store.readExpert = (...args) => {
    take();
    return read(...args);
  };
  store.prefetchExpert = (...args) => {
    take();
    const { demand, cancel } = prefetch(...args);
    return { demand, cancel: giveBack(cancel) };
  };
  watchReads(engine, async (read) => {
    const lease = await read().catch((error) => {
      buffers.now--;
      throw error;
    });
    return { ...lease, release: giveBack(lease.release) };
  });
  return buffers;
}

describe("a long prompt", () => {
  const all = (slot) => (slot % 1024) % EXPERTS;

  test("that needs every expert reads each next layer ahead, in buffers that the cache lends", async () => {
    const plain = await run(await testEngine(tiny, false), [256, 256, 1], all);
    const engine = await testEngine(tiny, false, undefined, { plan: { bufferedExperts: 2, cachedExperts: 12 } });
    const buffers = countBuffers(engine);
    await run(engine, [1, 1], all);
    const before = engine.readStats().lookAhead.right;

    const tokens = [0, 1].flatMap((pass) => Array.from({ length: 256 }, (_, i) => (7 * i + pass) % 256));
    using sequence = engine.createSequence();
    const onRoutes = (_, ids) => ids.set(ids.map((_, slot) => all(slot)));
    expect(bits(await engine.pass([{ sequence, tokens, logitRows: 1 }], { onRoutes }))).toEqual([plain[1]]);
    expect(engine.readStats().lookAhead.right - before).toBeGreaterThanOrEqual(6 * 14);
    expect(buffers.most).toBe(14);
    expect(engine.readCounts().cacheCapacity).toBe(12);
  });

  test("that is aborted gives back what it has read ahead", async () => {
    const engine = await testEngine(tiny, false, undefined, { plan: { bufferedExperts: 8 } });
    const buffers = countBuffers(engine);
    const controller = new AbortController();
    const expertAt = (slot, _, layer) => {
      if (layer === 2) controller.abort(new Error("enough"));
      return all(slot);
    };
    await expect(run(engine, [512], expertAt, { signal: controller.signal })).rejects.toThrow("enough");
    expect(engine.readStats().lookAhead.guessed).toBeGreaterThanOrEqual(8);
    expect(buffers.now).toBe(0);
  });
});

test("a prompt that needs more experts than the cache holds has filled it by its end, and no sooner", async () => {
  const engine = await testEngine(tiny, false, undefined, { plan: { cachedExperts: 49 } });
  const sizes = [];
  const expertAt = (slot) => {
    if (slot === 0) sizes.push(engine.readCounts().cacheSize);
    return slot;
  };
  await run(engine, [7, 1], expertAt);
  expect(sizes.slice(0, 8)).toEqual([0, 7, 14, 21, 28, 35, 42, 49]);
});
