import fc from "fast-check";
import { expect, test } from "vitest";
import { MemoryError } from "../errors.ts";
import { kimi } from "../models/kimi.ts";
import { configOf } from "../models/kimi-sizes.ts";
import { partsOf } from "../weights/part.ts";
import { footprintOf } from "./footprint.ts";
import { makePlan } from "./plan.ts";

const architecture = kimi({ ...configOf({ preset: "release" }), isK3: true });
const k3 = await footprintOf(
  architecture,
  partsOf(architecture, false, () => "BF16"),
);
const plan = (budgetBytes, request) =>
  makePlan(k3, {
    budgetBytes,
    budgetSource: "a test",
    processBytes: 4e8,
    promptTokens: 512,
    totalTokens: 1024,
    ...request,
  });

test("K3's footprint is the release's", () => {
  expect(k3.layerBytes.reduce((a, b) => a + b, k3.outputBytes) / 1e9).toBeCloseTo(56.24, 1);
  expect(k3).toMatchObject({ tokenBytes: 55_296, expertBytes: 17_547_264, expertCount: 82_432 });
  expect(k3.sequenceBytes / 1e6).toBeCloseTo(434.1 + 30.5, 0);
});

test("128 GB holds the trunk, a sweep of 8,192 rows and a large cache", () => {
  const { streamedLayers, passRows, bytes } = plan(115e9, { promptTokens: 8192, totalTokens: 9000 });
  expect([streamedLayers, passRows]).toEqual([[], 8192]);
  expect(bytes.cache).toBeGreaterThan(40e9);
});

test("16 GB streams most layers, evenly spread, and caches next to nothing", () => {
  const { streamedLayers, passRows, bytes } = plan(15e9);
  expect(streamedLayers.length).toBeGreaterThan(70);
  expect(streamedLayers.length).toBeLessThan(80);
  expect(Math.max(...streamedLayers.slice(1).map((layer, i) => layer - streamedLayers[i]))).toBe(2);
  expect(streamedLayers).not.toContain(0);
  expect(passRows).toBe(512);
  expect(bytes.cache).toBeLessThan(1.3e9);
});

test("only a streaming trunk keeps its read buffers", () => {
  const expertBuffers = 32 * (k3.expertBytes + 8192);
  expect(plan(115e9).bytes.readBuffers).toBe(expertBuffers);
  expect(plan(15e9).bytes.readBuffers).toBe(expertBuffers + 17 * 2 ** 23);
});

test("a million tokens of context fit where the memory is", () => {
  expect(plan(128e9, { totalTokens: 1_000_000 }).streamedLayers).toEqual([]);
});

test.each([
  [3e9, {}, /needs at least \d\.\d GB.*3\.0 GB \(a test\)/s],
  [16e9, { totalTokens: 400_000 }, /22\.\d GB for 400000 tokens/],
  [16e9, { cacheBytes: 40e9 }, /40\.0 GB for the cache.*smaller cache/s],
])("%i bytes with %j are refused with the numbers", (budget, request, message) => {
  expect(() => plan(budget, request)).toThrow(MemoryError);
  expect(() => plan(budget, request)).toThrow(message);
});

test("no plan passes its budget, and an explicit cache is honoured", () => {
  const gb = (max) => fc.integer({ min: 0, max: max * 1000 }).map((mb) => mb * 1e6);
  const request = fc.record({
    promptTokens: fc.integer({ min: 1, max: 50_000 }),
    cacheBytes: fc.option(gb(20), { nil: undefined }),
  });
  const property = fc.property(gb(200), request, (extra, request) => {
    const budget = 8e9 + (request.cacheBytes ?? 0) + extra;
    const made = plan(budget, { ...request, totalTokens: request.promptTokens });
    expect(made.totalBytes).toBeLessThanOrEqual(budget);
    expect(made.passRows).toBeGreaterThanOrEqual(1);
    if (request.cacheBytes !== undefined) expect(made.bytes.cache).toBe(request.cacheBytes);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("tokens beyond one context get memory where there is some, and are not required", () => {
  const request = { totalTokens: 400_000, contextTokens: 1024 };
  expect(plan(16e9, request).totalBytes).toBeLessThanOrEqual(16e9);
  expect(plan(256e9, request)).toEqual(plan(256e9, { totalTokens: 400_000 }));
});

test("a server's cache may grow by the room of absent clients, unless it is fixed or wired", () => {
  const serving = { promptTokens: 8192, totalTokens: 16_384 };
  const { cachedExperts, spareExperts } = plan(115e9, serving);
  expect(spareExperts).toBeGreaterThan(450);
  expect((cachedExperts + spareExperts) / plan(115e9, { promptTokens: 1, totalTokens: 1 }).cachedExperts).toBeCloseTo(
    1,
    1,
  );
  expect(
    [{ cacheBytes: 1e9 }, { sharesWithGpu: true }].map((more) => plan(115e9, { ...serving, ...more }).spareExperts),
  ).toEqual([undefined, undefined]);
});
