// A parameter is honoured, or cannot change the answer, or is refused. None is dropped.
import { isListOf, isText } from "@k3-engine/moe-runtime/internal";
import { z } from "zod";
import { ApiError } from "../answers/errors.ts";
import { flag, MAX_STOPS, MAX_TEXT_LENGTH, readFields, unsupportedField, whole } from "../answers/fields.ts";
import { isRecord } from "../answers/json.ts";

export const MAX_CHOICES = 64;
const MAX_TOP_LOGPROBS = 20;

/** These say who asks, or how to bill, store or speed up the request. */
const WITHOUT_EFFECT: ReadonlySet<string> = new Set([
  "model",
  "user",
  "metadata",
  "store",
  "service_tier",
  "safety_identifier",
  "prompt_cache_key",
  "prediction",
]);

/** Not implemented, and accepted with the values at which they do nothing, which many clients always send. */
const NEUTRAL_VALUES = new Map<string, readonly unknown[]>([
  ["logit_bias", [{}]],
  ["best_of", [1]],
  // Only a completion has it.
  ["echo", [false]],
  ["suffix", [""]],
  ["modalities", [["text"]]],
  ["verbosity", ["medium"]],
]);

const between = (min: number, max: number): z.ZodNumber => {
  const expected = `a number from ${min} to ${max}`;
  return z.number(expected).min(min, expected).max(max, expected);
};
// Lists are checked by hand: zod records a fault for each wrong item, which for one large body takes gigabytes.
const isShortText = (value: unknown): boolean => isText(value) && value.length <= MAX_TEXT_LENGTH;
const isIds = (value: unknown): boolean => isListOf(Number.isSafeInteger, value);

const common = {
  max_tokens: whole(0),
  temperature: between(0, 2),
  top_p: between(0, 1),
  // Like 0, -1 keeps all tokens.
  top_k: whole(-1).transform((count) => Math.max(0, count)),
  min_p: between(0, 1),
  repetition_penalty: between(0.01, 100),
  frequency_penalty: between(-2, 2),
  presence_penalty: between(-2, 2),
  seed: z.number("a whole number").refine(Number.isInteger, "a whole number"),
  n: whole(1, MAX_CHOICES),
  stop: z.custom<string | string[]>(
    (value) => isShortText(value) || (isListOf(isShortText, value) && value.length <= MAX_STOPS),
    `a string of up to ${MAX_TEXT_LENGTH} characters, or a list of at most ${MAX_STOPS}`,
  ),
  stream: flag,
  stream_options: z.strictObject({ include_usage: flag.nullish(), include_obfuscation: flag.nullish() }, "an object"),
  ignore_eos: flag,
  cache_salt: z.custom<string>(
    (value) => value !== "" && isShortText(value),
    `a string of 1 to ${MAX_TEXT_LENGTH} characters`,
  ),
  // Older clients write it with a hyphen.
  prompt_cache_retention: z.enum(["in_memory", "in-memory", "24h"], '"in_memory" or "24h"'),
  prompt_cache_options: z.strictObject(
    {
      mode: z.enum(["implicit", "explicit"], '"implicit" or "explicit"').nullish(),
      ttl: z.string("a string").nullish(),
    },
    "an object",
  ),
};

const completion = z
  .object({
    ...common,
    prompt: z.custom<string | number[] | string[] | number[][]>(
      (value) => [isText, isIds].some((isPrompt) => isPrompt(value) || isListOf(isPrompt, value)),
      "a string, token ids, or a list of either",
    ),
    logprobs: whole(0, MAX_TOP_LOGPROBS),
    echo: flag,
  })
  .partial()
  .required({ prompt: true });

/** The tokenizer checks the fields that shape the prompt. */
const chat = z
  .object({
    ...common,
    messages: z.unknown(),
    tools: z.unknown(),
    tool_choice: z.unknown(),
    response_format: z.unknown(),
    reasoning_effort: z.unknown(),
    thinking: z.union(
      [flag, z.strictObject({ type: z.enum(["enabled", "disabled"]), budget_tokens: whole(0).nullish() })],
      'true, false, or an object with a type of "enabled" or "disabled" and perhaps budget_tokens',
    ),
    reasoning_tokens: whole(0),
    parallel_tool_calls: flag,
    max_completion_tokens: whole(0),
    logprobs: flag,
    top_logprobs: whole(0, MAX_TOP_LOGPROBS),
  })
  .partial();

export type CompletionParameters = z.infer<typeof completion>;
export type ChatParameters = z.infer<typeof chat>;

export const completionParameters = (body: unknown): CompletionParameters => check(completion, body);
export const chatParameters = (body: unknown): ChatParameters => check(chat, body);

export function unsupported(param: string, message: string): ApiError {
  return new ApiError(400, message, { code: "unsupported_parameter", param });
}

function check<T>(schema: z.ZodType<T> & { shape: object }, body: unknown): T {
  if (!isRecord(body)) return readFields(schema, body);
  // Null stands for an absent value throughout the API.
  const given = Object.entries(body).filter(([name, value]) => value != null && !WITHOUT_EFFECT.has(name));
  for (const [name, value] of given) if (!Object.hasOwn(schema.shape, name)) checkNeutral(name, value);
  return readFields(schema, Object.fromEntries(given));
}

function checkNeutral(name: string, value: unknown): void {
  const neutral = NEUTRAL_VALUES.get(name)?.map((each) => JSON.stringify(each));
  if (neutral?.includes(JSON.stringify(value))) return;
  throw unsupportedField(name, neutral && `Remove it, or set it to ${neutral[0]}.`);
}
