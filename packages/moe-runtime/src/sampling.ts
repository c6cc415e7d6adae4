// The settings that choose a token from the logits.
import { COUNT, type Rule, type Rules } from "./check-options.ts";

/** Each defaults to the model's own advice. Penalties apply first, and then the rest in this order. */
export interface SamplingOptions {
  /** 0 picks the likeliest token. */
  readonly temperature?: number;
  /** Keeps this many of the likeliest tokens. 0 keeps all. */
  readonly topK?: number;
  /** Keeps the fewest likeliest tokens that hold this share of the probability. */
  readonly topP?: number;
  /** Keeps the tokens that have at least this share of the likeliest one's probability. */
  readonly minP?: number;
  /** Divides the positive logits, and multiplies the negative ones, of the tokens in the prompt or the reply. */
  readonly repetitionPenalty?: number;
  /** Is taken off a token's logit for each time that the reply has it. */
  readonly frequencyPenalty?: number;
  /** Is taken off the logit of each token that the reply has. */
  readonly presencePenalty?: number;
}

const between = (min: number, max: number): Rule => [
  `a number from ${min} to ${max}`,
  (value) => typeof value === "number" && value >= min && value <= max,
];

export const SAMPLING_RULES: Rules<SamplingOptions> = {
  temperature: ["a number, 0 or more", (value) => Number.isFinite(value) && (value as number) >= 0],
  topK: COUNT,
  topP: between(0, 1),
  minP: between(0, 1),
  repetitionPenalty: between(0.01, 100),
  frequencyPenalty: between(-2, 2),
  presencePenalty: between(-2, 2),
};

/** The sampling options that are set in `holder`, which may have other fields too. */
export function samplingOf(holder: SamplingOptions): SamplingOptions {
  const isSet = ([name, value]: [string, unknown]): boolean => value != null && Object.hasOwn(SAMPLING_RULES, name);
  return Object.fromEntries(Object.entries(holder).filter(isSet));
}
