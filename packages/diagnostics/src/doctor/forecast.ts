// What this machine would make of a batch, for its dry run.

import type { MemoryPlan } from "@k3-engine/moe-runtime";
import { MOST_SEQUENCES } from "@k3-engine/moe-runtime/internal";
import { type DiagnoseOptions, diagnose } from "./diagnosis.ts";
import { PROMPT_TOKENS } from "./estimate.ts";

export interface WorkloadForecast {
  /** One of `plan` and `refusal` is there. */
  readonly plan?: MemoryPlan;
  readonly refusal?: string;
  /** How many sequences of `meanTokens` would run at once. */
  readonly concurrency: number;
  /** Absent if the weights are not here, since no drive is then measured. */
  readonly pace?: Readonly<Record<"loadSeconds" | "tokenSeconds" | "promptTokens" | "promptSeconds", number>>;
}

/** For the tokenizer, the threads and the checks of a checkpoint. */
const START_SECONDS = 1;

/** Times the kernels and the model's drives for a moment. It loads no weights and writes nothing. */
export async function forecast(
  folder: string,
  { meanTokens, ...options }: DiagnoseOptions & { readonly meanTokens: number },
): Promise<WorkloadForecast> {
  const { model, memory, estimate } = await diagnose(folder, { ...options, readOnly: true });
  const { plan, refusal } = memory;
  if (!plan) return { refusal, concurrency: 1 };
  const { budgetBytes, totalBytes, bytes } = plan.card ?? plan;
  const roomBytes = budgetBytes - totalBytes + bytes.sequences + bytes.cache;
  const fitting = Math.floor(roomBytes / (model.sequenceBytes + meanTokens * model.tokenBytes));
  const pace = estimate && {
    loadSeconds: START_SECONDS + estimate.loadSeconds,
    tokenSeconds: 1 / estimate.tokensPerSecond,
    promptTokens: PROMPT_TOKENS,
    promptSeconds: estimate.firstTokenSeconds,
  };
  return { plan, concurrency: Math.max(1, Math.min(MOST_SEQUENCES, fitting)), pace };
}
