// Whatever the memory plan decides, the logits are the same.
import { readdirSync, readFileSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { goldenCases } from "../../../../tools/golden.ts";
import { copyOfTiny, fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { loadModel, MemoryError } from "../index.ts";
import { bits, feed, testEngine } from "./engine.test-support.ts";
import { LookAhead } from "./look-ahead.ts";

const tiny = fixture("tiny");
const prompt = goldenCases[2].promptIds;
const pieces = [prompt.slice(0, 30), ...prompt.slice(30, 50).map((id) => [id])];

async function run(folder, options, exact = false) {
  const warnings = [];
  const onWarning = (text) => text.includes("int8") && warnings.push(text);
  const engine = await testEngine(folder, exact, undefined, { ...options, onWarning });
  const rows = bits(await feed(engine, pieces));
  const { expertBytesRead, drives, cacheHits, lookAhead } = engine.readStats();
  return {
    rows,
    warnings,
    cacheHits,
    lookAhead,
    trunkBytes: drives.reduce((sum, drive) => sum + drive.bytesRead, -expertBytesRead),
  };
}

test.each([true, false])("any cache, buffers and streamed layers (exact: %s)", async (exact) => {
  const plain = await run(tiny, {}, exact);
  const plans = fc.record({
    cachedExperts: fc.constantFrom(0, 1, 5, 30, 196),
    bufferedExperts: fc.constantFrom(2, 3, 32),
    streamedLayers: fc.subarray([0, 1, 2, 3, 4, 5, 6, 7]),
  });
  const property = fc.asyncProperty(plans, async (plan) => {
    const { rows, cacheHits, trunkBytes } = await run(tiny, { plan }, exact);
    expect(rows).toEqual(plain.rows);
    if (plan.cachedExperts !== 1) expect(cacheHits > 0).toBe(plan.cachedExperts > 0);
    expect(trunkBytes).toBeGreaterThan(plan.streamedLayers.length * pieces.length * 200_000);
  });
  await fc.assert(property, { seed: 2, numRuns: 6 });
});

test("no guesses, or every guess read, right or wrong", async () => {
  onTestFinished(() => void vi.restoreAllMocks());
  const wants = vi.spyOn(LookAhead.prototype, "wantsGuess").mockReturnValue(false);
  const without = await run(tiny, {});
  wants.mockReturnValue(true);
  vi.spyOn(LookAhead.prototype, "choose").mockImplementation((_, ids) => [...new Set(ids)]);
  const eager = await run(tiny, {});

  expect(eager.rows).toEqual(without.rows);
  expect(without.lookAhead.guessed).toBe(0);
  expect(eager.lookAhead.right).toBeGreaterThan(100);
  expect(eager.lookAhead.guessed).toBeGreaterThan(eager.lookAhead.right);
});

test("an abort while layers stream leaves the engine usable", async () => {
  const engine = await testEngine(tiny, false, undefined, { plan: { streamedLayers: [1, 2, 3, 5, 7] } });
  const before = bits(await feed(engine, [prompt]));
  const controller = new AbortController();
  const onLayer = (share) => share === 2 / 8 && controller.abort(new Error("enough"));
  await expect(feed(engine, [prompt], { signal: controller.signal, onLayer })).rejects.toThrow("enough");
  expect(bits(await feed(engine, [prompt]))).toEqual(before);
});

test("a prompt in sweeps of any width", async () => {
  const results = [];
  for (const width of [70, 16, 1]) {
    await using model = await loadModel(tiny, { cache: 0, expectedTokens: { prompt: width, total: 80 } });
    expect(model.plan.passRows).toBe(width);
    for await (const { logits } of model.generate(prompt, { maxTokens: 1 }).steps()) results.push(...bits([logits]));
  }
  expect(results).toEqual(Array(3).fill(results[0]));
});

test("a sequence that outgrows the plan takes the cache, and then is refused with the numbers", async () => {
  const bytes = { process: 0, trunk: 0, sequences: 450_000, pass: 0, readBuffers: 0, cache: 400_000 };
  const engine = await testEngine(tiny, false, undefined, {
    plan: { budgetBytes: 850_000, totalBytes: 850_000, bytes, cachedExperts: 22 },
  });
  using sequence = engine.createSequence();
  const grow = () => engine.pass([{ sequence, tokens: Array.from({ length: 256 }, (_, i) => i), logitRows: 1 }]);
  await grow();
  expect(engine.readCounts().cacheSize).toBe(22);
  await grow();
  expect(engine.readCounts().cacheSize).toBe(9);
  await expect(grow()).rejects.toThrow(MemoryError);
  await expect(grow()).rejects.toThrow(/768 tokens of context need/);
});

test("the cache has what sequences and a pass leave unused, and gives it back before they need it", async () => {
  const bytes = { process: 0, trunk: 0, sequences: 450_000, pass: 0, readBuffers: 0, cache: 0 };
  const plan = { budgetBytes: 450_000, totalBytes: 450_000, bytes, passRows: 256, spareExperts: 1000 };
  const engine = await testEngine(tiny, false, undefined, { plan });
  const { rowBytes, logitBytes, expertBytes } = engine.footprint;
  using sequence = engine.createSequence();
  /** The experts that fit beside the sequence and a pass of this shape. */
  const fitting = (rows, logitRows) =>
    Math.floor(
      (450_000 - sequence.bytes + (256 - rows) * rowBytes + (4 - logitRows) * logitBytes) / (expertBytes + 8192),
    );
  async function capacityIn(rows, logitRows) {
    const capacities = new Set();
    const onLayer = () => capacities.add(engine.readCounts().cacheCapacity);
    await engine.pass([{ sequence, tokens: Array.from({ length: rows }, (_, i) => i), logitRows }], { onLayer });
    expect([...capacities]).toEqual([fitting(rows, logitRows)]);
    expect(engine.readCounts().cacheSize).toBeLessThanOrEqual(fitting(rows, logitRows));
    return engine.readCounts().cacheSize;
  }
  const [narrow, wide] = [await capacityIn(8, 1), await capacityIn(240, 20)];
  expect(narrow).toBeGreaterThan(2 * wide);
  await capacityIn(1, 1);
  await engine.makeRoom(256);
  expect(engine.readCounts().cacheSize).toBe(0);
});

describe("a saved int8 trunk", () => {
  const fileOf = (folder, suffix) =>
    join(
      folder,
      readdirSync(folder).find((file) => file.endsWith(suffix)),
    );

  test("is read in place of the released one, also for streamed layers", async () => {
    const trunkCopy = scratchFolder();
    const plan = { streamedLayers: [2, 5, 6] };
    const plain = await run(tiny, {});
    const [saving, saved] = [await run(tiny, { trunkCopy, plan }), await run(tiny, { trunkCopy })];
    expect([saving.rows, saved.rows]).toEqual([plain.rows, plain.rows]);
    expect([...saving.warnings, ...saved.warnings]).toEqual([]);
    expect(saved.trunkBytes / plain.trunkBytes).toBeLessThan(0.75);
  });

  test.each([
    [
      "has a flipped byte",
      (path) =>
        writeFileSync(
          path,
          readFileSync(path).map((byte, i) => (i === 9999 ? ~byte : byte)),
        ),
      ".int8",
      1,
    ],
    ["is cut", (path) => truncateSync(path, 5000), ".int8", 1],
    ["has a broken manifest", (path) => writeFileSync(path, "{"), ".int8.json", 0],
  ])("that %s is made again", async (_, damage, suffix, warnings) => {
    const trunkCopy = scratchFolder();
    const first = await run(tiny, { trunkCopy });
    const path = fileOf(trunkCopy, `layer-3${suffix}`);
    const good = readFileSync(path);
    damage(path);
    const second = await run(tiny, { trunkCopy });
    expect(second.rows).toEqual(first.rows);
    expect(second.warnings).toHaveLength(warnings);
    expect(readFileSync(path).equals(good)).toBe(true);
  });

  test("is not used for a shard that has changed since", async () => {
    const [folder, trunkCopy] = [copyOfTiny(), scratchFolder()];
    const before = await run(folder, { trunkCopy });
    const shard = join(folder, "model-00002-of-000011.safetensors");
    writeFileSync(shard, readFileSync(shard).fill(0, 100_000, 100_064));
    utimesSync(shard, 1, 1);
    const after = await run(folder, { trunkCopy });
    expect(after.rows).not.toEqual(before.rows);
    expect(after.rows).toEqual((await run(folder, {})).rows);
  });

  test("in a folder that cannot be made costs only a warning", async () => {
    const { rows, warnings } = await run(tiny, { trunkCopy: join(tiny, "config.json", "below") });
    expect(rows).toEqual((await run(tiny, {})).rows);
    expect(warnings).toEqual([expect.stringMatching(/quantised at each start/)]);
  });
});
