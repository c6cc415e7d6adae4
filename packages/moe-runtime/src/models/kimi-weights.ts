// The tensors of a Kimi checkpoint, under its own names, and the state that each layer keeps. Optional ones are those
// that K3 and Kimi-Linear do not share.
import { Cache, Recurrent } from "../state/state.ts";
import type { ModelWeights } from "../weights/model-weights.ts";
import { Matrix, Vector } from "../weights/spec.ts";
import { FLOATS, PACKED_MXFP4 } from "../weights/storage.ts";
import { separateExperts } from "./experts.ts";
import type { KimiConfig } from "./kimi-config.ts";
import { type MlpSpec, Names } from "./names.ts";

export interface MixSpec {
  readonly norm: Vector;
  readonly proj: Vector;
}

interface ConvolvedSpec {
  readonly proj: Matrix;
  readonly conv1d: Vector;
  readonly history: Recurrent;
}

export interface KdaSpec
  extends Record<"q" | "k" | "v", ConvolvedSpec>,
    Record<"f_a_proj" | "f_b_proj" | "b_proj" | "g_proj" | "o_proj", Matrix>,
    Record<"A_log" | "dt_bias" | "o_norm", Vector> {
  readonly kind: "kda";
  /** With this the output gate has a low rank, and `g_proj` is its second half. */
  readonly g_a_proj?: Matrix;
  readonly state: Recurrent;
}

export interface MlaSpec extends Record<"q_proj" | "kv_a_proj_with_mqa" | "kv_b_proj" | "o_proj", Matrix> {
  readonly kind: "mla";
  /** With this the queries have a low rank, and `q_proj` is their second half. */
  readonly q_a?: { readonly proj: Matrix; readonly layernorm: Vector };
  readonly kv_a_layernorm: Vector;
  readonly g_proj?: Matrix;
  readonly cache: Cache;
}

export interface MoeSpec {
  readonly kind: "moe";
  readonly gate: Matrix;
  readonly e_score_correction_bias: Vector;
  readonly latent?: { readonly down_proj: Matrix; readonly norm: Vector; readonly up_proj: Matrix };
  readonly shared_experts?: MlpSpec;
}

export interface LayerSpec
  extends Partial<Record<"self_attention_res" | "mlp_res", MixSpec>>,
    Record<"input_layernorm" | "post_attention_layernorm", Vector> {
  readonly index: number;
  /** Of the attention residuals: how many are finished, and whether this layer finishes another. */
  readonly blocks: number;
  readonly startsBlock: boolean;
  readonly self_attn: KdaSpec | MlaSpec;
  readonly mlp: MoeSpec | (MlpSpec & { readonly kind: "dense" });
}

export interface OutputSpec {
  readonly output_attn_res?: MixSpec;
  readonly norm: Vector;
  readonly lm_head: Matrix;
}

function mix(names: Names, name: string, { attn_res_block_size, hidden_size }: KimiConfig): MixSpec | undefined {
  if (!attn_res_block_size) return undefined;
  return { norm: names.vector(`${name}_norm`, hidden_size), proj: names.vector(`${name}_proj`, 1, hidden_size) };
}

function kda(names: Names, config: KimiConfig): KdaSpec {
  const { num_heads: heads, head_dim: headDim, short_conv_kernel_size: taps } = config.linear_attn_config;
  const hidden = config.hidden_size;
  const width = heads * headDim;
  const convolved = (name: string): ConvolvedSpec => ({
    proj: names.matrix(`${name}_proj`, width, hidden),
    conv1d: names.vector(`${name}_conv1d`, width, 1, taps),
    history: new Recurrent(taps - 1, width),
  });
  return {
    kind: "kda",
    q: convolved("q"),
    k: convolved("k"),
    v: convolved("v"),
    f_a_proj: names.matrix("f_a_proj", headDim, hidden),
    f_b_proj: names.matrix("f_b_proj", width, headDim),
    b_proj: names.matrix("b_proj", heads, hidden),
    // One value per head. The release pads it with zeros to 128, which looks like one per channel.
    A_log: new Vector(names.of("A_log"), [heads], true),
    dt_bias: new Vector(names.of("dt_bias"), [width]),
    o_norm: names.vector("o_norm", headDim),
    g_a_proj: config.isK3 ? undefined : names.matrix("g_a_proj", headDim, hidden),
    g_proj: config.isK3 ? names.matrix("g_proj", width, hidden) : names.matrix("g_b_proj", width, headDim),
    o_proj: names.matrix("o_proj", hidden, width),
    state: new Recurrent(width, headDim),
  };
}

