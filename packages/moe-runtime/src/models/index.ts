import { quote } from "@k3-engine/expert-store/internal";
import { z } from "zod";
import { ModelError } from "../errors.ts";
import { Matrix, weightsIn } from "../weights/spec.ts";
import type { Architecture } from "./architecture.ts";
import { LIMITS } from "./config.ts";
import { decoder } from "./decoder.ts";
import { DECODER_TYPES, decoderConfig } from "./decoder-config.ts";
import { deepseek } from "./deepseek.ts";
import { deepseekConfig } from "./deepseek-config.ts";
import type { Vocabulary } from "./engram.ts";
import { glm } from "./glm.ts";
import { glmConfig, glmFlashConfig } from "./glm-config.ts";
import { glmFlash } from "./glm-flash.ts";
import { gptOss } from "./gpt-oss.ts";
import { gptOssConfig } from "./gpt-oss-config.ts";
import { kimi } from "./kimi.ts";
import { k3Config, k31Config, kimiLinearConfig } from "./kimi-config.ts";

/** Lists a checkpoint's tensors, for models whose config does not say how their weights are stored. */
type TensorNames = () => Promise<readonly string[]>;

const unquantized = z.looseObject({
  quantization_config: z.null("expected none: use the model's BF16 release").optional(),
});

function schemas(tensorNames: TensorNames, vocabulary: Vocabulary): Map<unknown, z.ZodType<Architecture>> {
  const family = decoderConfig.transform(async (config) => decoder(config, await tensorNames()));
  const kimiLinear = unquantized.pipe(kimiLinearConfig).transform(async (config) => {
    const isRenamed = (await tensorNames()).includes("model.layers.0.block_sparse_moe.up_proj.weight");
    return kimi({ ...config, isK3: false, denseModule: isRenamed ? "block_sparse_moe" : "mlp" });
  });
  return new Map<string, z.ZodType<Architecture>>([
    ["kimi_k3", z.object({ text_config: k3Config }).transform((config) => kimi({ ...config.text_config, isK3: true }))],
    [
      "kimi_k31",
      z.object({ text_config: k31Config }).transform((config) => kimi({ ...config.text_config, isK3: true })),
    ],
    ["kimi_linear", kimiLinear],
    ["gpt_oss", gptOssConfig.transform(gptOss)],
    ["deepseek_v41", deepseekConfig.transform(async (config) => deepseek(config, await tensorNames(), vocabulary))],
    ["glm5_next", glmFlashConfig.transform(async (config) => glmFlash(config, await tensorNames()))],
    ["glm_moe_dsa", glmConfig.transform(async (config) => glm(config, await tensorNames()))],
    ...DECODER_TYPES.map((type) => [type, family] as const),
  ]);
}

/** The architecture that a parsed `config.json` describes. `source` names the config in messages. */
export async function architectureOf(
  config: unknown,
  source: string,
  tensorNames: TensorNames,
  vocabulary: Vocabulary = async () => [],
): Promise<Architecture> {
  const type = (config as { model_type?: unknown } | null)?.model_type;
  const byType = schemas(tensorNames, vocabulary);
  const schema = byType.get(type);
  if (!schema) {
    const found = type === undefined ? "has no model_type" : `has the unknown model_type ${quote(type)}`;
    throw new ModelError(`${source} ${found}. Use a checkpoint of one of these: ${[...byType.keys()].join(", ")}.`);
  }
  const parsed = await schema.safeParseAsync(config);
  const problems = parsed.success
    ? problemsOf(parsed.data)
    : parsed.error.issues.map((issue) => `${issue.path.join(".")}: ${issue.message}`);
  if (parsed.success && problems.length === 0) return parsed.data;
  throw new ModelError(
    `${source} describes a ${type} model that this engine cannot run:\n  ${problems.slice(0, 8).join("\n  ")}\n` +
      "Use the config.json that came with the checkpoint, or another model.",
  );
}

function problemsOf({ layers, output, experts }: Architecture): string[] {
  if (experts.layers.length > 0 && (experts.perToken < 1 || experts.perToken > experts.count)) {
    return [`expected 1 to ${experts.count} experts a token, found ${experts.perToken}`];
  }
  const allExperts = experts.layers.length * experts.count;
  if (allExperts > LIMITS.allExperts)
    return [`expected at most ${LIMITS.allExperts} experts in all, found ${allExperts}`];
  return weightsIn([layers, output]).flatMap((spec) =>
    spec instanceof Matrix && spec.columns % 32
      ? `${spec.name}: expected a multiple of 32 inputs, found ${spec.columns}`
      : [],
  );
}
