// The configs of the RoPE and grouped-query family, brought to one form.
import { z } from "zod";
import {
  count,
  fp8Blocks,
  groupedHeads,
  LIMITS,
  layerCount,
  only,
  positive,
  universal,
  whole,
  width,
} from "./config.ts";
import { ropeConfig, ropeParametersOf } from "./rope.ts";

export const DECODER_TYPES = ["llama", "qwen3", "qwen3_moe", "olmoe", "granitemoe"] as const;

const schema = z
  .object({
    ...universal,
    model_type: z.enum(DECODER_TYPES),

    hidden_act: only("silu"),
    quantization_config: fp8Blocks(128).nullish(),
    tie_word_embeddings: z.boolean().default(false),
    intermediate_size: width,
    mlp_bias: only(false),

    num_key_value_heads: count,
    head_dim: count.multipleOf(2),
    rope_parameters: ropeConfig,
    partial_rotary_factor: only(1),
    attention_bias: only(false),
    use_sliding_window: only(false),
    sliding_window: only(null),
    layer_types: z.array(only("full_attention")).nullish(),
    clip_qkv: only(null),

    num_experts: whole(0, LIMITS.experts),
    num_experts_per_tok: whole(0, LIMITS.experts).default(0),
    moe_intermediate_size: width,
    norm_topk_prob: z.boolean(),
    decoder_sparse_step: layerCount.default(1),
    mlp_only_layers: z.array(z.int()).max(LIMITS.layers).nullish(),

    // Granite's.
    embedding_multiplier: positive.default(1),
    attention_multiplier: positive.optional(),
    residual_multiplier: positive.default(1),
    logits_scaling: positive.default(1),
  })
  .check(groupedHeads);

export type DecoderConfig = z.infer<typeof schema>;

/** transformers gives these keys no effect in any other model. */
const NOT_GRANITE = {
  embedding_multiplier: 1,
  attention_multiplier: undefined,
  residual_multiplier: 1,
  logits_scaling: 1,
};

/** Fills in what a model leaves implied, and what older versions of transformers kept under other names. */
function complete(config: Record<string, unknown>): Record<string, unknown> {
  const [hidden, heads, window, context] = [
    config.hidden_size,
    config.num_attention_heads,
    config.sliding_window,
    config.max_position_embeddings,
  ].map((size) => z.number().catch(0).parse(size));
  const isGranite = config.model_type === "granitemoe";
  const isQwen = config.model_type === "qwen3" || config.model_type === "qwen3_moe";
  const impliedHeadWidth = config.model_type === "qwen3" ? 128 : hidden / heads;
  return {
    ...config,
    ...(isGranite ? { attention_multiplier: config.attention_multiplier ?? 1 } : NOT_GRANITE),
    num_key_value_heads: config.num_key_value_heads ?? config.num_attention_heads,
    head_dim: config.head_dim ?? impliedHeadWidth,
    rope_parameters: ropeParametersOf(config),
    // Qwen's window has a switch of its own.
    sliding_window: isQwen || window >= context ? null : config.sliding_window,
    num_experts: config.num_experts ?? config.num_local_experts ?? 0,
    moe_intermediate_size: config.moe_intermediate_size ?? config.intermediate_size,
    // Granite takes the softmax of the chosen logits alone, which comes to the same.
    norm_topk_prob: isGranite || (config.norm_topk_prob ?? false),
  };
}

export const decoderConfig = z.preprocess(complete, schema);
