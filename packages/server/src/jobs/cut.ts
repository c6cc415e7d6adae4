// Answers that a token limit ended.
import { z } from "zod";

const bodySchema = z.object({
  choices: z.array(z.object({ index: z.int(), finish_reason: z.string(), cut_by: z.string().optional() })),
  usage: z.object({ completion_tokens: z.int() }),
});

/** A response or a message has one choice. */
const singleSchema = z.object({ cut_by: z.string(), usage: z.object({ output_tokens: z.int() }) });

export interface Cut {
  /** The indexes of the choices that were cut. */
  readonly choices: readonly number[];
  /** Of all choices, cut or not. */
  readonly totalTokens: number;
  /** "max_tokens", "default" or "context". Answers from before `cut_by` do not say. */
  readonly by?: string;
}

/** Undefined for a response that is no answer, or whose choices all ended by themselves. */
export function cutOf(body: unknown): Cut | undefined {
  const single = singleSchema.safeParse(body).data;
  if (single) return { choices: [0], totalTokens: single.usage.output_tokens, by: single.cut_by };
  const answer = bodySchema.safeParse(body).data;
  const cut = answer?.choices.filter((choice) => choice.finish_reason === "length") ?? [];
  if (!answer || cut.length === 0) return undefined;
  return {
    choices: cut.map(({ index }) => index),
    totalTokens: answer.usage.completion_tokens,
    by: (cut.find((choice) => choice.cut_by === "context") ?? cut[0]).cut_by,
  };
}
