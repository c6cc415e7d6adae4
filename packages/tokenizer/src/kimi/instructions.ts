// The system messages that K3's chat format adds by itself. The model was trained on these exact words.
import { dumps } from "../python/json.ts";
import { fromJs } from "../python/values.ts";

export function tools(declarations: readonly object[]): string {
  return `# Tools\nHere are the available tools, described in JSONSchema.\n\n${fenced(declarations)}`;
}

export function moreTools(declarations: readonly object[]): string {
  return (
    "## New Tools Available\nThe system dynamically extends the toolset via lazy-loading.\n" +
    "You have access to all existing and extended tools.\n" +
    `Here are the specs for the extended tools.\n\n${fenced(declarations)}`
  );
}

/** The text names `medium`, but the reference refuses it. */
export function effort(level: string): string {
  return (
    "`thinking_effort` guides on how much to think in your thinking channel (not including the response channel), " +
    "supported values include `low`, `medium`, `high`, and `max`.\n" +
    `Now the system is invoked with \`thinking_effort=${level}\`.`
  );
}

export function toolChoice(choice: "required" | "none"): string {
  const rule = choice === "required" ? "MUST call tools" : "MUST NOT call any tools";
  return `The system is invoked with \`tool_choice=${choice}\`.\nYou ${rule} in the next message.`;
}

export function jsonObject(): string {
  return rawJson("json_object");
}

export function jsonSchema(schema: object): string {
  return `${rawJson("json_schema")}\nThe JSON data must match the following schema:\n${fenced(schema)}`;
}

function rawJson(format: string): string {
  return (
    `The system is invoked with \`response_format=${format}\`.\n` +
    "Your response must be raw JSON data without markdown code blocks (```json) or any additional formatting."
  );
}

function fenced(value: object): string {
  return `\`\`\`json\n${dumps(fromJs(value), { separators: [",", ":"], sortKeys: true })}\n\`\`\``;
}
