// The tensors of a Kimi checkpoint, under its own names, and the state that each layer keeps. Optional ones are those
// that K3 and Kimi-Linear do not share.
import type { ModelWeights } from "../weights/model-weights.ts";
import { Matrix, Vector } from "../weights/spec.ts";
import { FLOATS, PACKED_MXFP4 } from "../weights/storage.ts";
import { separateExperts } from "./experts.ts";
import { type KdaSpec, kdaWeights } from "./kda.ts";
import type { KimiConfig } from "./kimi-config.ts";
import { indexerWeights, type MlaSpec, mlaWeights } from "./mla.ts";
import { Names } from "./names.ts";

export type MoeSpec = ReturnType<typeof moe>;
export type LayerSpec = ReturnType<typeof layer>;
export type OutputSpec = {
  readonly output_attn_res: ReturnType<typeof mix>;
  readonly norm: Vector;
  readonly lm_head: Matrix;
};

function mix(names: Names, name: string, { attn_res_block_size, hidden_size }: KimiConfig) {
  if (!attn_res_block_size) return undefined;
  return { norm: names.vector(`${name}_norm`, hidden_size), proj: names.vector(`${name}_proj`, 1, hidden_size) };
}

function attention(names: Names, index: number, config: KimiConfig): KdaSpec | MlaSpec {
  const { isK3, dsa_config: dsa, rms_norm_eps: eps } = config;
  if (!config.linear_attn_config.full_attn_layers.includes(index + 1)) return kdaWeights(names, config, isK3);
  const mla = mlaWeights(names, config, { isGated: isK3 });
  if (!dsa?.dsa_layers.includes(index + 1)) return mla;
  const shape = { heads: dsa.index_num_heads, width: dsa.index_head_dim, topk: dsa.index_topk, eps };
  return { ...mla, indexer: indexerWeights(names.in("indexer"), config, shape) };
}

function moe(names: Names, config: KimiConfig) {
  const { hidden_size: hidden, routed_expert_hidden_size: latent, num_experts: experts } = config;
  const sharedWidth = config.num_shared_experts * config.moe_intermediate_size;
  return {
    kind: "moe" as const,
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

function layer(names: Names, index: number, config: KimiConfig) {
  const { hidden_size: hidden, attn_res_block_size: blockLayers } = config;
  return {
    index,
    // Of the attention residuals: how many are finished, and whether this layer finishes another.
    blocks: blockLayers ? Math.ceil(index / blockLayers) : 0,
    startsBlock: blockLayers ? index % blockLayers === 0 : false,
    self_attention_res: mix(names, "self_attention_res", config),
    input_layernorm: names.vector("input_layernorm", hidden),
    self_attn: attention(names.in("self_attn"), index, config),
    mlp_res: mix(names, "mlp_res", config),
    post_attention_layernorm: names.vector("post_attention_layernorm", hidden),
    mlp:
      index < config.first_k_dense_replace
        ? { kind: "dense" as const, ...names.in(config.denseModule ?? "mlp").mlp(hidden, config.intermediate_size) }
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
