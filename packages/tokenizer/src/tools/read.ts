// Reads what stands between the tags of a tool call.
import { type Argument, joinArguments } from "../arguments.ts";
import { type ChatRequest, declaredFunctions } from "../chat-request.ts";
import { preview } from "../json.ts";
import { dumps, type Member, readMembers } from "../python/json.ts";
import { isList, type Value } from "../python/values.ts";
import { isSchema } from "../schema/keywords.ts";
import { SchemaBudget, SchemaReader } from "../schema/reader.ts";
import { anyOf, wellFormed } from "../text.ts";
import type { ToolCall } from "../tokenizer.ts";
import { finish } from "../work.ts";
import { jsonKeyOf, type ToolFormat } from "./formats.ts";

/** The JSON types that a tool's argument may have. */
export type ArgumentTypes = (tool: string, key: string) => ReadonlySet<string>;

/** Reads a schema as the grammar does, so that the two agree on what an argument without quotes is. */
export function argumentTypesOf(request: ChatRequest): ArgumentTypes {
  const readers = new Map<string, SchemaReader>();
  return (tool, key) => {
    const parameters = declaredFunctions(request).get(tool)?.parameters;
    if (!isSchema(parameters)) return new Set();
    const reader = readers.get(tool) ?? new SchemaReader(parameters, preview(tool), new SchemaBudget(), true);
    return readers.set(tool, reader) && finish(reader.argumentTypes(key));
  };
}

/** Undefined if the text is no call. */
export function readCalls(format: ToolFormat, text: string, typesOf: ArgumentTypes): ToolCall[] | undefined {
  const key = jsonKeyOf(format);
  const calls = key ? jsonBodies(format, text).map((body) => jsonCall(body, key)) : [taggedCall(format, text, typesOf)];
  if (calls.length === 0 || !calls.every((call) => call !== undefined)) return undefined;
  // An escape in a JSON string can spell half a character.
  return calls.map((call) => ({ name: wellFormed(call.name), arguments: wellFormed(call.arguments) }));
}

function parsed(json: string): Value {
  const members = readMembers(`{"": ${json}}`);
  return members?.length === 1 ? members[0].value : undefined;
}

function jsonBodies(format: ToolFormat, text: string): (Member[] | undefined)[] {
  const list = format.isList ? parsed(text) : undefined;
  return isList(list) ? list.map((item) => readMembers(dumps(item))) : [readMembers(text)];
}

/** The arguments keep their source text, so that a call renders next turn as the model wrote it. */
function jsonCall(members: Member[] | undefined, argumentsKey: string): ToolCall | undefined {
  const name = members?.find(({ key }) => key === "name")?.value;
  const given = members?.find(({ key }) => key === argumentsKey);
  // Other members without the arguments make it an answer in JSON, or a call whose arguments would be lost.
  if (typeof name !== "string" || (!given && members?.length !== 1)) return undefined;
  return { name, arguments: typeof given?.value === "string" ? given.value : (given?.source ?? "{}") };
}

const SLOTS: Record<string, string> = {
  "{name}": String.raw`(?<name>[^\s<>"]{1,256})`,
  "{index}": String.raw`\d+`,
  "{arguments}": "(?<given>.*)",
  "{key}": '(?<key>[^<>"]*)',
  "{isString}": "(?<isString>true|false)",
  "{value}": "(?<value>.*?)",
};

/** Space between tags is free. Beside a value, only the format's own line break is layout. */
function sourceOf(pattern: string): string {
  // Splitting on a capturing group leaves the slots at the odd positions.
  const parts = pattern.trim().split(/(\n?\{value\}\n?|\{\w+\})/);
  const sources = parts.map((part, at) => {
    if (at % 2 === 1) return part.replaceAll("\n", "\\n?").replace(/\{\w+\}/, (slot) => SLOTS[slot]);
    return part && anyOf([part]).replaceAll("\n", "").replaceAll("><", ">\\s*<");
  });
  return sources.join("");
}

function taggedCall(format: ToolFormat, text: string, typesOf: ArgumentTypes): ToolCall | undefined {
  const { name, given = "" } = new RegExp(`^${sourceOf(format.body)}$`, "s").exec(text.trim())?.groups ?? {};
  if (name === undefined) return undefined;
  const rest = given.trim();
  if (!format.argument) return { name, arguments: rest || "{}" };

  // A value may hold its own closing tag, so it ends only where another argument or the call's end follows.
  const opening = anyOf([format.argument.slice(0, format.argument.indexOf("{"))]);
  const pattern = new RegExp(`${sourceOf(format.argument)}\\s*(?=${opening}|$)`, "gsy");
  const found = [...rest.matchAll(pattern)];
  if (found.reduce((length, [whole]) => length + whole.length, 0) < rest.length) return undefined;
  const parts = found.map(({ groups: { key, value: text, isString } = {} }) =>
    isString ? { key, type: isString === "true" ? "string" : "json", text } : typed(key, text, typesOf(name, key)),
  );
  return { name, arguments: joinArguments(parts) };
}

/** Templates print these as Python does, and models learn it. */
const PYTHON_WORDS: Record<string, string> = { True: "true", False: "false", None: "null" };

/** A text is read as JSON unless the schema allows a string and not what that JSON is. */
function typed(key: string, text: string, types: ReadonlySet<string>): Argument {
  const json = text.trim().replace(/^(True|False|None)$/, (word) => PYTHON_WORDS[word]);
  const value = parsed(json);
  const type = value === null ? "null" : isList(value) ? "array" : typeof value === "bigint" ? "number" : typeof value;
  const isText = value === undefined || type === "string" || (types.has("string") && !types.has(type));
  return isText ? { key, type: "string", text } : { key, type, text: json };
}
