import { z } from "zod";
import { checkSize, isObject, preview } from "./json.ts";
import { isLocalTime } from "./time.ts";

/** The part of an OpenAI chat request that shapes the prompt. Other fields, such as `model`, are ignored. */
export interface ChatRequest {
  messages: readonly ChatMessage[];
  /** Tool declarations, shown to the model as they are. */
  tools?: readonly object[] | null;
  tool_choice?: "auto" | "required" | "none" | { type: "function"; function: { name: string } } | null;
  response_format?:
    | { type: "text" | "json_object" }
    | { type: "json_schema"; json_schema: { schema: object; name?: string | null; strict?: boolean | null } }
    | null;
  /** K3's default is `max`. `none` turns thinking off. */
  reasoning_effort?: "none" | "low" | "high" | "max" | null;
  /** Default true. */
  thinking?: boolean | null;
  /** Whether the prompt ends by opening the assistant's reply. Default true. */
  add_generation_prompt?: boolean | null;
  /** The local time that a template sees, as `2026-01-15` or `2026-01-15T09:30:00`. Default: `localTime()`. */
  now?: string | null;
}

/** Text only. */
export type MessageContent = string | readonly { type: "text"; text: string }[] | null;

/** A call that the assistant made in an earlier turn. */
export interface MessageToolCall {
  id?: string | null;
  type?: "function" | null;
  function: { name: string; arguments?: string | object | null };
}

/** Send an assistant's past reasoning and calls back with its message. */
export type ChatMessage = { content?: MessageContent; name?: string | null } & (
  | { role: "system"; tools?: readonly object[] | null }
  | { role: "user" }
  | {
      role: "assistant";
      reasoning_content?: string | null;
      reasoning?: string | null;
      tool_calls?: readonly MessageToolCall[] | null;
    }
  | { role: "tool"; tool_call_id?: string | null; tool?: string | null }
);

// Not z.record, whose copy would lose a key named __proto__.
const anyObject = z.custom<object>(isObject, "an object");
const text = z.string().nullish();
const tools = z.array(anyObject).nullish();
const part = z.object({ type: z.literal("text"), text: z.string() });
const common = {
  content: z.union([z.string(), z.array(part)], "a string or a list of text parts").nullish(),
  name: text,
};
const toolCall = z.object({
  id: text,
  type: z.literal("function").nullish(),
  function: z.object({
    name: z.string(),
    arguments: z.union([z.string(), anyObject], "a JSON string or an object").nullish(),
  }),
});
const message = z.discriminatedUnion(
  "role",
  [
    z.object({ ...common, role: z.literal("system"), tools }),
    z.object({ ...common, role: z.literal("user") }),
    z.object({
      ...common,
      role: z.literal("assistant"),
      reasoning_content: text,
      reasoning: text,
      tool_calls: z.array(toolCall).nullish(),
    }),
    z.object({ ...common, role: z.literal("tool"), tool_call_id: text, tool: text }),
  ],
  '"system", "user", "assistant" or "tool"',
);
const namedTool = z.object({ type: z.literal("function"), function: z.object({ name: z.string() }) });
const responseFormat = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.enum(["text", "json_object"]) }),
    z.object({ type: z.literal("json_schema"), json_schema: z.object({ schema: anyObject }) }),
  ],
  '"text", "json_object" or "json_schema"',
);
const schema = z.object({
  messages: z.array(message).min(1, "a list of at least one message"),
  tools,
  tool_choice: z
    .union([z.enum(["auto", "required", "none"]), namedTool], '"auto", "required", "none" or a named function')
    .nullish(),
  response_format: responseFormat.nullish(),
  reasoning_effort: z.enum(["none", "low", "high", "max"]).nullish(),
  thinking: z.boolean().nullish(),
  add_generation_prompt: z.boolean().nullish(),
  now: z.string().refine(isLocalTime, "a local time such as 2026-01-15 or 2026-01-15T09:30:00").nullish(),
});

/** The fields of a request that shape its prompt. */
export const CHAT_FIELDS: readonly string[] = Object.keys(schema.shape);

/** Requests come from JSON that no compiler has seen. Throws a TypeError that names the first wrong field. */
export function checkChatRequest(request: unknown): ChatRequest {
  checkSize(request, "a chat");
  const result = schema.safeParse(request);
  if (result.success) return result.data;
  const issue = innermost(result.error.issues[0] as z.core.$ZodIssue);
  const found = issue.path.reduce((value, key) => (value as Record<PropertyKey, unknown>)?.[key], request);
  const field = z.core.toDotPath(issue.path) || "the chat request";
  throw new TypeError(`Expected ${field} to be ${expectation(issue)}, found ${preview(found)}.`);
}

/** The request's own tools, and then those that its system messages add. */
export function declaredTools({ tools, messages }: ChatRequest): object[] {
  return [...(tools ?? []), ...messages.flatMap((turn) => (turn.role === "system" && turn.tools) || [])];
}

export function isThinking(request: ChatRequest): boolean {
  return request.thinking !== false && request.reasoning_effort !== "none";
}

/** Where a value has the outer shape of one choice of a union, the fault lies inside that choice. */
function innermost(issue: z.core.$ZodIssue): z.core.$ZodIssue {
  const inner = issue.code === "invalid_union" && issue.errors.flat().find(({ path }) => path.length > 0);
  return inner ? innermost({ ...inner, path: [...issue.path, ...inner.path] }) : issue;
}

function expectation(issue: z.core.$ZodIssue): string {
  if (issue.code === "invalid_type") return `${/^[aeiou]/.test(issue.expected) ? "an" : "a"} ${issue.expected}`;
  if (issue.code !== "invalid_value") return issue.message;
  return new Intl.ListFormat("en-GB", { type: "disjunction" }).format(issue.values.map(preview));
}
