// Tells a template's model what JSON is wanted. The grammar only keeps it from writing anything else.
import { type ChatRequest, schemaToShow } from "../chat-request.ts";
import { dumps } from "../python/json.ts";
import { fromJs } from "../python/values.ts";
import type { Message } from "./past-calls.ts";

/**
 * At the start of the chat, so that jobs with one schema share its tokens. A new system message would take the place
 * of the template's own, so it is made only for a template that reads the schema from there.
 */
export function withResponseFormat(
  messages: readonly Message[],
  format: ChatRequest["response_format"],
  readsSchema: boolean,
): readonly Message[] {
  if (!format || format.type === "text") return messages;
  const schema = format.type === "json_schema" ? fromJs(schemaToShow(format.json_schema)) : undefined;
  const [first, ...rest] = messages;
  const isSystem = first.role === "system";
  if (readsSchema && schema) {
    return [
      { ...(isSystem ? first : { role: "system", content: "" }), response_format: schema },
      ...(isSystem ? rest : messages),
    ];
  }
  const instruction = schema
    ? `Reply only with JSON that fits this schema:\n${dumps(schema)}`
    : "Reply only with a JSON object.";
  return [
    { ...first, content: (isSystem ? [first.content, instruction] : [instruction, first.content]).join("\n\n") },
    ...rest,
  ];
}
