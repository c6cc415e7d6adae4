// The methods of Python's strings and dicts that chat templates call.
import { type Callable, callable, type Dict, isList, isTrue, itemsOf, str, tuple, type Value } from "./values.ts";

// JavaScript's \s has U+FEFF, and lacks U+0085 and U+001C to U+001F.
const SPACE = String.raw`\p{White_Space}\x1c-\x1f`;
const IS_SPACE = new RegExp(`[${SPACE}]`, "u");
const WORD = new RegExp(`[^${SPACE}]+`, "gu");
// biome-ignore lint/suspicious/noControlCharactersInRegex: Python ends lines at them.
export const LINE_END: RegExp = /\r\n|[\n\v\f\r\x1c-\x1e\x85\u2028\u2029]/;

export function strip(text: string, characters: Value, sides: "start" | "end" | "both" = "both"): string {
  const goes = (unit: string): boolean =>
    typeof characters === "string" ? characters.includes(unit) : IS_SPACE.test(unit);
  let [start, end] = [0, text.length];
  while (sides !== "end" && start < end && goes(text[start])) start++;
  while (sides !== "start" && end > start && goes(text[end - 1])) end--;
  return text.slice(start, end);
}

function split(text: string, separator: Value, most: Value = -1n): string[] {
  const count = Number(most) < 0 ? Infinity : Number(most);
  if (typeof separator !== "string") {
    const words = [...text.matchAll(WORD)];
    return words.slice(0, count + 1).map((word, at) => (at < count ? word[0] : text.slice(word.index)));
  }
  if (separator === "") throw new Error("an empty separator");
  const parts = text.split(separator);
  return parts.length > count ? [...parts.slice(0, count), parts.slice(count).join(separator)] : parts;
}

export function replace(text: string, old: Value, next: Value, most?: Value): string {
  let left = most === undefined || most === null || Number(most) < 0 ? Infinity : Number(most);
  return text.replaceAll(str(old), (found) => (left-- > 0 ? str(next) : found));
}

export function capitalize(text: string): string {
  return text.replace(/^(.)(.*)/su, (_, first, rest) => first.toUpperCase() + rest.toLowerCase());
}

export const lengthOf = (text: string): bigint => BigInt(text.replace(/[\u{10000}-\u{10ffff}]/gu, " ").length);
const position = (text: string, at: number): bigint => (at < 0 ? -1n : lengthOf(text.slice(0, at)));
const reversed = (text: string): string => [...text].reverse().join("");
const anyOf = (given: Value): string[] => (isList(given) ? given : [given]).map(str);

/** Each method's parameters, and what it does. It takes no more arguments than it names. */
type Methods<Self> = Record<string, [string, (self: Self, ...values: Value[]) => Value]>;

const STRING_METHODS: Methods<string> = {
  strip: ["chars", (text, characters) => strip(text, characters)],
  lstrip: ["chars", (text, characters) => strip(text, characters, "start")],
  rstrip: ["chars", (text, characters) => strip(text, characters, "end")],
  split: ["sep maxsplit", split],
  rsplit: [
    "sep maxsplit",
    (text, separator, most) =>
      split(reversed(text), separator && reversed(str(separator)), most)
        .map(reversed)
        .reverse(),
  ],
  splitlines: ["", (text) => text.split(LINE_END).filter((line, at, all) => line !== "" || at < all.length - 1)],
  replace: ["old new count", replace],
  startswith: ["prefix", (text, prefixes) => anyOf(prefixes).some((prefix) => text.startsWith(prefix))],
  endswith: ["suffix", (text, suffixes) => anyOf(suffixes).some((suffix) => text.endsWith(suffix))],
  removeprefix: ["prefix", (text, prefix) => (text.startsWith(str(prefix)) ? text.slice(str(prefix).length) : text)],
  removesuffix: [
    "suffix",
    (text, end) => (isTrue(end) && text.endsWith(str(end)) ? text.slice(0, -str(end).length) : text),
  ],
  find: ["sub", (text, part) => position(text, text.indexOf(str(part)))],
  rfind: ["sub", (text, part) => position(text, text.lastIndexOf(str(part)))],
  count: ["sub", (text, part) => BigInt(split(text, part).length - 1)],
  join: ["iterable", (text, items) => itemsOf(items).map(str).join(text)],
  upper: ["", (text) => text.toUpperCase()],
  lower: ["", (text) => text.toLowerCase()],
  capitalize: ["", capitalize],
  title: ["", (text) => text.replace(/\p{Cased}+/gu, capitalize)],
  isdigit: ["", (text) => /^\p{Nd}+$/u.test(text)],
};

const DICT_METHODS: Methods<Dict> = {
  get: ["key default", (dict, key, absent = null) => (dict.has(key) ? dict.get(key) : absent)],
  items: ["", (dict) => Array.from(dict, (entry) => tuple(...entry))],
  keys: ["", (dict) => [...dict.keys()]],
  values: ["", (dict) => [...dict.values()]],
};

export function methodOf(self: Value, name: string): Callable | undefined {
  const methods = (
    typeof self === "string" ? STRING_METHODS : self instanceof Map ? DICT_METHODS : {}
  ) as Methods<Value>;
  if (!Object.hasOwn(methods, name)) return undefined;
  const [names, run] = methods[name];
  return callable(names, (...values) => {
    if (values.length > (names ? names.split(" ").length : 0)) throw new Error(`too many arguments for ${name}`);
    return run(self, ...values);
  });
}