function mla(names: Names, config: KimiConfig): MlaSpec {
  const { hidden_size: hidden, num_attention_heads: heads, q_lora_rank: qRank, kv_lora_rank: kvRank } = config;
  const { qk_nope_head_dim: nope, qk_rope_head_dim: rope, v_head_dim: value } = config;
  return {
    kind: "mla",
    q_a: qRank
      ? { proj: names.matrix("q_a_proj", qRank, hidden), layernorm: names.vector("q_a_layernorm", qRank) }
      : undefined,
    q_proj: names.matrix(qRank ? "q_b_proj" : "q_proj", heads * (nope + rope), qRank ?? hidden),
    kv_a_proj_with_mqa: names.matrix("kv_a_proj_with_mqa", kvRank + rope, hidden),
    kv_a_layernorm: names.vector("kv_a_layernorm", kvRank),
    kv_b_proj: names.matrix("kv_b_proj", heads * (nope + value), kvRank),
    g_proj: config.isK3 ? names.matrix("g_proj", heads * value, hidden) : undefined,
    o_proj: names.matrix("o_proj", hidden, heads * value),
    cache: new Cache(kvRank + rope),
  };
}

function moe(names: Names, config: KimiConfig): MoeSpec {
  const { hidden_size: hidden, routed_expert_hidden_size: latent, num_experts: experts } = config;
  const sharedWidth = config.num_shared_experts * config.moe_intermediate_size;
  return {
    kind: "moe",
    gate: new Matrix(names.of("gate.weight"), experts, hidden, true),
    e_score_correction_bias: new Vector(names.of("gate.e_score_correction_bias"), [experts]),
    latent: latent
      ? {
          down_proj: names.matrix("routed_expert_down_proj", latent, hidden),
          norm: names.vector("routed_expert_norm", latent),
          up_proj: names.matrix("routed_expert_up_proj", hidden, latent),
        }
      : undefined,
    shared_experts: sharedWidth > 0 ? names.in("shared_experts").mlp(hidden, sharedWidth) : undefined,
  };
}

function layer(names: Names, index: number, config: KimiConfig): LayerSpec {
  const { hidden_size: hidden, attn_res_block_size: blockLayers } = config;
  const attention = config.linear_attn_config.full_attn_layers.includes(index + 1) ? mla : kda;
  return {
    index,
    blocks: blockLayers ? Math.ceil(index / blockLayers) : 0,
    startsBlock: blockLayers ? index % blockLayers === 0 : false,
    self_attention_res: mix(names, "self_attention_res", config),
    input_layernorm: names.vector("input_layernorm", hidden),
    self_attn: attention(names.in("self_attn"), config),
    mlp_res: mix(names, "mlp_res", config),
    post_attention_layernorm: names.vector("post_attention_layernorm", hidden),
    mlp:
      index < config.first_k_dense_replace
        ? { kind: "dense", ...names.in(config.denseModule ?? "mlp").mlp(hidden, config.intermediate_size) }
        : moe(names.in("block_sparse_moe"), config),
  };
}

export function kimiWeights(config: KimiConfig): ModelWeights<LayerSpec, OutputSpec> {
  const { hidden_size: hidden, vocab_size: vocabulary, num_experts: count } = config;
  const root = new Names(config.isK3 ? "language_model" : "");
  const layerNames = (index: number): Names => root.in(`model.layers.${index}`);
  const indices = [...Array(config.num_hidden_layers).keys()];
  const arrangement = separateExperts(
    (index) => layerNames(index).in("block_sparse_moe.experts"),
    // In the order of K3's shards, which deltafin's files keep.
    { gate: "w1", down: "w2", up: "w3" },
    { count, width: config.routed_expert_hidden_size ?? hidden, innerWidth: config.moe_intermediate_size },
    config.isK3 ? PACKED_MXFP4 : FLOATS,
  );
  return {
    embedding: root.matrix("model.embed_tokens", vocabulary, hidden),
    layers: indices.map((index) => layer(layerNames(index), index, config)),
    output: {
      output_attn_res: mix(root, "model.output_attn_res", config),
      norm: root.vector("model.norm", hidden),
      lm_head: root.matrix("lm_head", vocabulary, hidden),
    },
    experts: {
      layers: indices.slice(config.first_k_dense_replace),
      count,
      perToken: config.num_experts_per_token,
      activation: { gateCap: config.activation_situ_beta ?? 0, upCap: config.activation_situ_linear_beta ?? 0 },
      ...arrangement,
    },
  };
}
