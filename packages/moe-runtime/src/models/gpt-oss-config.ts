import { z } from "zod";
import {
  count,
  groupedHeads,
  LIMITS,
  only,
  perLayer,
  positive,
  universal,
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
    .check(groupedHeads)
    // Where a config has no scaling, transformers assumes the release's.
    .refine((config) => config.rope_parameters.rope_type === "yarn", {
      path: ["rope_scaling"],
      error: "expected yarn",
    }),
);
