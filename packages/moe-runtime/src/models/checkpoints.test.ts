// Whatever in a checkpoint would change the result is honoured as transformers honours it, or refused by name.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { relativeError } from "../../../../tools/golden.ts";
import { editTensors } from "../../../../tools/safetensors.ts";
import { copyOfTiny, fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { bits, feed, testEngine } from "../engine/engine.test-support.ts";
import { loadModel } from "../model.ts";
import { inspectModel } from "../model-info.ts";

const EMBEDDING = "model.embed_tokens.weight";

/** A change to `undefined` removes the key. */
function copyOf(name, changes = {}, edit = undefined) {
  const folder = name === "tiny" ? copyOfTiny() : scratchFolder();
  if (name !== "tiny") cpSync(fixture(`architectures/${name}`), folder, { recursive: true });
  const file = join(folder, "config.json");
  const config = JSON.parse(readFileSync(file, "utf8"));
  Object.assign(config.text_config ?? config, changes);
  writeFileSync(file, JSON.stringify(config));
  if (edit) editTensors(join(folder, "model.safetensors"), edit);
  return folder;
}

const logits = async (folder, exact = true) => bits(await feed(await testEngine(folder, exact), [[5, 6, 7, 8]]));

describe("tied embeddings", () => {
  test.each([true, false])("give way to a head that is stored (exact: %s)", async (exact) => {
    const tied = copyOf("llama-3", { tie_word_embeddings: true });
    expect(await logits(tied, exact)).toEqual(await logits(copyOf("llama-3"), exact));
  });

  test("may be stored under the head's name alone", async () => {
    const renamed = copyOf("qwen3", {}, (tensors) =>
      tensors.set("lm_head.weight", tensors.get(EMBEDDING)).delete(EMBEDDING),
    );
    expect(await logits(renamed)).toEqual(await logits(copyOf("qwen3")));
  });
});

const llama3 = JSON.parse(readFileSync(fixture("architectures/llama-3/config.json"), "utf8")).rope_scaling;

test.each([
  ["llama-3", "Granite's multipliers", { embedding_multiplier: 2, residual_multiplier: 2, logits_scaling: 2 }],
  ["llama-3", "an empty rope_scaling beside rope_parameters", { rope_scaling: {}, rope_parameters: llama3 }],
  [
    "llama-3",
    "the original context outside its scaling",
    { rope_scaling: { ...llama3, original_max_position_embeddings: 7 }, original_max_position_embeddings: 48 },
  ],
  ["llama-3", "a window as long as the context", { sliding_window: 256 }],
  ["qwen3", "a window that is switched off", { use_sliding_window: false, sliding_window: 2 }],
  [
    "kimi-linear-saved",
    "transformers' name for moe_renormalize",
    { moe_renormalize: undefined, norm_topk_prob: false },
  ],
])("%s with %s has the same logits", async (name, _, changes) => {
  expect(await logits(copyOf(name, changes))).toEqual(await logits(copyOf(name)));
});

test("YaRN lengthens the context, and its magnitude scales both queries and keys", async () => {
  const yarn = { rope_type: "yarn", factor: 4, original_max_position_embeddings: 256 };
  const lastRow = async (changes) =>
    (await feed(await testEngine(copyOf("granite-moe", changes), true), [[5, 6, 7, 8]]))[3];
  using info = await inspectModel(copyOf("granite-moe", { rope_scaling: yarn }));
  expect(info.contextLimit).toBe(4 * 256);
  const got = await lastRow({ rope_scaling: yarn });
  const unscaled = { rope_scaling: { ...yarn, attention_factor: 1 } };
  const rescaled = { ...unscaled, attention_multiplier: 0.15 * (1 + 0.1 * Math.log(4)) ** 2 };
  expect(relativeError(got, [...(await lastRow(rescaled))])).toBeLessThan(1e-6);
  expect(relativeError(got, [...(await lastRow(unscaled))])).toBeGreaterThan(1e-3);
});

test.each([
  ["olmoe", true],
  ["granite-moe", false],
])("%s in F16 has the logits of the same values in F32 (exact: %s)", async (name, exact) => {
  // Cut to a multiple of 2^-24, a BF16 weight is an F16.
  const convert = (dtype, encode) => (tensors) => {
    for (const [name, { shape, bytes }] of tensors) {
      const floats = new Float32Array(
        Uint32Array.from(new Uint16Array(new Uint8Array(bytes).buffer), (x) => x << 16).buffer,
      );
      const values = encode(floats.map((x) => Math.trunc(x * 2 ** 24) / 2 ** 24));
      tensors.set(name, { dtype, shape, bytes: new Uint8Array(values.buffer) });
    }
  };
  const half = (x) => {
    const exponent = Math.max(-14, Math.floor(Math.log2(Math.abs(x))));
    return (x < 0 ? 0x8000 : 0) + 1024 * (exponent + 14 + Math.abs(x) / 2 ** exponent);
  };
  const [halves, floats] = [convert("F16", (xs) => Uint16Array.from(xs, half)), convert("F32", (xs) => xs)];
  expect(await logits(copyOf(name, {}, halves), exact)).toEqual(await logits(copyOf(name, {}, floats), exact));
});

const withTensor = (name) => (tensors) => tensors.set(name, { dtype: "F32", shape: [4], bytes: new Uint8Array(16) });

test.each([
  "model.layers.0.self_attn.rotary_emb.inv_freq",
  "model.layers.2.mlp.up_proj.weight",
  "v_head.summary.weight",
])("%s takes no part in the result, and is passed over", async (tensor) => {
  expect(await logits(copyOf("llama-3", {}, withTensor(tensor)))).toEqual(await logits(copyOf("llama-3")));
});

describe("refusals", () => {
  test.each([
    ["llama-3", "model.layers.1.self_attn.q_proj.bias"],
    ["llama-3", "model.layers.0.self_attn.k_norm.weight"],
    ["llama-3", "model.norm.bias"],
    ["qwen3", "lm_head.bias"],
    ["olmoe", "model.layers.1.mlp.experts.4.up_proj.weight_scale"],
    ["granite-moe", "model.layers.1.shared_mlp.input_linear.weight"],
  ])("%s with the tensor %s", async (name, tensor) => {
    await expect(loadModel(copyOf(name, {}, withTensor(tensor)))).rejects.toThrow(`has the tensor ${tensor}, which`);
  });

  test.each([
    ["llama-3", { attention_bias: true }, "attention_bias: expected false, found true"],
    ["kimi-linear", { attention_bias: true }, "attention_bias: expected false, found true"],
    ["llama-3", { mlp_bias: true }, "mlp_bias: expected false, found true"],
    ["llama-3", { hidden_act: "gelu" }, 'hidden_act: expected "silu", found "gelu"'],
    ["llama-3", { num_key_value_heads: 3 }, "a divisor of num_attention_heads"],
    ["qwen3", { use_sliding_window: true, sliding_window: 8 }, "use_sliding_window: expected false, found true"],
    ["qwen3", { rope_scaling: { rope_type: "longrope", factor: 4 } }, /yarn scaling, found .*longrope/],
    ["llama-3", { rope_scaling: { type: "dynamic", factor: 4 } }, /llama3 or yarn scaling, found .*dynamic/],
    ["llama-3", { partial_rotary_factor: 0.5 }, "partial_rotary_factor: expected 1, found 0.5"],
    ["olmoe", { clip_qkv: 8 }, "clip_qkv: expected null, found 8"],
    ["olmoe", { num_experts_per_tok: 7 }, "expected 1 to 6 experts a token, found 7"],
    ["qwen3-moe", { quantization_config: { quant_method: "awq" } }, 'quant_method: expected "fp8", found "awq"'],
    ["qwen3-moe", { quantization_config: { quant_method: "fp8" } }, "weight_block_size: expected [128, 128]"],
    ["kimi-linear", { quantization_config: { quant_method: "awq" } }, "use the model's BF16 release"],
    ["kimi-linear", { num_expert_group: 2 }, "num_expert_group: expected 1, found 2"],
    ["kimi-linear", { num_expert_group: undefined, n_group: 2 }, "num_expert_group: expected 1, found 2"],
    ["kimi-linear", { mla_use_output_gate: true }, "mla_use_output_gate: expected false, found true"],
    ["kimi-linear", { attn_res_block_size: 2 }, "attn_res_block_size: expected null, found 2"],
    ["olmoe", { sliding_window: 8 }, "sliding_window: expected null, found 8"],
    ["qwen3", { layer_types: ["full_attention", "sliding_attention"] }, /layer_types.1: .*found "sliding_attention"/],
    ["qwen3", { rope_parameters: { full_attention: { rope_theta: 5 } } }, /rope_parameters.*found .*full_attention/],
    ["llama-3", { is_causal: false }, "is_causal: expected true, found false"],
    ["llama-3", { attention_chunk_size: 8 }, "attention_chunk_size: expected null"],
    ["llama-3", { per_layer_config: { 1: { rms_norm_eps: 1 } } }, "per_layer_config: expected null"],
    ["llama-3", { transformers_weights: "other.safetensors" }, "transformers_weights: expected null"],
    ["tiny", { dsa_config: { index_topk: 8 } }, "dsa_config: expected null"],
    ["tiny", { quantization_config: { format: "nvfp4-pack-quantized" } }, /format: .*found "nvfp4-pack-quantized"/],
    ["tiny", { quantization_config: { config_groups: { g: { input_activations: {} } } } }, "input_activations"],
    ["tiny", { quantization_config: { transform_config: { config_groups: {} } } }, "transform_config"],
  ])("%s with %j", async (name, changes, problem) => {
    const loading = loadModel(copyOf(name, changes));
    await expect(loading).rejects.toThrow(problem);
    await expect(loading).rejects.toThrow(/config\.json describes[\s\S]*or another model/);
  });

  test.each([
    ["llama-3", "model.layers.1.mlp.up_proj.weight"],
    ["olmoe", "model.layers.1.mlp.experts.4.up_proj.weight"],
    ["granite-moe", "model.layers.1.block_sparse_moe.input_linear.weight"],
  ])("%s with %s in I16", async (name, tensor) => {
    const folder = copyOf(name);
    const file = join(folder, "model.safetensors");
    const bytes = readFileSync(file);
    bytes.write(' "I16"', bytes.indexOf('"BF16"', bytes.indexOf(`"${tensor}"`)));
    writeFileSync(file, bytes);
    const loading = loadModel(folder);
    await expect(loading).rejects.toThrow(tensor);
    await expect(loading).rejects.toThrow(/BF16 or F16 or F32.*\bI16\b[\s\S]*(Use|Convert) /);
  });
});
