// How a model's makers say to generate: generation_config.json, with config.json behind it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { readConfig } from "@k3-engine/expert-store/internal";
import { z } from "zod";
import { ModelError } from "./errors.ts";
import type { Architecture } from "./models/architecture.ts";
import { type SamplingOptions, samplingOf } from "./sampling.ts";

/** Released models have up to four. Every token of a prompt is compared with each. */
const MAX_STOP_TOKENS = 256;

const token = z.int().nonnegative();
const stopTokens = z
  .union([token, z.array(token).max(MAX_STOP_TOKENS)], `expected a token id, or up to ${MAX_STOP_TOKENS}`)
  .nullish();
const adviceConfig = z.object({
  eos_token_id: stopTokens,
  text_config: z.object({ eos_token_id: stopTokens }).nullish(),
  do_sample: z.boolean().nullish(),
  temperature: z.number().nonnegative().nullish(),
  top_p: z.number().min(0).max(1).nullish(),
  top_k: z.int().min(-1).nullish(),
  min_p: z.number().min(0).max(1).nullish(),
  repetition_penalty: z.number().min(0.01).max(100).nullish(),
  frequency_penalty: z.number().min(-2).max(2).nullish(),
  presence_penalty: z.number().min(-2).max(2).nullish(),
});

export interface Advice extends SamplingOptions {
  readonly temperature: number;
  readonly topP: number;
  readonly stopTokens: readonly number[];
}

/** The stop tokens are undefined where only the tokenizer knows them. */
export async function readAdvice(
  folder: string,
  defaults: Architecture["sampling"],
): Promise<Architecture["sampling"] & Partial<Advice>> {
  const advised = await readKeys(folder, "generation_config.json");
  const source = advised?.eos_token_id == null ? await readKeys(folder, "config.json") : advised;
  const eos = source?.eos_token_id ?? source?.text_config?.eos_token_id;
  const stated = {
    temperature: advised?.do_sample === false ? 0 : advised?.temperature,
    topK: advised?.top_k,
    topP: advised?.top_p,
    minP: advised?.min_p,
    repetitionPenalty: advised?.repetition_penalty,
    frequencyPenalty: advised?.frequency_penalty,
    presencePenalty: advised?.presence_penalty,
  };
  return {
    ...(advised?.do_sample ? { temperature: 1, topP: 1 } : defaults),
    ...samplingOf(stated as SamplingOptions),
    stopTokens: eos == null ? undefined : [eos].flat(),
  };
}

async function readKeys(folder: string, file: string): Promise<z.infer<typeof adviceConfig> | undefined> {
  if (!existsSync(join(folder, file))) return undefined;
  const { data, error } = adviceConfig.safeParse(await readConfig(folder, file));
  if (data) return data;
  const [{ path, message }] = error.issues;
  throw new ModelError(
    `${join(folder, file)} has a wrong ${path.join(".") || "form"} (${message}). Download that file again.`,
  );
}
