// A request, checked and encoded. Getting here reads no weights.
import { DEFAULT_CHAT_TOKENS, type ModelInfo, type Prompt } from "@k3-engine/moe-runtime";
import { type ChatRequest, localTime } from "@k3-engine/tokenizer";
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

const DEFAULT_COMPLETION_TOKENS = 256;

export interface Task {
  /** Absent for a plain completion. */
  readonly chat?: ChatRequest;
  readonly prompts: readonly (readonly number[])[];
  readonly choicesPerPrompt: number;
  readonly maxTokens: number;
  /** Whether neither the request nor `TaskDefaults` set the limit. */
  readonly isDefaultLimit: boolean;
  readonly temperature?: number;
  readonly topP?: number;
  readonly seed?: number;
  readonly ignoreEos?: boolean;
  readonly stops: readonly string[];
  /** How many likeliest tokens to report beside each chosen one. Absent for no log-probabilities. */
  readonly alternatives?: number;
  readonly parallelToolCalls?: boolean;
  readonly cacheSalt?: string;
  readonly saveState: boolean;
  readonly stream: boolean;
  readonly streamUsage: boolean;
}

export interface TaskDefaults {
  /** Serves a request that sets no limit. */
  readonly maxTokens?: number;
  /** The time that a chat template sees, as `localTime` gives it. Every try at one answer needs the same. */
  readonly now?: string;
}

/** Those checks of `prepare` that need no model. */
export function checkParameters(endpoint: Endpoint, body: unknown): void {
  (endpoint === "/v1/completions" ? completionParameters : chatParameters)(body);
}

/** Throws an `ApiError`. */
export function prepare(info: ModelInfo, endpoint: Endpoint, body: unknown, defaults: TaskDefaults = {}): Task {
  return endpoint === "/v1/completions"
    ? completionTask(info, completionParameters(body), defaults)
    : chatTask(info, chatParameters(body), defaults);
}

function chatTask(info: ModelInfo, parameters: ChatParameters, { maxTokens, now = localTime() }: TaskDefaults): Task {
  const { max_completion_tokens, max_tokens, logprobs, top_logprobs = 0 } = parameters;
  if (top_logprobs > 0 && !logprobs) {
    throw new ApiError(400, "`top_logprobs` needs `logprobs`. Set that to true.", { param: "top_logprobs" });
  }
  const chat = chatRequestOf(parameters, now);
  return {
    ...sharedFields(parameters),
    chat,
    prompts: [encode(info, chat, "messages")],
    ...limitOf(lowest(max_completion_tokens, max_tokens) ?? maxTokens, DEFAULT_CHAT_TOKENS),
    alternatives: logprobs ? top_logprobs : undefined,
    parallelToolCalls: parameters.parallel_tool_calls,
  };
}

function completionTask(info: ModelInfo, parameters: CompletionParameters, { maxTokens }: TaskDefaults): Task {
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
    ...limitOf(parameters.max_tokens ?? maxTokens, DEFAULT_COMPLETION_TOKENS),
    alternatives: parameters.logprobs,
  };
}

type Limit = Pick<Task, "maxTokens" | "isDefaultLimit">;

function limitOf(given: number | undefined, fallback: number): Limit {
  return { maxTokens: given ?? fallback, isDefaultLimit: given === undefined };
}

function sharedFields(parameters: ChatParameters | CompletionParameters): Omit<Task, "prompts" | keyof Limit> {
  return {
    choicesPerPrompt: parameters.n ?? 1,
    temperature: parameters.temperature,
    topP: parameters.top_p,
    seed: parameters.seed,
    ignoreEos: parameters.ignore_eos,
    stops: [parameters.stop ?? []].flat().filter((stop) => stop !== ""),
    cacheSalt: parameters.cache_salt,
    // The explicit mode asks that only marked prefixes be cached, and k3 has no such marks.
    saveState:
      (parameters.prompt_cache_retention ?? "24h") === "24h" && parameters.prompt_cache_options?.mode !== "explicit",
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
