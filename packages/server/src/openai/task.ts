// A request, checked and encoded. Getting here reads no weights.
import type { ModelInfo, Prompt } from "@k3-engine/moe-runtime";
import type { ChatRequest } from "@k3-engine/tokenizer";
import { chatRequestOf } from "./chat-request.ts";
import { ApiError, toApiError } from "./errors.ts";
import {
  type ChatParameters,
  type CompletionParameters,
  chatParameters,
  completionParameters,
  MAX_CHOICES,
} from "./parameters.ts";

export const ENDPOINTS = ["/v1/chat/completions", "/v1/completions"] as const;
export type Endpoint = (typeof ENDPOINTS)[number];

const DEFAULT_MAX_TOKENS = { chat: 4096, completion: 256 };

export interface Task {
  /** Absent for a plain completion. */
  readonly chat?: ChatRequest;
  readonly prompts: readonly (readonly number[])[];
  readonly choicesPerPrompt: number;
  readonly maxTokens: number;
  readonly temperature?: number;
  readonly topP?: number;
  readonly seed?: number;
  readonly ignoreEos?: boolean;
  readonly stops: readonly string[];
  /** How many likeliest tokens to report beside each chosen one. Absent for no log-probabilities. */
  readonly alternatives?: number;
  readonly oneToolCall?: boolean;
  readonly stream: boolean;
  readonly streamUsage: boolean;
}

/** Throws an `ApiError`. `defaultMaxTokens` serves requests that set no limit. */
export function prepare(info: ModelInfo, endpoint: Endpoint, body: unknown, defaultMaxTokens?: number): Task {
  return endpoint === "/v1/completions"
    ? completionTask(info, completionParameters(body), defaultMaxTokens)
    : chatTask(info, chatParameters(body), defaultMaxTokens);
}

function chatTask(info: ModelInfo, parameters: ChatParameters, defaultMaxTokens = DEFAULT_MAX_TOKENS.chat): Task {
  const { max_completion_tokens, max_tokens, logprobs, top_logprobs = 0 } = parameters;
  if (top_logprobs > 0 && !logprobs) {
    throw new ApiError(400, "`top_logprobs` needs `logprobs`. Set that to true.", { param: "top_logprobs" });
  }
  const chat = chatRequestOf(parameters);
  return {
    ...sharedFields(parameters),
    chat,
    prompts: [encode(info, chat, "messages")],
    maxTokens: lowest(max_completion_tokens, max_tokens) ?? defaultMaxTokens,
    alternatives: logprobs ? top_logprobs : undefined,
    oneToolCall: parameters.parallel_tool_calls === false,
  };
}

function completionTask(
  info: ModelInfo,
  parameters: CompletionParameters,
  defaultMaxTokens = DEFAULT_MAX_TOKENS.completion,
): Task {
  const { prompt, n = 1 } = parameters;
  const isList = Array.isArray(prompt) && prompt.length > 0 && typeof prompt[0] !== "number";
  const prompts = (isList ? prompt : [prompt]) as Prompt[];
  if (prompts.length * n > MAX_CHOICES) {
    const message = `Expected at most ${MAX_CHOICES} choices, found ${prompts.length * n}. Split the request.`;
    throw new ApiError(400, message, { param: "prompt" });
  }
  return {
    ...sharedFields(parameters),
    prompts: prompts.map((each) => encode(info, each, "prompt")),
    maxTokens: parameters.max_tokens ?? defaultMaxTokens,
    alternatives: parameters.logprobs,
  };
}

function sharedFields(parameters: ChatParameters | CompletionParameters): Omit<Task, "prompts" | "maxTokens"> {
  return {
    choicesPerPrompt: parameters.n ?? 1,
    temperature: parameters.temperature,
    topP: parameters.top_p,
    seed: parameters.seed,
    ignoreEos: parameters.ignore_eos,
    stops: [parameters.stop ?? []].flat().filter((stop) => stop !== ""),
    stream: parameters.stream ?? false,
    streamUsage: parameters.stream_options?.include_usage ?? false,
  };
}

/** Whatever keeps a prompt from being encoded is the request's fault, a chat template's own refusals too. */
function encode(info: ModelInfo, prompt: Prompt, param: string): number[] {
  try {
    return info.encodePrompt(prompt);
  } catch (cause) {
    const { message, code } = toApiError(cause).body.error;
    throw new ApiError(400, message, { code: code ?? undefined, param: code ? param : undefined, cause });
  }
}

function lowest(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined || b === undefined ? (a ?? b) : Math.min(a, b);
}
