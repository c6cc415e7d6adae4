import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { damagedBytes, damagedJson, fuzzing } from "../../../../tools/fuzz.ts";
import { giants } from "../../../../tools/gpu/giants.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { readAdvice } from "../advice.ts";
import { ModelError, RequestError } from "../errors.ts";
import { footprintOf } from "../memory/footprint.ts";
import { readArchitecture } from "../model-info.ts";
import { partsOf } from "../weights/part.ts";
import { architectureOf } from "./index.ts";
import { configOf } from "./kimi-sizes.ts";

const others = ["llama-3", "qwen3", "qwen3-moe", "olmoe", "granite-moe", "kimi-linear", "kimi-linear-saved"];
const folders = ["tiny", ...others.map((name) => `architectures/${name}`), ...giants.map((name) => `giants/${name}`)];
const bytesOf = (folder) => readFileSync(fixture(`${folder}/config.json`));
const parse = (config) => architectureOf(config, "config.json", async () => []);

function changed(folder, changes) {
  const config = JSON.parse(bytesOf(folder));
  Object.assign(config.text_config ?? config, changes);
  return config;
}

/** Undefined for one of our own errors with a remedy. */
async function unlessRefused(parsing) {
  try {
    return await parsing;
  } catch (error) {
    expect(error.name, error.stack).toMatch(/^(Model|Checkpoint)Error$/);
    expect(error.message).toMatch(/\b(Use|Download) /);
    return undefined;
  }
}

test.each(folders)("a damaged config of %s is refused, or gives a model that can be planned", async (folder) => {
  const outcomes = new Set();
  const property = fc.asyncProperty(damagedJson(JSON.parse(bytesOf(folder))), async (config) => {
    const architecture = await unlessRefused(parse(config));
    outcomes.add(architecture !== undefined);
    if (!architecture) return;
    const { imageBytes: _, ...footprint } = await footprintOf(
      architecture,
      partsOf(architecture, false, () => "BF16"),
    );
    expect(
      Object.values(footprint)
        .flat()
        .filter((size) => !(size >= 0 && size < Infinity)),
    ).toEqual([]);
  });
  await fc.assert(property, fuzzing(100));
  expect(outcomes.size).toBe(2);
});

test("damaged bytes of a config are refused or read", async () => {
  const folder = scratchFolder();
  const property = fc.asyncProperty(damagedBytes(bytesOf("tiny")), async (bytes) => {
    writeFileSync(join(folder, "config.json"), bytes);
    await unlessRefused(readArchitecture(folder));
  });
  await fc.assert(property, fuzzing(60));
});

test.each(folders)("no size of %s may be absurd", async (folder) => {
  const experts = /deepseek|glm/.test(folder)
    ? "n_routed_experts"
    : /gpt/.test(folder)
      ? "num_local_experts"
      : "num_experts";
  const keys = ["num_hidden_layers", experts, "vocab_size", "hidden_size", "num_attention_heads"];
  for (const key of keys) {
    const parsing = parse(changed(folder, { [key]: 2 ** 31 }));
    await expect(parsing).rejects.toThrow(
      new RegExp(`${key}: expected a whole number from . to \\d+, found 2147483648`),
    );
  }
});

const deep = JSON.parse(`${"[".repeat(20_000)}${"]".repeat(20_000)}`);

test.each([
  ["too many experts in all", "tiny", { num_hidden_layers: 100, num_experts: 16_000 }, "1048576 experts in all"],
  ["a huge head", "architectures/qwen3", { head_dim: 2 ** 31 }, "head_dim: expected"],
  ["a value nested deeply", "architectures/qwen3", { hidden_act: deep }, "hidden_act: expected"],
  [
    "a size that cannot be a number",
    "architectures/llama-3",
    { hidden_size: { valueOf: 0, toString: 0 } },
    "hidden_size",
  ],
  ["a scaling that is no object", "architectures/llama-3", { rope_scaling: "yarn" }, 'found "yarn"'],
])("%s is refused", async (_, folder, changes, message) => {
  const error = await parse(changed(folder, changes)).catch((error) => error);
  expect(error).toBeInstanceOf(ModelError);
  expect(error.message).toContain(message);
});

