// A prompt as the start of its own completion, which is how evaluation harnesses score a text.
import type { Model } from "@k3-engine/moe-runtime";
import { type Logprobs, logprobsOf } from "./saved-token.ts";

export interface Echo {
  readonly text: string;
  /** Empty unless log-probabilities are asked for. Nothing predicts the first token, so it has no `odds`. */
  readonly tokens: readonly { readonly token: number; readonly offset: number; readonly odds?: Logprobs }[];
  /** In characters, as the offsets are. */
  readonly length: number;
}

/** One prompt at a time is scored, since it takes its memory beside the generations. */
const lastScoring = new WeakMap<Model, Promise<unknown>>();

export async function echoOf(
  model: Model,
  prompt: readonly number[],
  topCount: number | undefined,
  signal: AbortSignal,
): Promise<Echo> {
  const { tokenizer } = model.info;
  const decoder = tokenizer.decoder();
  let [text, length] = ["", 0];
  const placed = prompt.map((token) => {
    const [piece, offset] = [token < tokenizer.vocabularySize ? decoder.push(token) : "", length];
    text += piece;
    length += [...piece].length;
    return { token, offset };
  });
  text += decoder.flush();
  length = [...text].length;
  if (topCount === undefined) return { text, length, tokens: [] };

  const odds: Logprobs[] = [];
  const scoring = Promise.resolve(lastScoring.get(model)).then(async () => {
    if (prompt.length === 1) return;
    for await (const logits of model.evaluate(prompt.slice(0, -1), { signal })) {
      odds.push(logprobsOf(logits, prompt[odds.length + 1], topCount));
    }
  });
  lastScoring.set(
    model,
    scoring.catch(() => {}),
  );
  await scoring;
  return { text, length, tokens: placed.map((each, at) => ({ ...each, odds: odds[at - 1] })) };
}
