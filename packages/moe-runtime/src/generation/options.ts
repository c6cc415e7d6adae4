import { randomInt } from "node:crypto";
import { RequestError } from "../errors.ts";
import type { Drafter } from "./drafter.ts";
import type { Sampling } from "./sampler.ts";

export interface GenerateOptions {
  /** Default: until a stop token or the context limit. */
  readonly maxTokens?: number;
  /** 0 picks the likeliest token. Default: the model's own advice. */
  readonly temperature?: number;
  /** Default: the model's own advice. */
  readonly topP?: number;
  /** The same seed gives the same text. Default: a random one. */
  readonly seed?: number;
  /** Go on past stop tokens. */
  readonly ignoreEos?: boolean;
  /** Takes the place of the model's own drafter; null for none. It changes the speed and never the text. */
  readonly drafter?: Drafter | null;
  /**
   * The iteration throws the signal's reason at once. A prompt's pass is broken off. A pass that only generates ends
   * in the background, so that a later prompt can go on from the reply so far.
   */
  readonly signal?: AbortSignal;
  /** Called after each layer of the prompt, with the share of the prompt's work that is done. */
  onPromptProgress?(share: number): void;
}

/** The options with every default filled in. */
export interface Settings extends Sampling, Pick<GenerateOptions, "drafter" | "signal" | "onPromptProgress"> {
  readonly maxTokens: number;
  readonly stopTokens: readonly number[];
}

export function resolveOptions(options: GenerateOptions, defaults: Omit<Settings, "seed">): Settings {
  const { temperature = defaults.temperature, topP = defaults.topP, seed = randomInt(2 ** 47) } = options;
  const { maxTokens = defaults.maxTokens, drafter = defaults.drafter, signal, onPromptProgress } = options;
  expect(Number.isInteger(maxTokens) && maxTokens >= 0, "maxTokens", "a whole number, 0 or more", maxTokens);
  expect(Number.isFinite(temperature) && temperature >= 0, "temperature", "a number, 0 or more", temperature);
  expect(topP >= 0 && topP <= 1, "topP", "a number from 0 to 1", topP);
  expect(Number.isSafeInteger(seed), "seed", "a whole number", seed);
  const stopTokens = options.ignoreEos ? [] : defaults.stopTokens;
  const limit = Math.min(maxTokens, defaults.maxTokens);
  return { temperature, topP, seed, maxTokens: limit, stopTokens, drafter, signal, onPromptProgress };
}

function expect(holds: boolean, option: string, expected: string, found: unknown): void {
  if (!holds) throw new RequestError(`Expected \`${option}\` to be ${expected}, got ${found}.`);
}
