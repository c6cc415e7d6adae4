// Jinja's filters and tests, with transformers' tojson.
import { dumps } from "../python/json.ts";
import { capitalize, LINE_END, lengthOf, replace, strip } from "../python/methods.ts";
import { OPERATORS } from "../python/operators.ts";
import {
  type Callable,
  callable,
  compare,
  equal,
  isList,
  isNumber,
  isTrue,
  itemsOf,
  repr,
  str,
  tuple,
  type Value,
  wrongTypes,
} from "../python/values.ts";
import { generators, holds, itemOf } from "./objects.ts";

const isIterable = (value: Value): boolean =>
  value === undefined || typeof value === "string" || isList(value) || value instanceof Map;
const isMultiple = (value: Value, of: Value): boolean => equal(OPERATORS["%"](value, of), 0n);

const TESTS: Record<string, (value: Value, other: Value) => Value> = {
  ...OPERATORS,
  ...{ eq: equal, equalto: equal, ne: OPERATORS["!="], lt: OPERATORS["<"], le: OPERATORS["<="] },
  ...{ gt: OPERATORS[">"], ge: OPERATORS[">="], lessthan: OPERATORS["<"], greaterthan: OPERATORS[">"] },
  defined: (value) => value !== undefined,
  undefined: (value) => value === undefined,
  none: (value) => value === null,
  true: (value) => value === true,
  false: (value) => value === false,
  sameas: (value, other) => value === other,
  boolean: (value) => typeof value === "boolean",
  integer: (value) => typeof value === "bigint",
  float: (value) => typeof value === "number",
  number: isNumber,
  string: (value) => typeof value === "string",
  mapping: (value) => value instanceof Map,
  iterable: isIterable,
  sequence: isIterable,
  callable: (value) => typeof value === "function" || value === undefined,
  even: (value) => isMultiple(value, 2n),
  odd: (value) => !isMultiple(value, 2n),
  divisibleby: isMultiple,
  lower: (value) => /^[^\p{Lu}\p{Ll}]*\p{Ll}\P{Lu}*$/u.test(str(value)),
  upper: (value) => /^[^\p{Lu}\p{Ll}]*\p{Lu}\P{Ll}*$/u.test(str(value)),
};

function passes(name: Value, value: Value, other: Value): boolean {
  if (!Object.hasOwn(TESTS, str(name))) throw new Error(`an unknown test ${str(name)}`);
  return isTrue(TESTS[str(name)](value, other));
}

function generator(items: Value[]): Value {
  generators.add(items);
  return items;
}

/** `path` is like `function.name` or `0`. */
function follow(value: Value, path: Value): Value {
  const keys = path === undefined || path === null ? [] : str(path).split(".");
  return keys.reduce((holder, key) => itemOf(holder, /^\d+$/.test(key) ? BigInt(key) : key), value);
}

function keyOf(item: Value, caseSensitive: Value, path: Value): Value {
  const key = follow(item, path);
  return typeof key === "string" && !isTrue(caseSensitive) ? key.toLowerCase() : key;
}

function sorted(items: Value, reverse: Value, caseSensitive: Value, path: Value): Value[] {
  const sign = isTrue(reverse) ? -1 : 1;
  const keyed = itemsOf(items).map((item) => ({ item, key: keyOf(item, caseSensitive, path) }));
  return keyed.sort((a, b) => (equal(a.key, b.key) ? 0 : sign * compare(a.key, b.key))).map(({ item }) => item);
}

function selector(keeps: boolean, hasPath: boolean): Callable {
  return ([items, ...rest]) => {
    const [path, test, other] = hasPath ? rest : [null, ...rest];
    const matches = (value: Value): boolean => (test === undefined ? holds(value) : passes(test, value, other));
    return generator(itemsOf(items || []).filter((item) => matches(follow(item, path)) === keeps));
  };
}

function entriesOf(dict: Value): Value[] {
  if (!(dict instanceof Map)) throw wrongTypes("take the items of", dict);
  return Array.from(dict, (entry) => tuple(...entry));
}

function floatOf(value: Value): number | undefined {
  const isNumeral = typeof value === "string" && /^\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i.test(value);
  return isNumeral || isNumber(value) ? Number(value) : undefined;
}

const padding = (width: Value): string => (typeof width === "string" ? width : " ".repeat(Math.max(0, Number(width))));
const length = callable("", (value) => (typeof value === "string" ? lengthOf(value) : BigInt(itemsOf(value).length)));
const orDefault = callable("value default_value boolean", (value, absent = "", boolean) =>
  value === undefined || (isTrue(boolean) && !holds(value)) ? absent : value,
);

