// The configs of GLM-5.3 and GLM-5.3-Flash.
import { z } from "zod";
import {
  biasedRouting,
  count,
  fp8Blocks,
  hyperConnections,
  indexing,
  LIMITS,
  only,
  perLayer,
  positive,
  universal,
  whole,
  width,
  withLayerLists,
} from "./config.ts";
import { kdaConfig } from "./kda.ts";
import { ropeParametersOf } from "./rope.ts";

const common = z.object({
  ...universal,
  quantization_config: fp8Blocks(128).nullish(),

  num_key_value_heads: count.nullish(),
  q_lora_rank: width,
  kv_lora_rank: width,
  qk_nope_head_dim: count,
  v_head_dim: count,
  attention_bias: only(false),
  ...indexing,

  hidden_act: only("silu"),
  mlp_bias: only(false),
  mlp_layer_types: perLayer("dense", "sparse"),
  intermediate_size: width,
  ...biasedRouting,
  scoring_func: only("sigmoid"),
  moe_layer_freq: only(1),
  moe_router_dtype: only("float32"),
});

const full = common.extend({
  layer_types: perLayer("indexed_attention", "deepseek_sparse_attention").nullish(),
  indexer_types: perLayer("full", "shared").refine(([first]) => first === "full", 'expected "full" first'),
  qk_rope_head_dim: count.multipleOf(2),
  rope_parameters: z.object({
    rope_type: z.literal("default", 'expected "default"'),
    rope_theta: positive,
    partial_rotary_factor: only(1),
  }),
  rope_interleave: only(true),
  indexer_rope_interleave: only(true),
  // What the Flash model added.
  swiglu_limit: only(null),
  index_kpool: only(1),
  hc_mult: only(1),
});

const flash = common.extend({
  layer_types: perLayer("linear_attention", "deepseek_sparse_attention", "indexed_attention", "full_attention"),
  linear_attn_config: kdaConfig.extend({ gate_lower_bound: z.number().negative(), use_full_rank_gate: only(false) }),
  indexer_types: perLayer("full"),
  qk_rope_head_dim: whole(0, 0),
  mla_use_nope: only(true),
  index_kpool: count,
  index_kpool_compress: only(true),
  index_kpool_always_select_tail: only(true),
  swiglu_limit: positive,
  mhc: only(true),
  ...hyperConnections,
});

export type GlmCommon = z.infer<typeof common> & { readonly qk_rope_head_dim: number };
export type GlmConfig = z.infer<typeof full>;
export type GlmFlashConfig = z.infer<typeof flash>;

/** Writes out the lists that a config leaves implied, as transformers does. */
function complete(config: Record<string, unknown>): Record<string, unknown> {
  const { first_k_dense_replace: dense = 3, index_topk_freq: every = 1, index_skip_topk_offset: skip = 2 } = config;
  const layers = [...Array(whole(0, LIMITS.layers).catch(0).parse(config.num_hidden_layers)).keys()];
  const pattern = config.index_topk_pattern;
  const isFull = (layer: number): boolean => Math.max(0, layer - Number(skip) + 1) % Math.max(1, Number(every)) === 0;
  return {
    ...config,
    mlp_layer_types: config.mlp_layer_types ?? layers.map((layer) => (layer < Number(dense) ? "dense" : "sparse")),
    indexer_types:
      config.indexer_types ??
      (typeof pattern === "string" ? [...pattern].map((letter) => ({ F: "full", S: "shared" })[letter]) : pattern) ??
      layers.map((layer) => (isFull(layer) ? "full" : "shared")),
    rope_parameters: ropeParametersOf(config),
  };
}

function withKeysForEachHead<T extends z.ZodType<GlmCommon>>(schema: T): T {
  return schema.refine(({ num_attention_heads: heads, num_key_value_heads: keys }) => (keys ?? heads) === heads, {
    path: ["num_key_value_heads"],
    error: "expected num_attention_heads",
  });
}

export const glmConfig = z.preprocess(
  complete,
  withLayerLists(withKeysForEachHead(full), "mlp_layer_types", "indexer_types").refine(
    (config) => config.qk_rope_head_dim <= config.index_head_dim,
    { path: ["index_head_dim"], error: "expected at least qk_rope_head_dim" },
  ),
);

const flashText = withLayerLists(withKeysForEachHead(flash), "mlp_layer_types", "layer_types").refine(
  (config) => config.index_topk % config.index_kpool === 0,
  { path: ["index_topk"], error: "expected a multiple of index_kpool" },
);

export const glmFlashConfig = z
  .object({
    quantization_config: common.shape.quantization_config,
    tie_word_embeddings: only(false),
    text_config: z.looseObject({}).transform(complete).pipe(flashText),
  })
  .transform(({ text_config: text, quantization_config }) => ({
    ...text,
    quantization_config: quantization_config ?? text.quantization_config,
  }));
