import { z } from "zod";
import {
  context,
  count,
  LIMITS,
  layerCount,
  only,
  perLayer,
  positive,
  universal,
  vocabulary,
  whole,
  width,
  withLayerLists,
} from "./config.ts";
import { ropeConfig, ropeParametersOf } from "./rope.ts";

const schema = z.object({
  ...universal,
  quantization_config: z.object(
    { quant_method: z.literal("mxfp4", 'expected "mxfp4"') },
    "expected MXFP4 experts, as OpenAI released them",
  ),
  vocab_size: vocabulary,
  hidden_size: width,
  num_hidden_layers: layerCount,
  max_position_embeddings: context,
  rms_norm_eps: positive,
  tie_word_embeddings: only(false),

  num_attention_heads: count,
  num_key_value_heads: count,
  head_dim: count.multipleOf(2),
  attention_bias: only(true),
  rope_parameters: ropeConfig,
  partial_rotary_factor: only(1),
  layer_types: perLayer("sliding_attention", "full_attention"),
  sliding_window: whole(1, LIMITS.chosen),

  num_local_experts: whole(1, LIMITS.experts),
  num_experts_per_tok: whole(1, LIMITS.experts),
  intermediate_size: width,
  hidden_act: only("silu"),
  swiglu_alpha: positive.default(1.702),
  swiglu_limit: positive.default(7),
});

export type GptOssConfig = z.infer<typeof schema>;

export const gptOssConfig = z.preprocess(
  (config: Record<string, unknown>) => ({
    ...config,
    rope_parameters: ropeParametersOf({ rope_theta: 150_000, ...config }),
  }),
  withLayerLists(schema, "layer_types")
    .refine((config) => config.num_attention_heads % config.num_key_value_heads === 0, {
      path: ["num_key_value_heads"],
      error: "expected a divisor of num_attention_heads",
    })
    // Where a config has no scaling, transformers assumes the release's.
    .refine((config) => config.rope_parameters.rope_type === "yarn", {
      path: ["rope_scaling"],
      error: "expected yarn",
    }),
);
