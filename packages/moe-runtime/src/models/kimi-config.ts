import { z } from "zod";
import { count, LIMITS, layerCount, only, positive, universal, whole, width } from "./config.ts";
import { kdaConfig } from "./kda.ts";

/** Counted from 1, unlike the tensor names. */
const layerList = z.array(layerCount).max(LIMITS.layers);
const linearAttention = kdaConfig.extend({ full_attn_layers: layerList });

/** The keys that both Kimi models have. */
const common = z.object({
  ...universal,
  dsa_config: only(null),

  linear_attn_config: linearAttention,

  kv_lora_rank: width,
  qk_nope_head_dim: count,
  qk_rope_head_dim: count,
  v_head_dim: count,
  mla_use_nope: only(true),
  attention_bias: only(false),

  first_k_dense_replace: whole(0, LIMITS.layers),
  intermediate_size: width,
  num_experts: whole(1, LIMITS.experts),
  num_experts_per_token: whole(1, LIMITS.experts),
  num_shared_experts: whole(0, LIMITS.count),
  moe_intermediate_size: width,
  routed_scaling_factor: positive,
  moe_renormalize: z.boolean().default(true),
  moe_router_activation_func: only("sigmoid"),
  moe_layer_freq: only(1),
  num_expert_group: only(1),
});

/** The tensors say which weights are packed, but not whether inputs are to be rounded or rotated. */
const packing = z.object({
  format: only("mxfp4-pack-quantized"),
  config_groups: z
    .record(z.string(), z.object({ input_activations: only(null), output_activations: only(null) }))
    .nullish(),
  kv_cache_scheme: only(null),
  transform_config: z.strictObject({}).nullish(),
});

/** K3's `text_config`. */
export const k3Config = common.extend({
  quantization_config: packing.nullish(),
  attn_res_block_size: layerCount,
  hidden_act: only("situ"),
  activation_situ_beta: positive,
  activation_situ_linear_beta: positive,
  linear_attn_config: linearAttention.extend({
    gate_lower_bound: z.number().negative(),
    use_full_rank_gate: only(true),
  }),
  q_lora_rank: width,
  mla_use_output_gate: only(true),
  routed_expert_hidden_size: width,
  latent_moe_use_norm: only(true),
});

/** Moonshot ships no code that would say what another key does. */
const sparseAttention = z.strictObject({
  dsa_layers: layerList,
  index_num_heads: count,
  index_head_dim: count,
  index_topk: whole(1, LIMITS.chosen),
  index_k_norm_type: only("layernorm"),
  index_rope_dim: only(0),
  index_topk_freq: only(1),
  index_topk_pattern: only(null),
  /** Without effect while each layer has its own indexer. */
  index_skip_topk_offset: z.int().nullish(),
});

/** K3.1's `text_config`. */
export const k31Config = k3Config
  .extend({ dsa_config: sparseAttention })
  .refine(
    ({ dsa_config: dsa, linear_attn_config: { full_attn_layers: mla } }) =>
      dsa.dsa_layers.every((layer) => mla.includes(layer)),
    {
      path: ["dsa_config", "dsa_layers"],
      error: "expected only layers of full_attn_layers, counted from 1",
    },
  );

export type K3Config = z.infer<typeof k3Config>;

/** Kimi-Linear lacks what K3 added, and each of these keys switches one such addition on. */
export interface KimiConfig extends Omit<z.infer<typeof common>, "dsa_config"> {
  readonly dsa_config?: z.infer<typeof sparseAttention> | null;
  /** K3 nests its text model in a multimodal one, packs its experts in MXFP4 and has full-rank output gates. */
  readonly isK3: boolean;
  /** transformers saves a dense layer's weights under the name of the sparse ones. */
  readonly denseModule?: "mlp" | "block_sparse_moe";
  readonly attn_res_block_size?: number | null;
  readonly activation_situ_beta?: number;
  readonly activation_situ_linear_beta?: number;
  readonly linear_attn_config: z.infer<typeof linearAttention> & { readonly gate_lower_bound?: number | null };
  readonly q_lora_rank?: number | null;
  readonly routed_expert_hidden_size?: number | null;
}

/** transformers describes Kimi-Linear's layers with other keys than Moonshot does. */
const savedByTransformers = z.looseObject({ layer_types: z.array(z.string()), mlp_layer_types: z.array(z.string()) });

function asReleased(config: Record<string, unknown>): Record<string, unknown> {
  const saved = savedByTransformers.safeParse(config).data;
  const released = {
    max_position_embeddings: config.model_max_length,
    moe_renormalize: config.norm_topk_prob,
    num_expert_group: config.n_group,
    ...config,
  };
  if (!saved) return released;
  return {
    first_k_dense_replace: saved.mlp_layer_types.lastIndexOf("dense") + 1,
    linear_attn_config: {
      full_attn_layers: saved.layer_types.flatMap((type, index) => (type === "full_attention" ? [index + 1] : [])),
      num_heads: saved.linear_num_heads,
      head_dim: saved.linear_head_dim,
      short_conv_kernel_size: saved.linear_conv_kernel_dim,
    },
    ...released,
  };
}

export const kimiLinearConfig = z.preprocess(
  asReleased,
  common.extend({
    hidden_act: only("silu"),
    q_lora_rank: width.nullish(),
    // K3's additions, which Moonshot's code would switch on and transformers would pass over.
    linear_attn_config: linearAttention.extend({ gate_lower_bound: only(null), use_full_rank_gate: only(false) }),
    attn_res_block_size: only(null),
    mla_use_output_gate: only(false),
    routed_expert_hidden_size: only(null),
  }),
);
