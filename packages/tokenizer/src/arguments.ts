// A tool call's arguments, between OpenAI's JSON text and the formats that have one element for each argument.
// Values keep their source text both ways, so that a call renders next turn as the model wrote it.
import { dumps, readMembers } from "./python/json.ts";
import { fromJs } from "./python/values.ts";

export interface Argument {
  key: string;
  /** string, number, boolean, null, object or array. */
  type: string;
  /** A string's characters, or the JSON text of any other value. */
  text: string;
}

const TYPE_BY_START: Record<string, string> = { "{": "object", "[": "array", t: "boolean", f: "boolean", n: "null" };

/** Undefined for a string that is not a JSON object. Keeps order and duplicate keys. */
export function splitArguments(given: string | object | null | undefined): Argument[] | undefined {
  if (!given) return [];
  return readMembers(typeof given === "string" ? given : dumps(fromJs(given)))?.map(({ key, value, source }) =>
    typeof value === "string"
      ? { key, type: "string", text: value }
      : { key, type: TYPE_BY_START[source.charAt(0)] ?? "number", text: source },
  );
}

/** The result is always valid JSON: a value that is not becomes a string. */
export function joinArguments(parts: readonly Argument[]): string {
  const members = parts.map(({ key, type, text }) => {
    return `${JSON.stringify(key)}:${type !== "string" && isJson(text) ? text : JSON.stringify(text)}`;
  });
  return `{${members.join(",")}}`;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
