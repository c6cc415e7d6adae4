import {
  CALLBACK,
  COUNT,
  DRAFTER,
  FLAG,
  hasMethod,
  isCount,
  isListOf,
  isText,
  type Rule,
  type Rules,
  SIGNAL,
} from "../check-options.ts";
import { SAMPLING_RULES, type SamplingOptions } from "../sampling.ts";
import type { Constraint } from "./constraint.ts";
import type { Drafter } from "./drafter.ts";

/** A chat's limit where the caller sets none. A model that reasons can spend thousands of tokens before it answers. */
export const DEFAULT_CHAT_TOKENS = 32_768;

export const MAX_STOPS = 16;
/** For a stop string or a salt. */
export const MAX_TEXT_LENGTH = 1000;

export interface SampledToken {
  readonly token: number;
  /** The model's own, before any penalty, temperature or constraint. */
  readonly logits: Float32Array;
}

export interface GenerateOptions extends SamplingOptions {
  /** Counts `continueFrom` too. Default: 32,768 for `chat`, and none for `generate`. The context limit always holds. */
  readonly maxTokens?: number;
  /** The same seed gives the same text. Default: a random one. */
  readonly seed?: number;
  /** The content ends before the first of these: at most 16, of up to 1,000 characters. Reasoning is not searched. */
  readonly stop?: string | readonly string[];
  /** Go on past stop tokens. */
  readonly ignoreEos?: boolean;
  /**
   * The `tokens` of an earlier try at this reply. Their text comes again at once, and with the same seed the whole is
   * what an undisturbed run with these options gives. So it may also end among them.
   */
  readonly continueFrom?: readonly number[];
  /** A JSON schema. The content fits it, unless the reply ends by `length`. A chat's model is also shown it. */
  readonly schema?: object;
  /** Limits which tokens may be sampled, beside what a schema or a chat's tools allow. */
  readonly constraint?: Constraint;
  /** Computed prompts are shared only between generations with the same salt, of up to 1,000 characters. */
  readonly cacheSalt?: string;
  /** False keeps this prompt and its reply out of the model's `stateFolder`. Default: true. */
  readonly saveState?: boolean;
  /** Takes the place of the model's own drafter; null for no drafts at all. It changes the speed and never the text. */
  readonly drafter?: Drafter | null;
  /**
   * The iteration throws the signal's reason at once. A prompt's pass is broken off. A pass that only generates ends
   * in the background, so that a later prompt can go on from the reply so far.
   */
  readonly signal?: AbortSignal;
  /** Called after each layer of the prompt, with the share of the prompt's work that is done. */
  onPromptProgress?(share: number): void;
  /** Called after each layer of the vision tower, with the share that is done of the prompt's image `index`. */
  onImageProgress?(share: number, index: number): void;
  /** Gets each new token before its text is yielded, and is awaited. If it throws, so does the iteration. */
  onToken?(sampled: SampledToken): unknown;
}

export interface ChatOptions extends GenerateOptions {
  /** False ends the reply after its first tool call. Default: true. */
  readonly parallelToolCalls?: boolean;
  /** The reasoning is closed after so many tokens. If that is not below the reply's limit, after 3/4 of the limit. */
  readonly reasoningTokens?: number;
  /** The chat as `info.encodePrompt` gave it, for a caller that has it already. */
  readonly promptIds?: readonly number[];
}

const isShortText = (value: unknown): boolean => isText(value) && value.length > 0 && value.length <= MAX_TEXT_LENGTH;
/** Zod's and other libraries' schemas have methods, and would pass for one that allows anything. */
const isPlainObject = (value: unknown): boolean =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !hasMethod(value, "parse");
const IDS: Rule = ["a list of token ids", (value) => isListOf(isCount, value)];

export const GENERATE_RULES: Rules<GenerateOptions> = {
  maxTokens: COUNT,
  ...SAMPLING_RULES,
  seed: ["a whole number", Number.isSafeInteger],
  stop: [
    `a string of 1 to ${MAX_TEXT_LENGTH} characters, or a list of at most ${MAX_STOPS}`,
    (value) => isShortText(value) || (isListOf(isShortText, value) && value.length <= MAX_STOPS),
  ],
  ignoreEos: FLAG,
  continueFrom: IDS,
  schema: ["a JSON schema, as a plain object", isPlainObject],
  constraint: ["an object with a method begin", (value) => hasMethod(value, "begin")],
  cacheSalt: [`a string of 1 to ${MAX_TEXT_LENGTH} characters`, isShortText],
  saveState: FLAG,
  drafter: DRAFTER,
  signal: SIGNAL,
  onPromptProgress: CALLBACK,
  onImageProgress: CALLBACK,
  onToken: CALLBACK,
};

export const CHAT_RULES: Rules<ChatOptions> = {
  ...GENERATE_RULES,
  parallelToolCalls: FLAG,
  reasoningTokens: COUNT,
  promptIds: IDS,
};
