import { RequestError } from "../errors.ts";
import { LIMITS } from "./config.ts";
import type { K3Config } from "./kimi-config.ts";

/** The sizes of Kimi K3 as released. */
export const RELEASE_SIZES = {
  layers: 93,
  hidden: 7168,
  vocabulary: 163_840,
  context: 1_048_576,
  blockLayers: 12,
  kdaHeads: 96,
  kdaHeadWidth: 128,
  mlaEvery: 4,
  mlaHeads: 96,
  queryRank: 1536,
  latentRank: 512,
  nopeWidth: 128,
  ropeWidth: 64,
  valueWidth: 128,
  denseLayers: 1,
  denseWidth: 33_792,
  experts: 896,
  expertsPerToken: 16,
  sharedExperts: 2,
  expertInput: 3584,
  expertWidth: 3072,
};

const presets = {
  release: RELEASE_SIZES,
  tiny: {
    layers: 5,
    hidden: 128,
    vocabulary: 640,
    context: 1_048_576,
    blockLayers: 3,
    kdaHeads: 2,
    kdaHeadWidth: 32,
    mlaEvery: 4,
    mlaHeads: 2,
    queryRank: 64,
    latentRank: 64,
    nopeWidth: 32,
    ropeWidth: 32,
    valueWidth: 32,
    denseLayers: 1,
    denseWidth: 128,
    experts: 16,
    expertsPerToken: 4,
    sharedExperts: 2,
    expertInput: 64,
    expertWidth: 64,
  },
};

export type Sizes = typeof RELEASE_SIZES;

export interface Shape extends Partial<Sizes> {
  /** Supplies the sizes that are not given. */
  readonly preset: "release" | "tiny";
}

export function configOf({ preset, ...overrides }: Shape): K3Config {
  const sizes: Sizes = { ...presets[preset], ...overrides };
  if (sizes.vocabulary < 512 || sizes.vocabulary > 800_000) {
    throw new RequestError(`Expected a vocabulary of 512 to 800000 tokens, got ${sizes.vocabulary}.`);
  }
  if (sizes.layers > LIMITS.layers)
    throw new RequestError(`Expected at most ${LIMITS.layers} layers, got ${sizes.layers}.`);
  const fromOne = Array.from({ length: sizes.layers }, (_, index) => index + 1);
  // As in the release, the last layer is MLA whatever its number.
  const isMla = (layer: number): boolean => layer % sizes.mlaEvery === 0 || layer === sizes.layers;
  const layerKinds = { full_attn_layers: fromOne.filter(isMla), kda_layers: fromOne.filter((layer) => !isMla(layer)) };
  return {
    vocab_size: sizes.vocabulary,
    hidden_size: sizes.hidden,
    num_hidden_layers: sizes.layers,
    max_position_embeddings: sizes.context,
    rms_norm_eps: 1e-5,
    attn_res_block_size: sizes.blockLayers,
    hidden_act: "situ",
    activation_situ_beta: 4,
    activation_situ_linear_beta: 25,
    linear_attn_config: {
      ...layerKinds,
      num_heads: sizes.kdaHeads,
      head_dim: sizes.kdaHeadWidth,
      short_conv_kernel_size: 4,
      gate_lower_bound: -5,
      use_full_rank_gate: true,
    },
    num_attention_heads: sizes.mlaHeads,
    q_lora_rank: sizes.queryRank,
    kv_lora_rank: sizes.latentRank,
    qk_nope_head_dim: sizes.nopeWidth,
    qk_rope_head_dim: sizes.ropeWidth,
    v_head_dim: sizes.valueWidth,
    mla_use_nope: true,
    mla_use_output_gate: true,
    first_k_dense_replace: sizes.denseLayers,
    intermediate_size: sizes.denseWidth,
    num_experts: sizes.experts,
    num_experts_per_token: sizes.expertsPerToken,
    num_shared_experts: sizes.sharedExperts,
    routed_expert_hidden_size: sizes.expertInput,
    moe_intermediate_size: sizes.expertWidth,
    routed_scaling_factor: 1,
    moe_renormalize: true,
    moe_router_activation_func: "sigmoid",
    latent_moe_use_norm: true,
  };
}