const UNIMPLEMENTED = {
  "kimi-k3.1-pro": { index_rope_dim: 32, index_topk_freq: 2, index_k_norm_type: "rmsnorm", dsa_layers: [1, 3, 4] },
  "gpt-oss": {
    ...{ attention_bias: false, quantization_config: null, rope_scaling: null, sliding_window: null },
    ...{ layer_types: ["full_attention"], tie_word_embeddings: true },
  },
  "deepseek-v4.1-flash": {
    ...{ scoring_func: "softmax", num_key_value_heads: 2, n_shared_experts: 2, o_groups: 3, n_group: 2 },
    ...{ compress_ratios: [0, 2, 4, 2, 1, 1, 1, 1], candidate_source_layer_id: 3, engram_layer_ids: [5, 1] },
  },
  "glm-5.3-flash": {
    ...{ qk_rope_head_dim: 16, mhc: false, index_kpool_always_select_tail: false, index_topk: 10, n_group: 2 },
    ...{ indexer_types: ["full", "full", "full", "shared"], scoring_func: "softmax" },
  },
  "glm-5.3": {
    ...{
      rope_interleave: false,
      indexer_rope_interleave: false,
      swiglu_limit: 10,
      topk_method: "greedy",
      num_key_value_heads: 1,
    },
    ...{ rope_parameters: { rope_type: "yarn", factor: 4 }, indexer_types: Array(5).fill("shared") },
  },
};

test.each(giants)("what is not implemented of %s is refused by name", async (name) => {
  for (const [key, value] of Object.entries(UNIMPLEMENTED[name])) {
    const config = changed(`giants/${name}`, {});
    (config.text_config?.dsa_config ?? config.text_config ?? config)[key] = value;
    await expect(parse(config), key).rejects.toThrow(new RegExp(`${key}[.\\w]*: expected`));
  }
});

test("GLM's lists of layers follow from its other keys where they are left out", async () => {
  const { layers } = await parse(changed("giants/glm-5.3", {}));
  for (const index_topk_pattern of [null, "FFSFS"]) {
    const implied = changed("giants/glm-5.3", { indexer_types: null, mlp_layer_types: null, index_topk_pattern });
    expect((await parse(implied)).layers).toEqual(layers);
  }
});

test("a synthetic shape has the same limit of layers", () => {
  expect(() => configOf({ preset: "tiny", layers: 2 ** 31 })).toThrow(RequestError);
});

test("a damaged generation_config.json is refused, or gives advice that can be followed", async () => {
  const folder = scratchFolder();
  const read = (bytes) => {
    writeFileSync(join(folder, "generation_config.json"), bytes);
    return readAdvice(folder, { temperature: 0, topP: 1 });
  };
  const sample = { eos_token_id: [2, 7], do_sample: true, temperature: 0.6, top_p: 0.9 };
  const texts = damagedJson(sample).map((json) => JSON.stringify(json));
  const property = fc.asyncProperty(
    fc.oneof(texts, damagedBytes(Buffer.from(JSON.stringify(sample)))),
    async (bytes) => {
      const { temperature = 0, topP = 0, stopTokens = [] } = (await unlessRefused(read(bytes))) ?? {};
      expect([temperature >= 0, topP >= 0 && topP <= 1, stopTokens.every(Number.isInteger)]).toEqual([
        true,
        true,
        true,
      ]);
    },
  );
  await fc.assert(property, fuzzing(100));
  await expect(read(JSON.stringify({ eos_token_id: Array(257).fill(2) }))).rejects.toThrow(/eos_token_id.*256/);
});
