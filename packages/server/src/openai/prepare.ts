// From the body of one of OpenAI's requests to the work that it asks for.
import { DEFAULT_CHAT_TOKENS, type ModelInfo, type Prompt } from "@k3-engine/moe-runtime";
import { type ChatRequest, localTime } from "@k3-engine/tokenizer";
import { ApiError, toApiError } from "../answers/errors.ts";
import { isRecord } from "../answers/json.ts";
import type { PreparedRequest } from "../answers/request.ts";
import { OpenAiFormat } from "./format.ts";
import {
  type ChatParameters,
  type CompletionParameters,
  chatParameters,
  completionParameters,
  MAX_CHOICES,
  unsupported,
} from "./parameters.ts";

export type Endpoint = "/v1/chat/completions" | "/v1/completions";

const DEFAULT_COMPLETION_TOKENS = 256;

export interface RequestDefaults {
  /** Serves a request that sets no limit. */
  readonly maxTokens?: number;
  /** The time that a chat template sees, as `localTime` gives it. Every try at one answer needs the same. */
  readonly now?: string;
}

type AnyParameters = ChatParameters | CompletionParameters;

/** Those checks of `prepare` that need no model. */
export function checkParameters(endpoint: Endpoint, body: unknown): AnyParameters {
  return endpoint === "/v1/completions" ? completionParameters(body) : chatParameters(body);
}

/** Does the long part of `prepare` ahead of it, while other requests go on. */
export async function compileSchemas(
  info: ModelInfo,
  endpoint: Endpoint,
  body: unknown,
  { now }: RequestDefaults,
): Promise<void> {
  if (endpoint === "/v1/completions") return;
  await info.compileSchemas(chatRequestOf(chatParameters(body), now ?? localTime()));
}

/** Throws an `ApiError`. */
export function prepare(
  info: ModelInfo,
  endpoint: Endpoint,
  body: unknown,
  defaults: RequestDefaults = {},
): PreparedRequest {
  const parameters = checkParameters(endpoint, body);
  const work = "prompt" in parameters ? completionOf(info, parameters) : chatOf(info, parameters, defaults.now);
  const { max_tokens, max_completion_tokens } = parameters as ChatParameters;
  const limits = [max_tokens, max_completion_tokens].filter((limit) => limit !== undefined);
  const limit = limits.length > 0 ? Math.min(...limits) : defaults.maxTokens;
  const request = {
    ...work,
    choicesPerPrompt: parameters.n ?? 1,
    maxTokens: limit ?? (work.chat ? DEFAULT_CHAT_TOKENS : DEFAULT_COMPLETION_TOKENS),
    isDefaultLimit: limit === undefined,
    seed: parameters.seed,
    options: optionsOf(parameters),
  };
  const streamsUsage = parameters.stream_options?.include_usage ?? false;
  return { ...request, format: (names, tokenizer) => new OpenAiFormat(request, streamsUsage, names, tokenizer) };
}

type Work = Pick<PreparedRequest, "chat" | "prompts" | "topLogprobs" | "echo">;

function chatOf(info: ModelInfo, parameters: ChatParameters, now = localTime()): Work {
  const { logprobs, top_logprobs = 0 } = parameters;
  if (top_logprobs > 0 && !logprobs) {
    throw new ApiError(400, "`top_logprobs` needs `logprobs`. Set that to true.", { param: "top_logprobs" });
  }
  const chat = chatRequestOf(parameters, now);
  return { chat, prompts: [encode(info, chat, "messages")], topLogprobs: logprobs ? top_logprobs : undefined };
}

function completionOf(info: ModelInfo, { prompt, n = 1, logprobs, echo }: CompletionParameters): Work {
  const isList = Array.isArray(prompt) && prompt.length > 0 && typeof prompt[0] !== "number";
  const prompts = (isList ? prompt : [prompt]) as Prompt[];
  if (prompts.length * n > MAX_CHOICES) {
    const message = `Expected at most ${MAX_CHOICES} choices, found ${prompts.length * n}. Split the request.`;
    throw new ApiError(400, message, { param: "prompt" });
  }
  return { prompts: prompts.map((each) => encode(info, each, "prompt")), topLogprobs: logprobs, echo };
}

function optionsOf(parameters: AnyParameters): PreparedRequest["options"] {
  const { prompt_cache_retention: retention = "24h", prompt_cache_options: caching } = parameters;
  return {
    temperature: parameters.temperature,
    topK: parameters.top_k,
    topP: parameters.top_p,
    minP: parameters.min_p,
    repetitionPenalty: parameters.repetition_penalty,
    frequencyPenalty: parameters.frequency_penalty,
    presencePenalty: parameters.presence_penalty,
    ignoreEos: parameters.ignore_eos,
    stop: [parameters.stop ?? []].flat().filter((stop) => stop !== ""),
    parallelToolCalls: (parameters as ChatParameters).parallel_tool_calls,
    reasoningTokens: reasoningTokensOf(parameters as ChatParameters),
    cacheSalt: parameters.cache_salt,
    // The explicit mode asks that only marked prefixes be cached, and k3 has no such marks.
    saveState: retention === "24h" && caching?.mode !== "explicit",
  };
}

/** Of two budgets the lower holds, as of two limits. */
function reasoningTokensOf({ reasoning_tokens, thinking }: ChatParameters): number | undefined {
  const budgets = [reasoning_tokens, typeof thinking === "object" ? thinking.budget_tokens : undefined];
  const lowest = Math.min(...budgets.map((budget) => budget ?? Infinity));
  return lowest === Infinity ? undefined : lowest;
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

/** The result is not yet checked: rendering it does that. */
function chatRequestOf(parameters: ChatParameters, now: string): ChatRequest {
  const { messages, tools, tool_choice, response_format, reasoning_effort, thinking } = parameters;
  checkTools("tools", tools);
  if (Array.isArray(messages)) {
    for (const [at, message] of messages.entries()) checkTools(`messages[${at}].tools`, field(message, "tools"));
  }
  return {
    messages: Array.isArray(messages) ? messages.map(withKnownRole) : messages,
    tools,
    tool_choice,
    response_format,
    reasoning_effort,
    thinking: typeof thinking === "object" ? thinking.type !== "disabled" : thinking,
    now,
  } as ChatRequest;
}

function checkTools(path: string, tools: unknown): void {
  if (!Array.isArray(tools)) return;
  for (const [at, tool] of tools.entries()) {
    const param = `${path}[${at}]`;
    if (typeof nameOf(tool) !== "string") {
      throw unsupported(param, `Expected ${param} to be {"type": "function", "function": {"name": ...}}.`);
    }
  }
}

const withKnownRole = (message: unknown): unknown =>
  field(message, "role") === "developer" ? { ...(message as object), role: "system" } : message;
const nameOf = (tool: unknown): unknown => field(field(tool, "function"), "name");
const field = (value: unknown, name: string): unknown => (isRecord(value) ? value[name] : undefined);
