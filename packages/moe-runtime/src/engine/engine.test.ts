import { setTimeout } from "node:timers/promises";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { writeSyntheticCheckpoint } from "@k3-engine/diagnostics";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { goldenCases } from "../../../../tools/golden.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { bits, feed, testEngine, watchReads } from "./engine.test-support.ts";

const tiny = fixture("tiny");
const prompt = goldenCases.find(({ name }) => name === "p70").promptIds;
const long = [...goldenCases.find(({ name }) => name === "p200").promptIds, ...prompt];

describe.each([true, false])("with exact %s, the logits have the same bits", (exact) => {
  test("for a prompt fed whole, in pieces or token by token", async () => {
    const engine = await testEngine(tiny, exact);
    const whole = bits(await feed(engine, [long]));
    expect(
      bits(
        await feed(
          engine,
          long.map((id) => [id]),
        ),
      ),
    ).toEqual(whole);
    const cutsOf = fc.uniqueArray(fc.integer({ min: 1, max: long.length - 1 }), { minLength: 1, maxLength: 8 });
    const property = fc.asyncProperty(cutsOf, async (cuts) => {
      const pieces = [0, ...cuts].sort((a, b) => a - b).map((cut, i, all) => long.slice(cut, all[i + 1]));
      expect(bits(await feed(engine, pieces))).toEqual(whole);
    });
    await fc.assert(property, { seed: 1, numRuns: 4 });
  });

  test("for 1, 2 and 3 threads, at widths that are split among them", async () => {
    const folder = scratchFolder();
    await writeSyntheticCheckpoint(folder, {
      preset: "tiny",
      layers: 3,
      hidden: 1024,
      kdaHeads: 8,
      mlaHeads: 8,
      expertInput: 512,
      expertWidth: 768,
    });
    const runs = [];
    for (const threads of [1, 2, 3]) {
      runs.push(bits(await feed(await testEngine(folder, exact, createCpuBackend({ threads })), [prompt, [1], [2]])));
    }
    expect(runs[1]).toEqual(runs[0]);
    expect(runs[2]).toEqual(runs[0]);
  });

  test("in whatever order the experts land", async () => {
    const engine = await testEngine(tiny, exact);
    const pieces = [prompt.slice(0, 20), [7], [8]];
    const undisturbed = bits(await feed(engine, pieces));
    const orders = new Set();
    let landed = [];
    let stride = 0;
    watchReads(engine, async (read, _, expert) => {
      await setTimeout((expert * stride) % 13);
      landed.push(expert);
      return read();
    });
    for (stride of [1, 5, 12]) {
      landed = [];
      expect(bits(await feed(engine, pieces))).toEqual(undisturbed);
      orders.add(landed.join());
    }
    expect(orders.size).toBe(3);
  });

  test("alone and in a pass with other sequences", async () => {
    const engine = await testEngine(tiny, exact);
    const texts = [prompt.slice(0, 31), prompt.slice(31, 34), prompt.slice(40)];
    const sequences = texts.map(() => engine.createSequence());
    await engine.pass(texts.map((text, i) => ({ sequence: sequences[i], tokens: text.slice(0, 2), logitRows: i % 2 })));
    const together = await engine.pass(
      texts.map((text, i) => ({ sequence: sequences[i], tokens: text.slice(2), logitRows: 1 })),
    );
    for (const [i, text] of texts.entries()) expect(bits(together)[i]).toBe(bits(await feed(engine, [text])).at(-1));
  });
});

test("a pass reads each needed expert once, and holds a bounded number", async () => {
  const folder = scratchFolder();
  await writeSyntheticCheckpoint(folder, { preset: "tiny", layers: 3, experts: 200 });
  const engine = await testEngine(folder, false);
  const reads = [];
  let held = 0;
  let mostHeld = 0;
  watchReads(engine, async (read, layer, expert) => {
    reads.push(`${layer}/${expert}`);
    mostHeld = Math.max(mostHeld, ++held);
    const lease = await read();
    const release = () => {
      held--;
      lease.release();
    };
    return { ...lease, release };
  });
  const needed = new Set();
  const onRoutes = (layer, ids) => {
    for (const id of ids) needed.add(`${layer}/${id}`);
  };
  await feed(engine, [Array.from({ length: 512 }, (_, i) => (i * 7) % 640)], { onRoutes });

  expect(needed.size).toBeGreaterThan(300);
  expect(reads.sort()).toEqual([...needed].sort());
  expect(mostHeld).toBeLessThanOrEqual(32);
  expect(held).toBe(0);
});

test("a failed read fails its pass and leaves the engine usable", async () => {
  const engine = await testEngine(tiny, false);
  const before = bits(await feed(engine, [prompt]));
  let reads = 0;
  watchReads(engine, (read) => (++reads === 40 ? Promise.reject(new Error("drive gone")) : read()));
  await expect(feed(engine, [prompt])).rejects.toThrow("drive gone");
  expect(bits(await feed(engine, [prompt]))).toEqual(before);
});
