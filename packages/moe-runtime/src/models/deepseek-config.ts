import { z } from "zod";
import {
  biasedRouting,
  context,
  count,
  fp8Blocks,
  hyperConnections,
  indexing,
  LIMITS,
  only,
  positive,
  universal,
  whole,
  width,
  withLayerLists,
} from "./config.ts";

const layerIds = z.array(whole(0, LIMITS.layers)).max(LIMITS.layers);

const text = z.object({
  ...universal,

  ...hyperConnections,

  num_key_value_heads: only(1),
  head_dim: count.multipleOf(32),
  qk_rope_head_dim: count.multipleOf(2),
  q_lora_rank: width,
  o_lora_rank: whole(1, LIMITS.width),
  o_groups: count,
  attention_bias: only(false),
  sliding_window: whole(1, LIMITS.chosen),
  rope_theta: positive,
  compress_rope_theta: z.number().gt(1),
  rope_scaling: z.object({
    rope_type: only("yarn"),
    type: only("yarn"),
    factor: positive,
    original_max_position_embeddings: context,
    beta_fast: positive.optional(),
    beta_slow: positive.optional(),
    truncate: only(true),
    attention_factor: only(1),
    mscale: only(null),
    mscale_all_dim: only(null),
  }),
  rope_parameters: only(null),

  compress_ratios: z.array(whole(0, LIMITS.count)).max(LIMITS.layers),
  kv_source_layer_ids: layerIds,
  index_source_layer_ids: layerIds,
  ...indexing,
  /** -1 for none. */
  candidate_source_layer_id: whole(-1, LIMITS.layers),
  candidate_topk_blocks: whole(0, LIMITS.chosen),
  candidate_block_size: whole(0, LIMITS.count),

  ...biasedRouting,
  n_shared_experts: only(1),
  scoring_func: only("sqrtsoftplus"),
  hidden_act: only("silu"),
  swiglu_limit: z.number().nonnegative(),

  engram_layer_ids: layerIds.max(16),
  engram_num_embeddings: z.array(whole(1, 2 ** 32)),
  engram_max_ngram_size: whole(2, 8),
  engram_n_heads: whole(1, 64),
  engram_head_dim: count.multipleOf(32),
  engram_vocab_size: whole(2, 2 ** 28),
  engram_pad_token_id: whole(0, LIMITS.vocabulary),
  engram_compressed_vocab_size: whole(1, LIMITS.vocabulary),
});

export type DeepseekConfig = z.infer<typeof text>;

/** By key, whether it fits the others, and what is expected of it. */
function rules(config: DeepseekConfig): [key: keyof DeepseekConfig, isMet: boolean, expected: string][] {
  const {
    kv_source_layer_ids: sources,
    index_source_layer_ids: indexers,
    candidate_source_layer_id: candidate,
  } = config;
  const ratios = config.compress_ratios.slice(0, config.num_hidden_layers);
  const engrams = config.engram_layer_ids;
  const sourceOf = (layer: number): number => Math.max(...sources.filter((source) => source <= layer));
  return [
    ["o_groups", config.num_attention_heads % config.o_groups === 0, "a divisor of num_attention_heads"],
    [
      "qk_rope_head_dim",
      config.qk_rope_head_dim <= Math.min(config.head_dim, config.index_head_dim),
      "at most head_dim and index_head_dim",
    ],
    [
      "compress_ratios",
      ratios.every((ratio, layer) => (ratio > 0 ? ratios[sourceOf(layer)] === ratio : !indexers.includes(layer))),
      "the ratio of the latest layer in kv_source_layer_ids, or 0 in a layer without an indexer",
    ],
    ["kv_source_layer_ids", sources.every((layer) => indexers.includes(layer)), "layers of index_source_layer_ids"],
    [
      "candidate_source_layer_id",
      candidate < 0 ||
        (candidate === Math.max(...sources) && config.candidate_topk_blocks * config.candidate_block_size > 0),
      "-1, or the last of kv_source_layer_ids, with candidate_topk_blocks and candidate_block_size above 0",
    ],
    ["engram_layer_ids", engrams.every((layer, i) => !(layer <= engrams[i - 1])), "layers in ascending order"],
    ["engram_num_embeddings", config.engram_num_embeddings.length === engrams.length, "a size for each engram layer"],
    ["engram_pad_token_id", config.engram_pad_token_id < config.vocab_size, "an id of the vocabulary"],
  ];
}

export const deepseekConfig = z
  .object({
    quantization_config: fp8Blocks(32).extend({ scale_fmt: only("ue8m0"), expert_dtype: only("fp4") }),
    tie_word_embeddings: only(false),
    text_config: withLayerLists(text, "compress_ratios").superRefine((config, issues) => {
      for (const [key, isMet, expected] of rules(config)) {
        if (!isMet) issues.addIssue({ code: "custom", path: [key], message: `expected ${expected}` });
      }
    }),
  })
  .transform((config) => config.text_config);
