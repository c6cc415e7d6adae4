// JSON as Python's module reads and writes it: integers of any size, 1.0 apart from 1, and keys in their order.
import { type JsonSize, MAX_NESTING } from "../json.ts";
import { compareText, type Dict, floatText, isList, type Value } from "./values.ts";

export interface Member {
  key: string;
  value: Value;
  /** The value as it was written. */
  source: string;
}

const SPACE = /[ \t\r\n]*/y;
/** Python reads integers of up to 4,300 digits. */
const SCALAR = /-?(?:0|[1-9]\d{0,4299})(?:\.\d+)?(?:[eE][+-]?\d+)?|NaN|-?Infinity|true|false|null/y;
const WORDS: Record<string, Value> = { true: true, false: false, null: null };

/** The members of the object that `text` is, duplicates included. Undefined if it is anything else. */
export function readMembers(text: string, size?: JsonSize): Member[] | undefined {
  let at = 0;
  const match = (pattern: RegExp): string => {
    pattern.lastIndex = at;
    const found = pattern.exec(text)?.[0];
    if (found === undefined) throw new SyntaxError();
    at += found.length;
    return found;
  };
  const take = (mark: string): boolean => {
    match(SPACE);
    if (text[at] !== mark) return false;
    at++;
    return true;
  };
  const expect = (mark: string): void => {
    if (!take(mark)) throw new SyntaxError();
  };

  function string(): string {
    expect('"');
    const start = at - 1;
    while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
    // Moonshot's code admits raw control characters.
    return JSON.parse(text.slice(start, ++at).replace(/[^ -\uffff]/g, (raw) => JSON.stringify(raw).slice(1, -1)));
  }

  function items<T>(end: string, item: () => T): T[] {
    if (take(end)) return [];
    const found = [item()];
    while (take(",")) found.push(item());
    expect(end);
    return found;
  }

  function member(depth: number): Member {
    const key = string();
    expect(":");
    match(SPACE);
    const start = at;
    return { key, value: value(depth), source: text.slice(start, at) };
  }

  function value(depth: number): Value {
    size?.count(depth);
    if (depth > MAX_NESTING) throw new SyntaxError();
    if (take("[")) return items("]", () => value(depth + 1));
    if (take("{")) return dictOf(items("}", () => member(depth + 1)));
    if (text[at] === '"') return string();
    const word = match(SCALAR);
    return word in WORDS ? WORDS[word] : /^-?\d+$/.test(word) ? BigInt(word) : Number(word);
  }

  try {
    expect("{");
    const members = items("}", () => member(1));
    match(SPACE);
    return at === text.length ? members : undefined;
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

export function dictOf(members: readonly Member[]): Dict {
  return new Map(members.map(({ key, value }) => [key, value]));
}

interface Layout {
  ensureAscii?: boolean;
  indent?: string;
  separators?: readonly string[];
  sortKeys?: boolean;
}

/** `json.dumps`, but with `ensure_ascii` off by default. */
export function dumps(root: Value, { ensureAscii, indent, separators, sortKeys }: Layout = {}): string {
  const [comma, colon] = separators ?? [indent === undefined ? ", " : ",", ": "];
  function write(value: Value, margin: string): string {
    if (typeof value === "bigint") return String(value);
    if (typeof value === "number") return Number.isFinite(value) ? floatText(value) : String(value);
    if (value === undefined || typeof value === "function") throw new Error("a value that JSON cannot hold");
    if (typeof value !== "object" || value === null) return JSON.stringify(value);

    const inner = margin && margin + indent;
    const wrap = (open: string, parts: string[], close: string): string =>
      parts.length === 0 ? open + close : open + inner + parts.join(comma + inner) + margin + close;
    if (isList(value))
      return wrap(
        "[",
        value.map((item) => write(item, inner)),
        "]",
      );
    const entries = Array.from(value, ([key, item]) => [typeof key === "string" ? key : write(key, ""), item] as const);
    if (sortKeys) entries.sort(([a], [b]) => compareText(a, b));
    return wrap(
      "{",
      entries.map(([key, item]) => JSON.stringify(key) + colon + write(item, inner)),
      "}",
    );
  }
  const text = write(root, indent === undefined ? "" : "\n");
  if (!ensureAscii) return text;
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  // Not the two private-use planes, where the stand-ins for typed markers lie.
  return text.replace(/[\x7f-\u{effff}]/gu, (character) => character.replace(/./gs, escaped));
}
