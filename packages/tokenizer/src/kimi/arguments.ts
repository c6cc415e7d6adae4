// A tool call's arguments, between OpenAI's JSON text and K3's one element for each argument.
// Values keep their source text both ways, so that a call renders next turn as the model wrote it.
import { spacedJson } from "./python-json.ts";

export interface Argument {
  key: string;
  /** string, number, boolean, null, object or array. */
  type: string;
  /** A string's characters, or the JSON text of any other value. */
  text: string;
}

const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
const TOKEN = new RegExp(String.raw`[ \t\r\n]*(${STRING}|[{}[\]:,]|[\w.+-]+)`, "gy");
const TYPE_BY_START: Record<string, string> = { "{": "object", "[": "array", t: "boolean", f: "boolean", n: "null" };

/** Undefined for a string that does not start with a JSON object. Keeps order and duplicate keys. */
export function splitArguments(given: string | object | null | undefined): Argument[] | undefined {
  if (!given) return [];
  const source = typeof given === "string" ? given : spacedJson(given);
  const tokens = firstObject(source);
  if (!tokens) return undefined;

  const found: Argument[] = [];
  // At depth 1 the tokens run: key, colon, the value's first token, its last if it has brackets, then a comma.
  const outer = tokens.filter(({ depth }) => depth === 1);
  for (const [at, colon] of outer.entries()) {
    if (colon.json !== ":") continue;
    const key: string = JSON.parse((outer[at - 1] as Token).json);
    const first = outer[at + 1] as Token;
    const last = first.json === "{" || first.json === "[" ? (outer[at + 2] as Token) : first;
    if (first.json.startsWith('"')) found.push({ key, type: "string", text: JSON.parse(first.json) });
    else {
      const type = TYPE_BY_START[first.json.charAt(0)] ?? "number";
      found.push({ key, type, text: source.slice(first.start, last.end) });
    }
  }
  return found;
}

/** The result is always valid JSON: a value that is not becomes a string. */
export function joinArguments(parts: readonly Argument[]): string {
  const members = parts.map(({ key, type, text }) => {
    return `${JSON.stringify(key)}:${type !== "string" && isJson(text) ? text : JSON.stringify(text)}`;
  });
  return `{${members.join(",")}}`;
}

interface Token {
  /** The token in strict JSON. */
  json: string;
  start: number;
  end: number;
  /** How many brackets enclose it. */
  depth: number;
}

/** The tokens of the object that `source` starts with, if it does. Whatever follows the object is ignored. */
function firstObject(source: string): Token[] | undefined {
  const tokens: Token[] = [];
  let depth = 0;
  for (const { 0: spaced, 1: text = "", index } of source.matchAll(TOKEN)) {
    const end = index + spaced.length;
    if (text === "}" || text === "]") depth--;
    tokens.push({ json: strictJson(text), start: end - text.length, end, depth });
    if (text === "{" || text === "[") depth++;
    if (depth <= 0) break;
  }
  return tokens[0]?.json === "{" && isJson(tokens.map(({ json }) => json).join(" ")) ? tokens : undefined;
}

/** The reference also admits NaN, Infinity, and raw control characters in strings. */
function strictJson(token: string): string {
  if (/^(NaN|-?Infinity)$/.test(token)) return "0";
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is being escaped.
  return token.replace(/\\.|[\0-\x1f]/gs, (match) => (match.length > 1 ? match : JSON.stringify(match).slice(1, -1)));
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
