// The building blocks of config schemas.
import { quote } from "@k3-engine/expert-store/internal";
import { z } from "zod";

/** Each is far above any released model's, and is checked before anything of that size is made or looped over. */
export const LIMITS = {
  layers: 1024,
  /** In one layer, and in all layers together. */
  experts: 16_384,
  allExperts: 2 ** 20,
  /** Heads, a head's width, a convolution's taps and shared experts. */
  count: 4096,
  width: 2 ** 20,
  vocabulary: 2 ** 22,
  context: 2 ** 27,
  /** The positions in a window, and those that an indexer chooses. */
  chosen: 2 ** 16,
};

export function whole(least: number, most: number): z.ZodNumber {
  const error = ({ input }: { input?: unknown }): string =>
    `expected a whole number from ${least} to ${most}, found ${quote(input)}`;
  return z
    .number({ error })
    .refine((value) => Number.isInteger(value) && value >= least && value <= most, { error, abort: true });
}

export const count = whole(1, LIMITS.count);
export const width = whole(1, LIMITS.width).multipleOf(32, {
  error: ({ input }) => `expected a multiple of 32, found ${quote(input)}`,
});
export const layerCount = whole(1, LIMITS.layers);

export const context = whole(1, LIMITS.context);
export const positive = z.number().positive();

/** A switch that is supported one way. A checkpoint that sets it otherwise would be computed wrongly. */
export function only<const T extends string | number | boolean | null>(
  value: T,
): z.ZodOptional<z.ZodNullable<z.ZodLiteral<T>>> {
  return z
    .literal(value, { error: ({ input }) => `expected ${JSON.stringify(value)}, found ${quote(input)}` })
    .nullish();
}

/** A `quantization_config` of E4M3 weights in square blocks. Inputs stay float32, so they can have no stored scales. */
export function fp8Blocks(side: number): z.ZodObject {
  return z.object({
    quant_method: z.literal("fp8", { error: ({ input }) => `expected "fp8", found ${quote(input)}` }),
    fmt: only("e4m3"),
    activation_scheme: only("dynamic"),
    weight_block_size: z.custom((size) => JSON.stringify(size) === `[${side},${side}]`, {
      error: ({ input }) => `expected [${side}, ${side}], found ${quote(input)}`,
    }),
  });
}

/** Keys of every text model's config. transformers heeds the last four in any of them. */
export const universal = {
  vocab_size: whole(1, LIMITS.vocabulary),
  hidden_size: width,
  num_hidden_layers: layerCount,
  max_position_embeddings: context,
  rms_norm_eps: positive,
  tie_word_embeddings: only(false),
  num_attention_heads: count,
  is_causal: only(true),
  attention_chunk_size: only(null),
  per_layer_config: only(null),
  transformers_weights: only(null),
};

/** A list that says which of these each layer is. */
export function perLayer<const T extends string>(...types: T[]): z.ZodArray<z.ZodLiteral<T>> {
  const error = ({ input }: { input?: unknown }): string => `expected ${types.join(" or ")}, found ${quote(input)}`;
  return z.array(z.literal(types, { error })).max(LIMITS.layers);
}

/** Requires these lists to have an entry for each layer. Further ones belong to draft layers. */
export function withLayerLists<
  K extends string,
  T extends z.ZodType<{ num_hidden_layers: number } & Record<K, unknown[]>>,
>(schema: T, ...keys: K[]): T {
  return schema.superRefine((config, issues) => {
    for (const key of keys.filter((key) => config[key].length < config.num_hidden_layers)) {
      const message = `expected an entry for each of ${config.num_hidden_layers} layers, found ${config[key].length}`;
      issues.addIssue({ code: "custom", path: [key], message });
    }
  });
}

/** An indexer, under DeepSeek's names. */
export const indexing = { index_n_heads: count, index_head_dim: count, index_topk: whole(1, LIMITS.chosen) };

export const hyperConnections = { hc_mult: whole(1, 16), hc_sinkhorn_iters: whole(1, 1024), hc_eps: positive };

/** Experts that are picked by their score plus a bias, under DeepSeek's names. */
export const biasedRouting = {
  n_routed_experts: whole(1, LIMITS.experts),
  n_shared_experts: whole(0, LIMITS.count),
  num_experts_per_tok: whole(1, LIMITS.experts),
  moe_intermediate_size: width,
  norm_topk_prob: z.boolean().default(true),
  routed_scaling_factor: positive,
  topk_method: only("noaux_tc"),
  n_group: only(1),
  topk_group: only(1),
};

/** In grouped-query attention, each key-value head serves equally many query heads. */
export const groupedHeads = z.refine<Record<"num_attention_heads" | "num_key_value_heads", number>>(
  (config) => config.num_attention_heads % config.num_key_value_heads === 0,
  { path: ["num_key_value_heads"], error: "expected a divisor of num_attention_heads" },
);
