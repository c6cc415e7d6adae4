// Every architecture but K3, on the checkpoints that tools/reference/tiny_models.py makes.
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { createReferenceBackend } from "@k3-engine/kernels";
import { describe, expect, test } from "vitest";
import { expectedRows, relativeError } from "../../../../tools/golden.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { loadModel } from "../model.ts";
import { bits, feed, testEngine } from "../pass/engine.test-support.ts";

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

describe("refusals", () => {
  function copyOf(name, changes = {}) {
    const folder = scratchFolder();
    cpSync(folderOf(name), folder, { recursive: true });
    const file = join(folder, "config.json");
    writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), ...changes }));
    return folder;
  }

  test.each([
    ["llama-3", { attention_bias: true }, "attention_bias: expected false, found true"],
    ["kimi-linear", { attention_bias: true }, "attention_bias: expected false, found true"],
    ["llama-3", { mlp_bias: true }, "mlp_bias: expected false, found true"],
    ["llama-3", { hidden_act: "gelu" }, 'hidden_act: expected "silu", found "gelu"'],
    ["llama-3", { num_key_value_heads: 3 }, "a divisor of num_attention_heads"],
    ["qwen3", { use_sliding_window: true, sliding_window: 8 }, "use_sliding_window: expected false, found true"],
    ["qwen3", { rope_scaling: { rope_type: "yarn", factor: 4 } }, /linear or llama3 scaling, found .*yarn/],
    ["llama-3", { rope_scaling: { type: "dynamic", factor: 4 } }, /linear or llama3 scaling, found .*dynamic/],
    ["llama-3", { partial_rotary_factor: 0.5 }, "partial_rotary_factor: expected 1, found 0.5"],
    ["olmoe", { clip_qkv: 8 }, "clip_qkv: expected null, found 8"],
    ["olmoe", { num_experts_per_tok: 7 }, "expected 1 to 6 experts a token, found 7"],
    ["qwen3-moe", { quantization_config: { quant_method: "fp8" } }, "use the model's BF16 release"],
    ["kimi-linear", { quantization_config: { quant_method: "awq" } }, "use the model's BF16 release"],
    ["kimi-linear", { num_expert_group: 2 }, "num_expert_group: expected 1, found 2"],
  ])("%s with %j", async (name, changes, problem) => {
    const loading = loadModel(copyOf(name, changes));
    await expect(loading).rejects.toThrow(problem);
    await expect(loading).rejects.toThrow(/config\.json describes[\s\S]*or another model/);
  });

  test.each([
    ["llama-3", "model.layers.1.mlp.up_proj.weight"],
    ["olmoe", "model.layers.1.mlp.experts.4.up_proj.weight"],
    ["granite-moe", "model.layers.1.block_sparse_moe.input_linear.weight"],
  ])("%s with %s in F16", async (name, tensor) => {
    const folder = copyOf(name);
    const file = join(folder, "model.safetensors");
    const bytes = readFileSync(file);
    bytes.write(' "F16"', bytes.indexOf('"BF16"', bytes.indexOf(`"${tensor}"`)));
    writeFileSync(file, bytes);
    const loading = loadModel(folder);
    await expect(loading).rejects.toThrow(tensor);
    await expect(loading).rejects.toThrow(/BF16 or F32.*\bF16\b[\s\S]*(Use|Convert) /);
  });
});
