// Python's values, since models were trained on text that Python wrote. An int is a bigint, and a float a number.

/** `undefined` is Jinja's Undefined, and a frozen array is a tuple. */
export type Value = undefined | null | boolean | bigint | number | string | readonly Value[] | Dict | Callable;
export type Dict = Map<Value, Value>;
export type Callable = (positional: readonly Value[], named: ReadonlyMap<string, Value>) => Value;

export const isList = (value: Value): value is readonly Value[] => Array.isArray(value);

/** What Python would read after a trip over HTTP: no undefined, no dates, no class instances. */
export function fromJs(given: unknown): Value {
  const value = (given as { toJSON?(): unknown } | null | undefined)?.toJSON?.() ?? given;
  if (typeof value === "number") {
    if (!Number.isFinite(value)) return null;
    return /^-?\d+$/.test(String(value)) ? BigInt(String(value)) : value;
  }
  if (typeof value === "string" || typeof value === "boolean" || typeof value === "bigint") return value;
  if (typeof value !== "object" || value === null) return null;
  if (Array.isArray(value)) return value.map(fromJs);
  if (value instanceof Map) return value;
  return new Map(Object.entries(value).flatMap(([key, item]) => (item === undefined ? [] : [[key, fromJs(item)]])));
}

export function floatText(value: number): string {
  if (!Number.isFinite(value))
    return String(value)
      .slice(0, value < 0 ? 4 : 3)
      .toLowerCase();
  const size = Math.abs(value);
  if (size >= 1e16 || (size > 0 && size < 1e-4)) return value.toExponential().replace(/(?<=e.)\d$/, "0$&");
  return Object.is(value, -0) ? "-0.0" : Number.isInteger(value) ? `${value}.0` : String(value);
}

/** UTF-8 bytes sort like code points. UTF-16 units do not. */
export function compareText(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

export const tuple = (...items: Value[]): readonly Value[] => Object.freeze(items);

export function isTrue(value: Value): boolean {
  if (isList(value)) return value.length > 0;
  return value instanceof Map ? value.size > 0 : Boolean(value) || Number.isNaN(value);
}

export function isNumber(value: Value): value is boolean | bigint | number {
  return typeof value === "boolean" || typeof value === "bigint" || typeof value === "number";
}

export function equal(a: Value, b: Value): boolean {
  if (isNumber(a) && isNumber(b)) return compare(a, b) === 0;
  if (isList(a) && isList(b)) return a.length === b.length && a.every((item, at) => equal(item, b[at]));
  if (!(a instanceof Map && b instanceof Map)) return a === b;
  return a.size === b.size && [...a].every(([key, item]) => b.has(key) && equal(item, b.get(key)));
}

export function compare(a: Value, b: Value): number {
  if (isNumber(a) && isNumber(b)) return a < b ? -1 : a > b ? 1 : a <= b ? 0 : Number.NaN;
  if (typeof a === "string" && typeof b === "string") return compareText(a, b);
  if (!(isList(a) && isList(b))) throw wrongTypes("compare", a, b);
  const at = a.findIndex((item, index) => !equal(item, b[index]));
  return at >= 0 && at < b.length ? compare(a[at], b[at]) : a.length - b.length;
}

/** What a loop goes over. */
export function itemsOf(value: Value): readonly Value[] {
  if (isList(value)) return value;
  if (value instanceof Map) return [...value.keys()];
  if (typeof value === "string" || value === undefined) return [...(value ?? "")];
  throw wrongTypes("iterate over", value);
}

export function str(value: Value): string {
  return typeof value === "string" || value === undefined ? (value ?? "") : repr(value);
}

export function repr(value: Value): string {
  if (typeof value === "string") return quoted(value);
  if (typeof value === "number") return floatText(value);
  if (typeof value === "boolean") return value ? "True" : "False";
  if (value instanceof Map) return `{${Array.from(value, (entry) => entry.map(repr).join(": ")).join(", ")}}`;
  if (typeof value === "function") return "<function>";
  if (!isList(value)) return value === null ? "None" : String(value ?? "Undefined");
  const items = value.map(repr).join(", ");
  return Object.isFrozen(value) ? `(${items}${value.length === 1 ? "," : ""})` : `[${items}]`;
}

const ESCAPES: Record<string, string> = { "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t", "'": "\\'" };

/** The two private-use planes are not escaped, since the stand-ins for typed markers lie there. */
function quoted(text: string): string {
  const mark = text.includes("'") && !text.includes('"') ? '"' : "'";
  const escaped = text.replace(/(?![ \u{f0000}-\u{10ffff}])[\\'\p{C}\p{Z}]/gu, (character) => {
    if (character === "'" && mark === '"') return character;
    const code = (character.codePointAt(0) as number).toString(16);
    const [letter, digits] = code.length <= 2 ? ["x", 2] : code.length <= 4 ? ["u", 4] : ["U", 8];
    return ESCAPES[character] ?? `\\${letter}${code.padStart(digits, "0")}`;
  });
  return mark + escaped + mark;
}

export function wrongTypes(action: string, ...values: Value[]): Error {
  const typeOf = (value: Value): string =>
    value === null ? "none" : isList(value) ? "list" : value instanceof Map ? "dict" : typeof value;
  return new Error(`cannot ${action} ${values.map(typeOf).join(" and ").replaceAll("bigint", "int")}`);
}

/** A function whose arguments may be given by position or by these names. One that is left out is undefined. */
export function callable(names: string, run: (...values: Value[]) => Value): Callable {
  const parameters = names.split(" ");
  return (positional, named) => {
    const values = [...positional];
    for (const [name, value] of named) {
      if (!parameters.includes(name)) throw new Error(`an unexpected argument ${name}`);
      values[parameters.indexOf(name)] = value;
    }
    return run(...values);
  };
}
