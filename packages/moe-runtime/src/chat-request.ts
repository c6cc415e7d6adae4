// A chat request, as the tokenizer is to render it.
import { quote } from "@k3-engine/expert-store/internal";
import { CHAT_FIELDS, type ChatMessage, type ChatRequest } from "@k3-engine/tokenizer";
import { RequestError } from "./errors.ts";

const nameOf = (tool: unknown): unknown => Object(Object(tool).function).name;
const listOf = (value: unknown): object[] => (Array.isArray(value) ? value : []);
const toolsIn = (holder: unknown): object[] => listOf(Object(holder).tools);

/** For a prompt of any kind, checked or not. */
export function hasImages(prompt: unknown): boolean {
  const hasImage = (message: object): boolean =>
    listOf(Object(message).content).some((part) => Object(part).type === "image");
  return listOf(Object(prompt).messages).some(hasImage);
}

/** The tokenizer ignores the fields that shape no prompt, but here they would be settings that were lost. */
export function requestToRender(request: ChatRequest): ChatRequest {
  for (const [name, value] of Object.entries(request)) {
    if (value == null || name === "model" || CHAT_FIELDS.includes(name)) continue;
    throw new RequestError(
      `A chat request has no field ${quote(name)}. It takes ${CHAT_FIELDS.join(", ")}. Give the rest as options.`,
    );
  }
  return withToolChoice(request);
}

/**
 * No chat format can name the one tool to call, so the model is shown that tool alone, and told to call one. Tools may
 * be declared in the request and in its messages. The request has not been checked yet: rendering it does that.
 */
function withToolChoice(request: ChatRequest): ChatRequest {
  const name = nameOf(request.tool_choice);
  if (name === undefined && request.tool_choice !== "required") return request;
  const isCallable = (tool: object): boolean => name === undefined || nameOf(tool) === name;
  if (![request, ...listOf(request.messages)].flatMap(toolsIn).some(isCallable)) {
    throw new RequestError("Expected a function that `tool_choice` asks for, found none. Declare it in `tools`.");
  }
  if (name === undefined || !Array.isArray(request.messages)) return request;
  const messages = request.messages.flatMap((message: ChatMessage) => {
    if (toolsIn(message).length === 0) return message;
    const tools = toolsIn(message).filter(isCallable);
    return tools.length > 0 || message.content ? { ...message, tools } : [];
  });
  const tools = Array.isArray(request.tools) ? request.tools.filter(isCallable) : request.tools;
  return { ...request, messages, tools, tool_choice: "required" };
}
