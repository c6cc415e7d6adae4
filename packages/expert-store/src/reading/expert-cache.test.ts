import { describe, expect, test } from "vitest";
import { cacheHits, lruHits, readRoutes } from "../../../../benchmarks/cache/replay.ts";
import { externalData, fixture } from "../../../../tools/test-data.ts";
import { RankedCache } from "./expert-cache.ts";

const K3 = { layers: 92, experts: 896, perToken: 16 };

test.each([
  [460, 0.155],
  [2300, 0.42],
])("%i experts hit at least %f of the synthetic routes", (capacity, share) => {
  expect(cacheHits(readRoutes(fixture("routes/k3-synthetic-512.u16"), K3), capacity)).toBeGreaterThan(share);
});

describe.each([
  ["k3-real-12.u16", K3, [460, 920, 1500, 1840, 2300, 3700, 7360]],
  ["kimi-linear-real-300.u16", { layers: 26, experts: 256, perToken: 8 }, [52, 130, 208, 260, 520, 1040, 2300, 4000]],
])("on the real routes of %s", (file, shape, capacities) => {
  const path = externalData(`k3/traces/${file}`);
  test.skipIf(!path).each(capacities)("%i experts do no worse than LRU", (capacity) => {
    const routes = readRoutes(path, shape);
    expect(cacheHits(routes, capacity)).toBeGreaterThanOrEqual(lruHits(routes, capacity));
  });
});

function setUp(capacity, hooks) {
  const cache = new RankedCache(100, capacity, hooks);
  const live = new Set();
  const pass = (ids, rows = 1) => {
    cache.note(1, ids, rows);
    for (const expert of new Set(ids)) {
      if (cache.get(1, expert)) continue;
      const value = { expert, release: () => expect(live.delete(value)).toBe(true) };
      live.add(value);
      cache.offer(1, expert, value);
    }
  };
  return { cache, pass, held: () => [...live].map(({ expert }) => expert).sort((a, b) => a - b) };
}

test("of one token's experts, it keeps the router's first choices, in whatever order they land", () => {
  const { cache } = setUp(2);
  cache.note(1, [8, 5, 6, 7], 1);
  for (const expert of [7, 6, 5, 8]) cache.offer(1, expert, { release() {} });
  expect([5, 6, 7, 8].filter((expert) => cache.has(1, expert))).toEqual([5, 8]);
});

test("a long prompt does not flush it", () => {
  const { pass, held } = setUp(4);
  for (let token = 0; token < 3; token++) pass([0, 1, 2, 3]);
  pass(
    Array.from({ length: 4 * 5000 }, (_, slot) => 4 + (slot % 96)),
    5000,
  );
  expect(held()).toEqual([0, 1, 2, 3]);
});

test("an empty cache keeps what the end of a prompt used", () => {
  const { pass, held } = setUp(2);
  pass([...Array.from({ length: 400 }, (_, slot) => slot % 90), ...Array(10).fill([98, 99]).flat()], 210);
  expect(held()).toEqual([98, 99]);
});

test("shrinking releases the least worthy, and every expert is released once", () => {
  const { cache, pass, held } = setUp(6);
  for (const ids of [
    [1, 2],
    [3, 4],
    [5, 6],
    [5, 7],
  ])
    pass(ids);
  cache.capacity = 2;
  expect(held()).toEqual([5, 7]);
  cache.capacity = 0;
  pass([8, 9]);
  expect([held(), cache.size]).toEqual([[], 0]);
});

test("it tells of growth, hits and shrinking", () => {
  const told = [];
  const hooks = {
    onGrow: () => told.push("grow"),
    onHit: (_, expert) => told.push(expert),
    onShrink: () => told.push("shrink"),
  };
  const { cache, pass } = setUp(2, hooks);
  for (const ids of [
    [1, 2],
    [2, 3],
  ])
    pass(ids);
  cache.capacity = 1;
  expect(told).toEqual(["grow", "grow", 2, "shrink"]);
});

test("experts of several sizes share a capacity in bytes, which may shrink and grow", () => {
  const held = new Set();
  const cache = new RankedCache(8, 100);
  const offer = (expert, byteLength) => {
    cache.note(0, [expert], 1);
    held.add(expert);
    cache.offer(0, expert, { byteLength, release: () => held.delete(expert) });
    return [...held];
  };
  expect([offer(0, 30), offer(1, 30), offer(2, 40)].at(-1)).toEqual([0, 1, 2]);
  expect(offer(3, 50)).toEqual([2, 3]);
  expect(offer(4, 101)).toEqual([2, 3]);
  cache.capacity = 60;
  expect([...held]).toEqual([3]);
  cache.capacity = 200;
  expect(offer(4, 101)).toEqual([3, 4]);
});

describe("a promotion", () => {
  /** Layer 0 has a copy, and layer 1 has a copy and an expert in a read buffer. All have been used once. */
  function setUpTiers() {
    const grown = [];
    const cache = new RankedCache(100, 3, { onGrow: (room) => grown.push(room), onHit() {}, onShrink() {} });
    const add = (layer, expert, isCopy) => cache.offer(layer, expert, { isCopy, release() {} });
    cache.note(0, [0], 1);
    cache.note(1, [0, 1], 1);
    add(0, 0, true);
    add(1, 0, true);
    add(1, 1, false);
    return { cache, add, grown };
  }

  test("displaces a copy only once that has fallen far behind, and never one of its own layer", () => {
    const { cache } = setUpTiers();
    for (let pass = 0; pass < 3; pass++) cache.note(1, [1], 1);
    expect([cache.promote(1, 1, true), cache.size]).toEqual([false, 3]);
    for (let pass = 0; pass < 2; pass++) cache.note(0, [5], 1);
    expect([cache.promote(1, 1, true), cache.has(0, 0), cache.has(1, 0)]).toEqual([true, false, true]);
  });

  test("gives back a read buffer, so the next expert asks for no new one", () => {
    const { cache, add, grown } = setUpTiers();
    cache.capacity = 5;
    expect(cache.promote(1, 1, false)).toBe(true);
    add(1, 2, false);
    expect(grown).toEqual([0]);
    add(1, 3, false);
    expect(grown).toEqual([0, 0]);
  });
});
