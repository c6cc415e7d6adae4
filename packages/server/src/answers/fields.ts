// Reads a request's fields with zod. Each schema's message says what was expected, and the first fault is the only one.
import { quote } from "@k3-engine/expert-store/internal";
import { z } from "zod";
import { ApiError } from "./errors.ts";
import { isRecord } from "./json.ts";

export { MAX_STOPS, MAX_TEXT_LENGTH } from "@k3-engine/moe-runtime/internal";

export function whole(min: number, max?: number): z.ZodInt {
  const expected = max === undefined ? `a whole number, ${min} or more` : `a whole number from ${min} to ${max}`;
  return z
    .int(expected)
    .min(min, expected)
    .max(max ?? Number.MAX_SAFE_INTEGER, expected);
}

export const flag: z.ZodBoolean = z.boolean("true or false");
export const text: z.ZodString = z.string("a string");
/** Not z.record, whose copy would lose a key named __proto__. */
export const anyObject: z.ZodType<Record<string, unknown>> = z.custom<Record<string, unknown>>(isRecord, "an object");

const anyOf = (values: readonly string[]): string =>
  new Intl.ListFormat("en-GB", { type: "disjunction" }).format(values.map((value) => `"${value}"`));

export function oneOf<const Value extends string>(...values: Value[]): z.ZodType<Value> {
  return z.enum(values, anyOf(values));
}

/** An object with no other fields than these, and than those that cannot change an answer. Null counts as absent. */
export function fields<Shape extends z.ZodRawShape>(
  shape: Shape,
  ...withoutEffect: string[]
): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const counts = ([name, value]: [string, unknown]): boolean => value !== null && !withoutEffect.includes(name);
  const given = (value: unknown): unknown =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).filter(counts)) : value;
  return z.preprocess(given, z.strictObject(shape, "an object")) as z.ZodType<z.output<z.ZodObject<Shape>>>;
}

/** Unlike z.array it stops at the first wrong item: a fault for each would take gigabytes for one large body. */
export function listOf<Item>(item: z.ZodType<Item>, expected = "a list"): z.ZodType<Item[]> {
  return z.custom<unknown[]>(Array.isArray, expected).transform((values, context) => {
    const items: Item[] = [];
    for (const [at, value] of values.entries()) {
      items.push(parseInto(context, item, value, at));
      if (context.issues.length > 0) break;
    }
    return items;
  });
}

/** A list, for which a string may stand as the item that `itemOf` makes of it. */
export function textOrList<Item>(item: z.ZodType<Item>, itemOf: (text: string) => object): z.ZodType<Item[]> {
  const asList = (value: unknown): unknown => (typeof value === "string" ? [itemOf(value)] : value);
  return z.preprocess(asList, listOf(item, "a string or a list"));
}

/** An object whose field `key` names its schema, which gets the other fields. */
export function tagged<Schemas extends Record<string, z.ZodType>>(
  key: string,
  schemas: Schemas,
  byDefault?: keyof Schemas,
): z.ZodType<z.output<Schemas[keyof Schemas]>> {
  const tag = oneOf(...Object.keys(schemas));
  return anyObject.transform(({ [key]: given, ...rest }, context) => {
    const name = parseInto(context, tag, given ?? byDefault, key);
    return context.issues.length > 0 ? z.NEVER : parseInto(context, schemas[name], rest);
  }) as z.ZodType<z.output<Schemas[keyof Schemas]>>;
}

function parseInto<T>(context: z.RefinementCtx, schema: z.ZodType<T>, input: unknown, ...path: PropertyKey[]): T {
  const { data, error } = schema.safeParse(input);
  const fault = error && faultOf(error);
  if (fault) context.issues.push({ code: "custom", input, message: fault.message, path: [...path, ...fault.path] });
  return data as T;
}

const UNKNOWN = "left out";

function faultOf({ issues: [issue] }: z.ZodError): { path: PropertyKey[]; message: string } {
  return issue.code === "unrecognized_keys" ? { path: [...issue.path, issue.keys[0]], message: UNKNOWN } : issue;
}

/** Throws a 400 that names the first wrong field. */
export function readFields<T>(schema: z.ZodType<T>, body: unknown): T {
  if (!isRecord(body)) throw new ApiError(400, `Expected the request to be a JSON object, found ${quote(body)}.`);
  const { data, error } = schema.safeParse(body);
  if (!error) return data;
  const { path, message } = faultOf(error);
  const param = z.core.toDotPath(path);
  if (message === UNKNOWN) throw unsupportedField(param);
  const found = path.reduce<unknown>((value, key) => (value as Record<PropertyKey, unknown>)?.[key], body);
  if (found == null) throw new ApiError(400, `Expected \`${param}\`, found none. Add it.`, { param });
  throw new ApiError(400, `Expected \`${param}\` to be ${message}, found ${quote(found)}.`, { param });
}

export function unsupportedField(param: string, remedy = "Remove it."): ApiError {
  const message = `The parameter ${quote(param)} is not supported here. ${remedy}`;
  return new ApiError(400, message, { code: "unsupported_parameter", param });
}
