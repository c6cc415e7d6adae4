// From OpenAI's chat parameters to the request that a tokenizer renders.
import type { ChatRequest } from "@k3-engine/tokenizer";
import { isRecord } from "../answers/json.ts";
import { type ChatParameters, unsupported } from "./parameters.ts";

/** The result is not yet checked: rendering it does that. */
export function chatRequestOf(parameters: ChatParameters, now: string): ChatRequest {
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
