// The routes that a model answers, over HTTP or in a job file. Every API but OpenAI's chat is translated into that one.
import { type ChatDecodeOptions, decodeChat } from "@k3-engine/media";
import type { ModelInfo } from "@k3-engine/moe-runtime";
import type { PreparedRequest, Translation } from "./answers/request.ts";
import { translateMessages } from "./anthropic/request.ts";
import * as openai from "./openai/prepare.ts";
import { translateResponse } from "./responses/request.ts";

export const ENDPOINTS = ["/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages"] as const;
export type Endpoint = (typeof ENDPOINTS)[number];

function translate(endpoint: Endpoint, body: unknown): [openai.Endpoint, unknown, Translation["format"]?] {
  if (endpoint !== "/v1/messages" && endpoint !== "/v1/responses") return [endpoint, body];
  const { chat, format } = endpoint === "/v1/messages" ? translateMessages(body) : translateResponse(body);
  return ["/v1/chat/completions", chat, format];
}

/** Those checks of `prepare` that need no model. */
export function checkParameters(endpoint: Endpoint, body: unknown): void {
  const [route, translated] = translate(endpoint, body);
  openai.checkParameters(route, translated);
}

/** Decodes the request's images and files too. `toApiError` knows what it rejects with. */
export async function prepare(
  info: ModelInfo,
  endpoint: Endpoint,
  body: unknown,
  options: openai.RequestDefaults & ChatDecodeOptions = {},
): Promise<PreparedRequest> {
  const [route, translated, format] = translate(endpoint, body);
  const decoded = await decodeChat(translated, options);
  await openai.compileSchemas(info, route, decoded, options);
  const request = openai.prepare(info, route, decoded, options);
  return format ? { ...request, format: (names, tokenizer) => format(request, names, tokenizer) } : request;
}
