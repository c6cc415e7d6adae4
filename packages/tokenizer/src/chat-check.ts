// Requests come from JSON that no compiler has seen. Whatever a message holds reaches the format, or is refused here.
import { z } from "zod";
import { type ChatMessage, type ChatRequest, type ImagePart, REASONING_EFFORTS } from "./chat-request.ts";
import { isObject, JsonSize, preview } from "./json.ts";
import { checkCharacters } from "./length.ts";
import { readMembers } from "./python/json.ts";
import { isLocalTime } from "./time.ts";

/** Clients send back every field of a reply, such as `"refusal": null` and `"annotations": []`. */
const isEmpty = (value: unknown): boolean =>
  typeof value === "object" ? Object.values(value ?? {}).every(isEmpty) : !value && value !== 0;

/** An object with these fields, and others only where they are empty or in `redundant`, which change no prompt. */
function only<Shape extends z.ZodRawShape>(what: string, shape: Shape, ...redundant: string[]): z.ZodObject<Shape> {
  const error = (): string => `left out (${what} has only ${new Intl.ListFormat("en-GB").format(Object.keys(shape))})`;
  return z
    .object({ ...Object.fromEntries(redundant.map((name) => [name, z.unknown().optional()])), ...shape })
    .catchall(z.custom(isEmpty, { error })) as unknown as z.ZodObject<Shape>;
}

// Not z.record, whose copy would lose a key named __proto__.
const anyObject = z.custom<object>(isObject, "an object");
const text = z.string().nullish();
const tools = z.array(anyObject).nullish();
// Every prefix is cached, so a hint at what to cache asks for nothing new.
const hints = ["cache_control", "prompt_cache_breakpoint"];
const image = z.custom<ImagePart["image"]>(isObject, "an object");
const part = z.discriminatedUnion(
  "type",
  [
    only("a part", { type: z.literal("text"), text: z.string() }, ...hints),
    only("an image", { type: z.literal("image"), image, maxSide: z.number().optional() }, ...hints),
  ],
  '"text" or "image" (decodeChat of @k3-engine/media makes those of "image_url" and "file")',
);
const content = z.union([z.string(), z.array(part)], "a string or a list of parts").nullish();
// OpenAI's clients add `parsed` and `parsed_arguments`, which repeat the text, and a streamed call keeps its `index`.
const callee = only(
  "a function",
  { name: z.string(), arguments: z.union([z.string(), anyObject], "a JSON string or an object").nullish() },
  "parsed_arguments",
);
const toolCall = only("a call", { id: text, type: z.literal("function").nullish(), function: callee }, "index");
const reply = { reasoning_content: text, reasoning: text, tool_calls: z.array(toolCall).nullish() };
const message = z.discriminatedUnion(
  "role",
  [
    only("a system message", { role: z.literal("system"), content, name: text, tools }, "cache_control"),
    only("a user's message", { role: z.literal("user"), content, name: text }, "cache_control"),
    only(
      "an assistant's message",
      { role: z.literal("assistant"), content, name: text, ...reply },
      "cache_control",
      "parsed",
    ),
    only("a result", { role: z.literal("tool"), content, name: text, tool_call_id: text, tool: text }, "cache_control"),
  ],
  '"system", "user", "assistant" or "tool"',
);
const namedTool = z.object({ type: z.literal("function"), function: z.object({ name: z.string() }) });
const responseFormat = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.enum(["text", "json_object"]) }),
    z.object({ type: z.literal("json_schema"), json_schema: z.object({ schema: anyObject, description: text }) }),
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
  reasoning_effort: z.enum(REASONING_EFFORTS).nullish(),
  thinking: z.boolean().nullish(),
  add_generation_prompt: z.boolean().nullish(),
  now: z.string().refine(isLocalTime, "a local time such as 2026-01-15 or 2026-01-15T09:30:00").nullish(),
});

/** The fields of a request that shape its prompt. */
export const CHAT_FIELDS: readonly string[] = Object.keys(schema.shape);

/** Throws a TypeError that names the first wrong field. */
export function checkChatRequest(request: unknown): ChatRequest {
  const size = new JsonSize();
  size.add(request);
  checkCharacters(size.characters);
  const { data, error } = schema.safeParse(request);
  if (error) {
    const issue = innermost(error.issues[0] as z.core.$ZodIssue);
    const found = issue.path.reduce((value, key) => (value as Record<PropertyKey, unknown>)?.[key], request);
    refuse(z.core.toDotPath(issue.path) || "the chat request", expectation(issue), found);
  }
  if (data.reasoning_effort && data.thinking === (data.reasoning_effort === "none")) {
    refuse("thinking", `left out, since reasoning_effort is "${data.reasoning_effort}"`, data.thinking);
  }
  checkIntegers(data.tools, "tools");
  checkIntegers(data.response_format, "response_format");
  checkMessages(data.messages, size);
  return data;
}

/** The combinations of fields in which one would be lost. */
function checkMessages(messages: readonly ChatMessage[], size: JsonSize): void {
  let callIds = new Set<string>();
  for (const [at, turn] of messages.entries()) {
    const field = (name: string): string => `messages[${at}].${name}`;
    if (turn.role === "assistant") {
      if (turn.reasoning && turn.reasoning_content && turn.reasoning !== turn.reasoning_content) {
        refuse(field("reasoning"), "left out, since reasoning_content says something else", turn.reasoning);
      }
      callIds = new Set(turn.tool_calls?.flatMap(({ id }) => id || []));
      for (const [index, { function: call }] of (turn.tool_calls ?? []).entries()) {
        if (typeof call.arguments === "string") readMembers(call.arguments, size);
        else checkIntegers(call.arguments, field(`tool_calls[${index}].function.arguments`));
      }
    } else if (turn.role === "system" && turn.tools?.length) {
      checkIntegers(turn.tools, field("tools"));
      for (const name of ["content", "name"] as const) {
        if (turn[name]?.length) refuse(field(name), "in another message than the one that declares tools", turn[name]);
      }
    } else if (turn.content === undefined || (turn.content === null && turn.role === "user")) {
      refuse(field("content"), "a string or a list of parts", turn.content);
    } else if (turn.role === "tool") {
      if (turn.tool && turn.name && turn.tool !== turn.name) {
        refuse(field("tool"), "left out, since name says something else", turn.tool);
      }
      if (turn.tool_call_id && callIds.size > 0 && !callIds.has(turn.tool_call_id)) {
        refuse(field("tool_call_id"), "the id of a call in the last assistant message", turn.tool_call_id);
      }
    }
  }
}

/** JavaScript has rounded an integer beyond 2^53 by the time it gets here. Only a schema's bound can bear that. */
function checkIntegers(value: unknown, path: string): void {
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21) {
    if (/\.(exclusive)?(minimum|maximum)$/i.test(path)) return;
    refuse(path, "a string, or inside a JSON string, since an integer beyond 2^53 loses its last digits", value);
  }
  if (typeof value !== "object" || value === null) return;
  for (const [key, inner] of Object.entries(value)) {
    checkIntegers(inner, Array.isArray(value) ? `${path}[${key}]` : `${path}.${key}`);
  }
}

function refuse(field: string, expected: string, found: unknown): never {
  const name = field.length > 200 ? `${field.slice(0, 200)}...` : field;
  throw new TypeError(`Expected ${name} to be ${expected}, found ${preview(found)}.`);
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
