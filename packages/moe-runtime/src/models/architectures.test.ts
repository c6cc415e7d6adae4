// Every architecture but K3, on the checkpoints that tools/reference/tiny_models.py makes.
import { readdirSync } from "node:fs";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { createReferenceBackend } from "@k3-engine/kernels";
import { describe, expect, test } from "vitest";
import { expectedRows, relativeError } from "../../../../tools/golden.ts";
import { fixture } from "../../../../tools/test-data.ts";
import { bits, feed, testEngine } from "../engine/engine.test-support.ts";
import { loadModel } from "../model.ts";

const expected = (name) => expectedRows(name, "architectures/logits.safetensors");
const folderOf = (name) => fixture(`architectures/${name}`);
const [prompt] = expected("prompt");

/** `reads` is the experts that a token needs: the layers that have experts, times those chosen in each. */
const models = [
  { name: "llama-3", reads: 0 },
  { name: "llama-linear", reads: 0 },
  { name: "qwen3", reads: 0 },
  { name: "qwen3-moe", reads: 2 * 2 },
  { name: "qwen3-moe-fused", reads: 1 * 2, weightBytes: 4 },
  { name: "olmoe", reads: 2 * 2 },
  { name: "granite-moe", reads: 2 * 3 },
  { name: "granite-moe-fused", reads: 2 * 3 },
  { name: "kimi-linear", reads: 2 * 2 },
  { name: "kimi-linear-saved", reads: 2 * 2 },
];

test("every fixture is tested", () => {
  const folders = readdirSync(fixture("architectures")).filter((name) => !name.includes("."));
  expect(folders.sort()).toEqual(models.map(({ name }) => name).sort());
});

describe.each(models)("$name", ({ name, reads, weightBytes = 2 }) => {
  const want = expected(name);

  test.each([
    ["SIMD", createCpuBackend],
    ["reference", createReferenceBackend],
  ])("has transformers' logits on the %s backend", async (_, createBackend) => {
    const got = await feed(await testEngine(folderOf(name), true, createBackend()), [prompt]);
    expect(got).toHaveLength(want.length);
    for (const [i, row] of got.entries()) {
      expect(relativeError(row, want[i])).toBeLessThan(1e-4);
      expect(Math.max(...want[i].map((logit, id) => Math.abs(row[id] - logit)))).toBeLessThan(1e-4);
    }
  });

  test.each([true, false])("gives the same bits whole, in pieces and token by token (exact: %s)", async (exact) => {
    const engine = await testEngine(folderOf(name), exact);
    const whole = bits(await feed(engine, [prompt]));
    const singly = prompt.map((id) => [id]);
    expect(bits(await feed(engine, singly))).toEqual(whole);
    expect(bits(await feed(engine, [prompt.slice(0, 7), prompt.slice(7, 9), prompt.slice(9)]))).toEqual(whole);
  });

  test("keeps apart the positions of sequences that share a pass", async () => {
    const engine = await testEngine(folderOf(name), true);
    const whole = bits(await feed(engine, [prompt]));
    using ahead = engine.createSequence();
    using behind = engine.createSequence();
    await engine.pass([{ sequence: ahead, tokens: prompt.slice(0, 30), logitRows: 1 }]);
    const rows = await engine.pass([
      { sequence: ahead, tokens: prompt.slice(30), logitRows: 10 },
      { sequence: behind, tokens: prompt.slice(0, 5), logitRows: 5 },
    ]);
    expect(bits(rows)).toEqual([...whole.slice(30), ...whole.slice(0, 5)]);
  });

  test("has, on the default path, transformers' logits for a trunk rounded to int8", async () => {
    const got = await feed(await testEngine(folderOf(name), false), [prompt]);
    for (const [i, rounded] of expected(`${name}.int8`).entries()) {
      // What remains is the rounding of inputs to 15 bits.
      expect(relativeError(got[i], rounded)).toBeLessThan(2e-3);
      expect(relativeError(got[i], want[i])).toBeGreaterThan(2e-3);
    }
  });

  test("reads no expert while loading, and only the chosen ones for a token", async () => {
    await using model = await loadModel(folderOf(name));
    expect(model.readStats()).toMatchObject({ expertReads: 0, expertBytesRead: 0 });
    for await (const _ of model.generate([prompt[0]], { maxTokens: 1 }));
    const expertBytes = 3 * 64 * 32 * weightBytes;
    expect(model.readStats()).toMatchObject({ expertReads: reads, expertBytesRead: reads * expertBytes });
  });
});
