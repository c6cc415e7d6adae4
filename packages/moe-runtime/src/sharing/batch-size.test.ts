import { RankedCache } from "@k3-engine/expert-store/internal";
import { expect, test } from "vitest";
import { generateRoutes } from "../../../diagnostics/src/rehearsal/routes.ts";
import { BatchSize } from "./batch-size.ts";

const SHAPE = { layers: 3, experts: 896, perToken: 16 };
const EXPERTS = { layers: [0, 1, 2], count: 896, perToken: 16 };
/** A layer's share of 40 GB. */
const HELD = 25;
const conversations = Array.from({ length: 64 }, (_, seed) => generateRoutes(SHAPE, seed < 4 ? 512 : 64, seed + 1));

/** The real cache on generated routes. Time is in reads: `fixed` a pass and layer, and the controller sees it with noise. */
function simulate({
  jobs,
  tokens,
  held = HELD,
  inTurn = false,
  fixed = (_pass, _size) => 0.3,
  routes = conversations,
}) {
  const cache = new RankedCache(SHAPE.experts, held * SHAPE.layers);
  const groups = new BatchSize(EXPERTS);
  let waiting = routes.slice(0, jobs).map((ids) => ({ ids, done: 0 }));
  let [total, state] = [0, 7];
  const noise = () => {
    state = (state * 48271) % 2147483647;
    return 0.8 + (0.4 * state) / 2147483647 + (state % 23 === 0 ? 2 : 0);
  };
  const sizes = [];
  while (waiting.length > 0) {
    const group = waiting.slice(0, inTurn ? 1 : groups.choose(waiting.length, cache.capacity));
    let [expertReads, cacheHits] = [0, 0];
    for (let layer = 0; layer < SHAPE.layers; layer++) {
      const ids = group.flatMap(({ ids, done }) => [...ids.subarray(16 * (3 * done + layer)).subarray(0, 16)]);
      cache.note(layer, ids, group.length);
      const needed = [...new Set(ids)];
      const misses = needed.filter((expert) => !cache.has(layer, expert));
      for (const expert of misses) cache.offer(layer, expert, { release() {} });
      expertReads += misses.length;
      cacheHits += needed.length - misses.length;
    }
    const other = SHAPE.layers * (fixed(sizes.length, group.length) + 0.05 * group.length);
    const readSeconds = expertReads * noise();
    const seconds = readSeconds + other * noise();
    groups.record({ sequences: group.length, tokens: group.length, seconds, readSeconds, expertReads, cacheHits });
    total += expertReads + other;
    sizes.push(group.length);
    for (const job of group) job.done++;
    waiting = waiting.filter(({ done }) => done < tokens);
  }
  return { total, sizes };
}

const speedUp = (options) => simulate({ ...options, inTurn: true }).total / simulate(options).total;

test("without a cache, or with room for every expert, all generate together from the first pass", () => {
  for (const held of [0, 896]) expect(simulate({ jobs: 64, tokens: 2, held }).sizes).toEqual([64, 64]);
  expect(speedUp({ jobs: 64, tokens: 16, held: 0 })).toBeGreaterThan(1.8);
});

test.each([2, 4, 16, 32, 64])("with a 40 GB cache, %d jobs are never 3% slower than in turn", (jobs) => {
  for (const tokens of jobs <= 4 ? [16, 32, 64, 512] : [16, 64]) {
    expect(speedUp({ jobs, tokens }), `${tokens} tokens`).toBeGreaterThan(0.97);
  }
});

test("with that cache 16 take turns, and 64 gain by going together", () => {
  const { sizes } = simulate({ jobs: 16, tokens: 32 });
  expect(sizes.filter((size) => size === 1).length).toBeGreaterThan(0.95 * sizes.length);
  expect(speedUp({ jobs: 64, tokens: 16 })).toBeGreaterThan(1.25);
});

test("a large fixed cost, no hits or nothing but hits send the group wide within a few passes", () => {
  const hopping = conversations.map((ids) => ids.map((id, i) => (id + 53 * Math.floor(i / 48)) % 896));
  const constant = conversations.map((ids) => ids.map((_, i) => i % 16));
  for (const options of [{ fixed: () => 30 }, { routes: hopping }, { routes: constant }]) {
    expect(simulate({ jobs: 16, tokens: 16, ...options }).sizes.slice(8, 16)).toEqual(Array(8).fill(16));
  }
});

test("a slow first pass decides nothing", () => {
  expect(simulate({ jobs: 4, tokens: 16, fixed: (pass) => (pass === 0 ? 100 : 0.3) }).sizes).toEqual(Array(64).fill(1));
});

test("a size that was once slow is tried again, and kept when it has become the best", () => {
  const fixed = (pass, size) => (size > 1 && pass < 50 ? 300 : 30);
  const { sizes } = simulate({
    jobs: 2,
    tokens: 1500,
    fixed,
    routes: [1, 2].map((seed) => generateRoutes(SHAPE, 1500, seed)),
  });
  expect(sizes.slice(20, 50)).toEqual(Array(30).fill(1));
  expect(sizes.slice(1200, 1400).filter((size) => size === 2).length).toBeGreaterThan(180);
});
