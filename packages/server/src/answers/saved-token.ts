// An answer is a function of its request and its tokens.
import { logSumExp } from "@k3-engine/moe-runtime/internal";
import { z } from "zod";

/** One generated token. It is plain JSON, and whoever keeps an answer's tokens can go on with it. */
export interface SavedToken {
  /** Which of the request's choices it belongs to. */
  readonly choice: number;
  readonly token: number;
  /** The token's log-probability, and the likeliest tokens with theirs. */
  readonly odds?: { readonly logprob: number; readonly top: readonly (readonly [number, number])[] };
  /** Set on the token after which the reply ended. */
  readonly end?: "stop" | "length";
  /** Set on a choice's first token. */
  readonly cachedTokens?: number;
  /** Set on the first tokens of several choices. An answer that lacks it was begun with consecutive seeds. */
  readonly hashedSeed?: true;
}

const index = z.int().nonnegative();

/** Checks a token that was stored. */
export const savedTokenSchema: z.ZodType<SavedToken> = z.object({
  choice: index,
  token: index,
  odds: z.object({ logprob: z.number(), top: z.array(z.tuple([index, z.number()])) }).optional(),
  end: z.enum(["stop", "length"]).optional(),
  cachedTokens: index.optional(),
  hashedSeed: z.literal(true).optional(),
});

export type Logprobs = NonNullable<SavedToken["odds"]>;

/** The model's own probabilities, before any penalty or temperature. Ties go to the lower id. */
export function logprobsOf(logits: Float32Array, token: number, topCount: number): Logprobs {
  const logTotal = logSumExp(logits);
  const top: number[] = [];
  for (let id = 0; id < logits.length && topCount > 0; id++) {
    if (top.length === topCount && logits[id] <= logits[top[topCount - 1]]) continue;
    top.splice(top.findLastIndex((other) => logits[other] >= logits[id]) + 1, 0, id);
    top.length = Math.min(top.length, topCount);
  }
  return { logprob: logits[token] - logTotal, top: top.map((id) => [id, logits[id] - logTotal]) };
}
