import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { goldenCases } from "../../../../tools/golden.ts";
import { fixture } from "../../../../tools/test-data.ts";
import { visionModel } from "../../../../tools/vision.ts";
import { asGpu, bits, feed, testEngine } from "../engine/engine.test-support.ts";
import { openCheckpoint, startEngine } from "../engine/load-engine.ts";
import { MemoryError } from "../errors.ts";
import { gridOf } from "../images/preprocess.ts";
import { readArchitecture } from "../model-info.ts";
import { kimi } from "../models/kimi.ts";
import { configOf } from "../models/kimi-sizes.ts";
import { previewModel } from "../preview.ts";
import { partsOf } from "../weights/part.ts";
import { footprintOf } from "./footprint.ts";
import { planFor } from "./gpu-plan.ts";

const architecture = kimi({ ...configOf({ preset: "release" }), isK3: true });
const k3 = await footprintOf(
  architecture,
  partsOf(architecture, false, () => "BF16"),
);
const plan = (gpuBytes, budgetBytes, request) =>
  planFor(k3, {
    gpuBytes,
    budgetBytes,
    budgetSource: "a test",
    processBytes: 4e8,
    promptTokens: 512,
    totalTokens: 1024,
    ...request,
  });

describe("K3's plan", () => {
  test("on an 80 GB GPU holds the trunk there, and caches on both sides", () => {
    const { card, bytes, cachedExperts } = plan(83e9, 120e9, { cacheBytes: 40e9 });
    expect([card.hostLayers, bytes.trunk]).toEqual([[], 0]);
    expect(card.bytes.cache).toBeGreaterThan(23e9);
    expect(card.bytes.cache + bytes.cache).toBe(40e9);
    expect(cachedExperts).toBe(2278);
  });

  test("on a 24 GB GPU keeps a third of the layers there and the rest in the host's memory", () => {
    const { card, streamedLayers, bytes } = plan(24e9, 60e9);
    expect(streamedLayers).toEqual([]);
    expect(card.hostLayers.length).toBeGreaterThan(55);
    expect(card.hostLayers.length).toBeLessThan(62);
    expect((card.bytes.trunk + bytes.trunk) / 1e9).toBeCloseTo(56.24, 1);
  });

  test("never passes either budget, and gives every layer one home", () => {
    const gb = (min, max) => fc.integer({ min, max }).map((n) => n * 1e9);
    const property = fc.property(gb(6, 150), gb(5, 200), fc.integer({ min: 1, max: 9000 }), (onGpu, onHost, tokens) => {
      const { card, totalBytes, streamedLayers, passRows } = plan(onGpu, onHost, {
        promptTokens: tokens,
        totalTokens: tokens,
      });
      expect(totalBytes).toBeLessThanOrEqual(onHost);
      expect(card.totalBytes).toBeLessThanOrEqual(onGpu);
      expect(card.bytes.pass).toBeGreaterThanOrEqual(passRows * k3.rowBytes);
      const elsewhere = [...card.hostLayers, ...streamedLayers];
      expect(new Set(elsewhere).size).toBe(elsewhere.length);
      const kept = k3.layerBytes.reduce((sum, bytes, layer) => sum + (elsewhere.includes(layer) ? 0 : bytes), 0);
      const slots = streamedLayers.length > 0 ? 2 * Math.max(...k3.layerBytes) : 0;
      expect(card.bytes.trunk).toBe(k3.outputBytes + kept + slots);
    });
    fc.assert(property, { seed: 6, numRuns: 60 });
  });

  test("is refused for a GPU that cannot hold the head, with the way out", () => {
    expect(() => plan(1e9, 120e9)).toThrow(MemoryError);
    expect(() => plan(1e9, 120e9)).toThrow(/1\.0 GB is free there.*`backend: "cpu"`/);
  });

  test("stays inside the working set of a GPU that shares memory", async () => {
    const preview = await previewModel();
    await expect(preview.plan({ backend: { workingSetBytes: 1e6 } })).rejects.toThrow(/80% of what the GPU may use/);
  });
});

describe("on a GPU", () => {
  const tiny = fixture("tiny");
  const prompt = goldenCases[2].promptIds;
  const pieces = [prompt.slice(0, 30), ...prompt.slice(30, 40).map((id) => [id])];
  const expectedTokens = { prompt: 30, total: 40 };
  const load = async (backend, cache) => {
    const [architecture, options] = [await readArchitecture(tiny), { cache, expectedTokens }];
    return startEngine(await openCheckpoint(tiny, architecture, options), architecture, backend, options);
  };

  test("the logits are the same wherever layers and cached experts lie, and everything is given back", async () => {
    const plain = bits(await feed(await testEngine(tiny, false), pieces));
    const seen = new Set();
    for (const [gpuBytes, cache] of [
      [2e6, 0],
      [2e6, undefined],
      [5e6, undefined],
      [5e6, 1.5e6],
      [1e9, 3e5],
    ]) {
      await using backend = asGpu(gpuBytes);
      const engine = await load(backend, cache);
      const { card, cachedExperts } = engine.plan;
      expect(bits(await feed(engine, pieces))).toEqual(plain);
      expect(engine.readStats().cacheHits > 0).toBe(cachedExperts > 0);
      seen.add([card.hostLayers.length > 0, card.cachedExperts > 0, cachedExperts > card.cachedExperts].join());
      await engine[Symbol.asyncDispose]();
      expect(backend.counts).toEqual({ onGpu: 0, wrapped: 0 });
    }
    expect([...seen]).toEqual(["true,false,false", "true,false,true", "false,true,true", "false,true,false"]);
  });

  test("a long sequence takes the GPU's cache and leaves the host's", async () => {
    await using backend = asGpu(5e6);
    await using engine = await load(backend);
    const { plan } = engine;
    using sequence = engine.createSequence();
    // A pass wider than the plan's would itself take from the cache.
    const tokens = Array.from({ length: 16 }, (_, i) => i);
    async function grow() {
      for (let rows = 0; rows < 256; rows += tokens.length) await engine.pass([{ sequence, tokens, logitRows: 1 }]);
    }
    await grow();
    expect(engine.readCounts().cacheCapacity).toBe(plan.cachedExperts);
    await grow();
    expect(engine.readCounts().cacheCapacity).toBeLessThan(plan.cachedExperts);
    await expect(async () => {
      for (;;) await grow();
    }).rejects.toThrow(/free on the GPU/);
    expect(engine.readCounts().cacheCapacity).toBeGreaterThanOrEqual(plan.cachedExperts - plan.card.cachedExperts);
  });
});

test("beside a GPU, the host's cache makes room while the vision tower runs", async () => {
  const engine = await testEngine(visionModel, true, asGpu(1e9));
  const { card } = engine.plan;
  const split = await testEngine(visionModel, true, asGpu(1e9), {
    plan: { cachedExperts: 100, card: { ...card, cachedExperts: 0 } },
  });
  const pixels = { width: 28, height: 28, data: new Uint8Array(28 * 28 * 3) };
  const capacities = [];
  const onProgress = () => capacities.push(split.readCounts().cacheCapacity);
  await split.embedImage(pixels, gridOf(pixels, split.architecture.tower.pixels), { onProgress });
  expect(capacities[0]).toBeLessThan(100);
  expect(split.readCounts().cacheCapacity).toBe(100);
});