const FILTERS: Record<string, Callable> = {
  tojson: callable("x ensure_ascii indent separators sort_keys", (value, ascii, indent = null, separators, sort) =>
    dumps(value, {
      ensureAscii: isTrue(ascii),
      indent: indent === null ? undefined : padding(indent),
      separators: isList(separators) ? separators.map(str) : undefined,
      sortKeys: isTrue(sort),
    }),
  ),
  string: callable("", str),
  safe: callable("", str),
  trim: callable("value chars", (value, characters) => strip(str(value), characters)),
  upper: callable("", (value) => str(value).toUpperCase()),
  lower: callable("", (value) => str(value).toLowerCase()),
  capitalize: callable("", (value) => capitalize(str(value))),
  title: callable("", (value) => str(value).replace(/[^-\s({[<]+/g, capitalize)),
  replace: callable("s old new count", (value, old, next, count) => replace(str(value), old, next, count)),
  indent: callable("s width first blank", (value, width = 4n, first, blank) => {
    const lines = `${str(value)}\n`.split(LINE_END).slice(0, -1);
    const isIndented = (line: string, at: number): boolean => (at === 0 ? isTrue(first) : line !== "" || isTrue(blank));
    return lines.map((line, at) => (isIndented(line, at) ? padding(width) + line : line)).join("\n");
  }),
  int: callable("value default", (value, absent = 0n) => {
    if (/^\s*-?\d+\s*$/.test(str(value))) return BigInt(str(value));
    return Number.isFinite(floatOf(value)) ? BigInt(Math.trunc(floatOf(value) as number)) : absent;
  }),
  float: callable("value default", (value, absent = 0) => floatOf(value) ?? absent),
  abs: callable("", (value) => (compare(value, 0n) < 0 ? OPERATORS["-"](0n, value) : value)),
  default: orDefault,
  d: orDefault,
  length,
  count: length,
  list: callable("", (items) => [...itemsOf(items)]),
  first: callable("", (items) => itemsOf(items)[0]),
  last: callable("", (items) => itemsOf(items).at(-1)),
  reverse: callable("", (items) => {
    const backwards = [...itemsOf(items)].reverse();
    return typeof items === "string" ? backwards.join("") : backwards;
  }),
  join: callable("value d attribute", (items, separator, path) =>
    itemsOf(items)
      .map((item) => str(follow(item, path)))
      .join(str(separator)),
  ),
  items: callable("", (dict = new Map()) => generator(entriesOf(dict))),
  sort: callable("value reverse case_sensitive attribute", sorted),
  dictsort: callable("value case_sensitive by reverse", (dict, caseSensitive, by, reverse) =>
    sorted(entriesOf(dict), reverse, caseSensitive, by === "value" ? 1n : 0n),
  ),
  min: callable("value case_sensitive attribute", (items, cased, path) => sorted(items, false, cased, path)[0]),
  max: callable("value case_sensitive attribute", (items, cased, path) => sorted(items, true, cased, path)[0]),
  sum: callable("iterable attribute start", (items, path, start = 0n) =>
    itemsOf(items).reduce((sum, item) => OPERATORS["+"](sum, follow(item, path)), start),
  ),
  unique: callable("value case_sensitive attribute", (items, caseSensitive, path) => {
    const seen = new Set<string>();
    return generator(
      itemsOf(items).filter((item) => seen.size < seen.add(repr(keyOf(item, caseSensitive, path))).size),
    );
  }),
  select: selector(true, false),
  reject: selector(false, false),
  selectattr: selector(true, true),
  rejectattr: selector(false, true),
  map([items, name, ...rest], named) {
    const attribute = (item: Value): Value => {
      const found = follow(item, named.get("attribute"));
      return found === undefined ? (named.get("default") ?? undefined) : found;
    };
    const filtered = (item: Value): Value => filterNamed(str(name))([item, ...rest], named);
    return generator(itemsOf(items || []).map(name === undefined ? attribute : filtered));
  },
};

export function filterNamed(name: string): Callable {
  if (Object.hasOwn(FILTERS, name)) return FILTERS[name];
  const [, not, test] = /^is (not )?(.+)/.exec(name) ?? [];
  if (test === undefined) throw new Error(`an unknown filter ${name}`);
  return ([value, other]) => passes(test, value, other) === (not === undefined);
}
