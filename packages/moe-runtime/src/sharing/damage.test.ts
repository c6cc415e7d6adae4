// Weights that cannot be used fail only the generations that need them.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { copyOfTiny, fixture } from "../../../../tools/test-data.ts";
import { bits, feed, testEngine, watchReads } from "../engine/engine.test-support.ts";
import { Batcher } from "./batcher.ts";
import { idsOf } from "./replies.test-support.ts";

/** By "layer/expert", the first position of `text` that needs it. */
async function firstUses(engine, text) {
  const first = new Map();
  const onRoutes = (layer, ids) => {
    const perToken = ids.length / text.length;
    for (const [slot, id] of [...ids.entries()].reverse()) first.set(`${layer}/${id}`, Math.floor(slot / perToken));
  };
  await feed(engine, [text], { onRoutes });
  return first;
}

function damage(engine, name) {
  watchReads(engine, async (read, layer, expert) => {
    const lease = await read();
    if (`${layer}/${expert}` !== name) return lease;
    lease.release();
    throw new Error("no good copy");
  });
}

async function ask(batcher, text) {
  using job = batcher.join({ signal: new AbortController().signal });
  return bits((await job.advance(text)).logits)[0];
}

const lastBits = async (engine, text) => bits(await feed(engine, [text])).at(-1);
const models = ["tiny", "architectures/qwen3-moe"];

test.each(models)("%s: the others in the pass keep their bits, and no second pass runs", async (name) => {
  const engine = await testEngine(fixture(name), false);
  const [good, bad] = [idsOf(1, 2), idsOf(2, 9)];
  const [want, ofGood] = [await lastBits(engine, good), await firstUses(engine, good)];
  damage(
    engine,
    [...(await firstUses(engine, bad)).keys()].find((expert) => !ofGood.has(expert)),
  );
  const pass = vi.spyOn(engine, "pass");
  const batcher = new Batcher(engine);
  const [failed, other] = await Promise.allSettled([ask(batcher, bad), ask(batcher, good)]);
  expect([failed.reason?.message, other.value, pass.mock.calls.length]).toEqual(["no good copy", want, 1]);
  // No state of the failed rows was kept.
  await expect(ask(batcher, bad)).rejects.toThrow("no good copy");
  await batcher.close();
  expect(engine.ledger.freeBytes).toBe(engine.ledger.byteLength);
});

test("a scale that is not a number fails only the prompt that needs it", async () => {
  const engine = await testEngine(fixture("tiny"), false);
  const [good, bad] = [idsOf(1, 2), idsOf(2, 9)];
  const [want, ofGood] = [await lastBits(engine, good), await firstUses(engine, good)];
  const name = [...(await firstUses(engine, bad)).keys()].find((expert) => !ofGood.has(expert));
  watchReads(engine, async (read, layer, expert) => {
    const lease = await read();
    if (`${layer}/${expert}` === name) lease.parts[1].fill(255);
    return lease;
  });
  const batcher = new Batcher(engine);
  const [failed, other] = await Promise.allSettled([ask(batcher, bad), ask(batcher, good)]);
  expect([failed.reason?.message, other.value]).toEqual([expect.stringContaining("corrupt"), want]);
});

test.each([1, 7])(
  "a lone row with such a scale in layer %i fails by name, and leaves nothing behind",
  async (layer) => {
    const engine = await testEngine(fixture("tiny"), false);
    const want = await lastBits(engine, [5]);
    let isDamaged = true;
    watchReads(engine, async (read, own) => {
      const lease = await read();
      if (isDamaged && own === layer) lease.parts[1].fill(255);
      return lease;
    });
    const batcher = new Batcher(engine);
    await expect(ask(batcher, [5])).rejects.toThrow(new RegExp(`of layer ${layer} .* is corrupt`));
    isDamaged = false;
    expect(await ask(batcher, [5])).toEqual(want);
  },
);

test("a prompt that starts from another's rows in the same pass fails only if those rows do", async () => {
  const shared = Array(33).fill(5);
  const [leader, follower, other] = [[...shared, ...idsOf(2, 9)], [...shared, 5], idsOf(1, 1)];
  for (const isInShared of [true, false]) {
    const engine = await testEngine(fixture("tiny"), false);
    const [ofLeader, ofOther] = [await firstUses(engine, leader), await firstUses(engine, other)];
    const ofFollower = await firstUses(engine, follower);
    const lastRow = new Set();
    const onRoutes = (layer, ids) => ids.slice(-4).map((id) => lastRow.add(`${layer}/${id}`));
    const want = bits(await feed(engine, [follower], { onRoutes })).at(-1);
    const isFit = (expert) => ofFollower.has(expert) === isInShared && !lastRow.has(expert) && !ofOther.has(expert);
    damage(engine, [...ofLeader.keys()].find(isFit));
    const batcher = new Batcher(engine);
    const results = await Promise.allSettled([leader, follower, other].map((text) => ask(batcher, text)));
    expect(results.map(({ value }) => value)).toEqual([undefined, isInShared ? undefined : want, expect.any(String)]);
  }
});

test.each(models)("%s: a draft that needs it is dropped, and fails nothing", async (name) => {
  const engine = await testEngine(fixture(name), false);
  const text = idsOf(3, 5);
  const want = bits(await feed(engine, [text]));
  const [expert, position] = [...(await firstUses(engine, text))].find(([, position]) => position >= 2);
  damage(engine, expert);
  const batcher = new Batcher(engine);
  {
    using job = batcher.join({ signal: new AbortController().signal });
    await job.advance(text.slice(0, 1));
    const { logits, drafts } = await job.advance(text.slice(0, 2), async () => text.slice(2));
    expect([bits(logits), drafts]).toEqual([want.slice(1, position), text.slice(2, position)]);
  }
  await expect(ask(batcher, [...text, 5])).rejects.toThrow("no good copy");
});

test("a row of the embedding that cannot be read fails only the prompt with that token", async () => {
  const engine = await testEngine(fixture("tiny"), false);
  const want = await lastBits(engine, [5, 6]);
  const { store, architecture } = engine;
  const read = store.readTensor.bind(store);
  store.readTensor = (name, range, options) =>
    name === architecture.embedding.name && range.offset === 7 * range.byteLength
      ? Promise.reject(new Error("no good copy"))
      : read(name, range, options);
  const batcher = new Batcher(engine);
  const [failed, other] = await Promise.allSettled([ask(batcher, [5, 7]), ask(batcher, [5, 6])]);
  expect([failed.reason?.message, other.value]).toEqual(["no good copy", want]);
});

test("a corrupt shard that is replaced serves the next request", async () => {
  const folder = copyOfTiny();
  const path = join(folder, "model-00003-of-000011.safetensors");
  const [good, bad] = [readFileSync(path), readFileSync(path)];
  const dataAt = 8 + Number(bad.readBigUInt64LE());
  for (const [name, { data_offsets }] of Object.entries(JSON.parse(bad.toString("utf8", 8, dataAt)))) {
    if (name.endsWith("w2.weight_scale")) bad[dataAt + data_offsets[0] + 5] = 255;
  }
  writeFileSync(path, bad);
  const batcher = new Batcher(await testEngine(folder, false, undefined, { plan: { cachedExperts: 196 } }));
  await expect(ask(batcher, [5, 6])).rejects.toThrow("corrupt");
  writeFileSync(`${path}.new`, good);
  renameSync(`${path}.new`, path);
  expect(await ask(batcher, [5, 6])).toBe(await lastBits(await testEngine(fixture("tiny"), false), [5, 6]));
});
