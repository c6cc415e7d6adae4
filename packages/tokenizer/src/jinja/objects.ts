// How Jinja reaches into a value, and the objects that it makes itself.
import { methodOf } from "../python/methods.ts";
import { type Callable, callable, type Dict, isList, isTrue, itemsOf, repr, type Value } from "../python/values.ts";

/** Jinja's sandbox has the same limit. */
const MAX_RANGE = 100_000;

/** Has attributes alone, so that `ns.items` is not a dict's method. */
export class Namespace extends Map<Value, Value> {}

/** The lists that are generators in Python, such as what `selectattr` gives. One is true even if it is empty. */
export const generators: WeakSet<readonly Value[]> = new WeakSet();

export function holds(condition: Value): boolean {
  return isTrue(condition) || (isList(condition) && generators.has(condition));
}

/** `holder.name`: a method comes before a key. */
export function attributeOf(holder: Value, name: string): Value {
  return (holder instanceof Namespace ? undefined : methodOf(holder, name)) ?? itemOf(holder, name);
}

/** `holder[key]`: a key comes before a method. */
export function itemOf(holder: Value, key: Value): Value {
  if (holder === undefined) throw new Error(`cannot take ${repr(key)} of something undefined`);
  if (holder instanceof Map && (holder.has(key) || holder instanceof Namespace)) return holder.get(key);
  if (typeof key === "string") return methodOf(holder, key);
  const isSequence = typeof holder === "string" || isList(holder);
  return isSequence && typeof key === "bigint" ? itemsOf(holder).at(Number(key)) : undefined;
}

const dict: Callable = ([source], named): Dict => {
  const entries = source instanceof Map ? source : (itemsOf(source) as [Value, Value][]);
  return new Map([...entries, ...named]);
};

export const GLOBALS: Record<string, Value> = {
  ...{ true: true, false: false, none: null, True: true, False: false, None: null },
  dict,
  namespace: (...given) => new Namespace(dict(...given) as Dict),
  range: callable("", (...bounds) => {
    const [start, stop, step = 1] = (bounds.length === 1 ? [0, ...bounds] : bounds).map(Number);
    const length = Math.ceil((stop - start) / step);
    if (!(length <= MAX_RANGE)) throw new Error(`a range of more than ${MAX_RANGE} numbers`);
    return Array.from({ length }, (_, at) => BigInt(start + at * step));
  }),
};
