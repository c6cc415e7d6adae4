// Python's binary operators, and its slices.
import { compare, equal, isList, isNumber, itemsOf, type Value, wrongTypes } from "./values.ts";

type Operator = (a: Value, b: Value) => Value;

/** Integers stay exact, and any float makes the result one. */
function arithmetic(
  name: string,
  ints: (a: bigint, b: bigint) => Value,
  floats: (a: number, b: number) => number,
): Operator {
  return (a, b) => {
    if (!isNumber(a) || !isNumber(b)) throw wrongTypes(name, a, b);
    return typeof a === "number" || typeof b === "number" ? floats(Number(a), Number(b)) : ints(BigInt(a), BigInt(b));
  };
}

const modulo = (a: bigint, b: bigint): bigint => ((a % b) + b) % b;
const add = arithmetic(
  "add",
  (a, b) => a + b,
  (a, b) => a + b,
);
const multiply = arithmetic(
  "multiply",
  (a, b) => a * b,
  (a, b) => a * b,
);

function contains(item: Value, holder: Value): boolean {
  if (holder instanceof Map) return holder.has(item);
  if (typeof holder !== "string") return itemsOf(holder).some((other) => equal(item, other));
  if (typeof item !== "string") throw wrongTypes("search a string for", item);
  return holder.includes(item);
}

export const OPERATORS: Record<string, Operator> = {
  "==": equal,
  "!=": (a, b) => !equal(a, b),
  "<": (a, b) => compare(a, b) < 0,
  "<=": (a, b) => compare(a, b) <= 0,
  ">": (a, b) => compare(a, b) > 0,
  ">=": (a, b) => compare(a, b) >= 0,
  in: contains,
  "not in": (a, b) => !contains(a, b),
  "+"(a, b) {
    if (typeof a === "string" && typeof b === "string") return a + b;
    return isList(a) && isList(b) ? [...a, ...b] : add(a, b);
  },
  "*"(a, b) {
    const [text, count] = typeof a === "string" ? [a, b] : [b, a];
    return typeof text === "string" && isNumber(count) ? text.repeat(Math.max(0, Number(count))) : multiply(a, b);
  },
  "-": arithmetic(
    "subtract",
    (a, b) => a - b,
    (a, b) => a - b,
  ),
  "/": arithmetic(
    "divide",
    (a, b) => Number(a) / Number(b),
    (a, b) => a / b,
  ),
  "//": arithmetic(
    "divide",
    (a, b) => (a - modulo(a, b)) / b,
    (a, b) => Math.floor(a / b),
  ),
  "%": arithmetic("divide", modulo, (a, b) => (a % b) + (a % b && a < 0 !== b < 0 ? b : 0)),
  "**": arithmetic(
    "raise",
    (a, b) => (b < 0n ? Number(a) ** Number(b) : a ** b),
    (a, b) => a ** b,
  ),
};

export function slice(value: Value, start: Value, stop: Value, stride: Value): Value {
  if (typeof value !== "string" && !isList(value)) throw wrongTypes("slice", value);
  const items = itemsOf(value);
  const step = Number(stride ?? 1);
  if (!step) throw new Error("a slice without a step");
  const [low, high] = step > 0 ? [0, items.length] : [-1, items.length - 1];
  const bound = (given: Value, absent: number): number => {
    const at = Number(given);
    return isNumber(given) ? Math.min(high, Math.max(low, at < 0 ? at + items.length : at)) : absent;
  };
  const [from, to] = [bound(start, step > 0 ? low : high), bound(stop, step > 0 ? high : low)];
  const taken = Array.from({ length: Math.ceil((to - from) / step) }, (_, at) => items[from + at * step]);
  return typeof value === "string" ? taken.join("") : taken;
}
