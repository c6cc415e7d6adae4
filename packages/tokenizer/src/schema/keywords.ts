// Which keywords of JSON Schema can be enforced, and the form of each.
import { isObject, preview } from "../json.ts";
import { FORMATS } from "./pattern.ts";

export const TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"] as const;

export type Schema = boolean | Keywords;
type NumberKeyword = `${"min" | "max"}${"Length" | "Items" | "imum"}` | `exclusive${"Min" | "Max"}imum` | "multipleOf";

export interface Keywords
  extends Readonly<Partial<Record<NumberKeyword, number> & Record<"$ref" | "pattern" | "format", string>>> {
  readonly type?: string | readonly string[];
  readonly nullable?: boolean;
  readonly enum?: readonly unknown[];
  readonly const?: unknown;
  readonly allOf?: readonly Schema[];
  readonly anyOf?: readonly Schema[];
  readonly oneOf?: readonly Schema[];
  readonly prefixItems?: readonly Schema[];
  readonly items?: Schema | readonly Schema[];
  readonly additionalItems?: Schema;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: Schema;
  readonly propertyNames?: Schema;
  readonly required?: readonly string[];
}

type Form = readonly [expected: string, holds: (value: unknown) => boolean];

export const isSchema = (value: unknown): value is Schema => typeof value === "boolean" || isObject(value);
const isType = (value: unknown): boolean => TYPES.includes(value as never);
const listOf = (isItem: Form[1], value: unknown): boolean => Array.isArray(value) && value.every(isItem);

const COUNT: Form = ["a whole number, 0 or more", (value) => Number.isInteger(value) && (value as number) >= 0];
const NUMBER: Form = ["a number", Number.isFinite];
const TEXT: Form = ["a string", (value) => typeof value === "string"];
const SCHEMA: Form = ["a schema", isSchema];
const SCHEMAS: Form = ["a list of schemas", (value) => listOf(isSchema, value)];

const FORMS: Record<keyof Keywords, Form> = {
  ...{ minLength: COUNT, maxLength: COUNT, minItems: COUNT, maxItems: COUNT },
  ...{ minimum: NUMBER, maximum: NUMBER, exclusiveMinimum: NUMBER, exclusiveMaximum: NUMBER },
  ...{ $ref: TEXT, pattern: TEXT, format: TEXT },
  ...{ allOf: SCHEMAS, anyOf: SCHEMAS, oneOf: SCHEMAS, prefixItems: SCHEMAS },
  ...{ additionalProperties: SCHEMA, additionalItems: SCHEMA, propertyNames: SCHEMA },
  multipleOf: ["a number above 0", (value) => Number.isFinite(value) && (value as number) > 0],
  type: [`one of ${TYPES.join(", ")}, or a list of them`, (value) => isType(value) || listOf(isType, value)],
  nullable: ["true or false", (value) => typeof value === "boolean"],
  enum: ["a list", Array.isArray],
  const: ["a value", () => true],
  items: ["a schema", (value) => isSchema(value) || listOf(isSchema, value)],
  properties: ["an object of schemas", (value) => isObject(value) && Object.values(value as object).every(isSchema)],
  required: ["a list of names", (value) => listOf(TEXT[1], value)],
};

/** With the value, if any, at which the keyword asks for nothing. */
const UNENFORCEABLE = new Map<string, unknown>([
  ...["not", "if", "contains", "patternProperties", "maxProperties", "unevaluatedItems", "unevaluatedProperties"]
    .concat("dependencies", "dependentRequired", "dependentSchemas", "$dynamicRef", "$recursiveRef")
    .map((name) => [name, undefined] as const),
  ["uniqueItems", false],
  ["minProperties", 0],
]);
/** OpenAPI's, which limit no text. */
const FORMATS_WITHOUT_EFFECT = ["int32", "int64", "float", "double", "password", "binary"];

const simplified = (name: string): string => name.toLowerCase().replace(/[-_$]/g, "");
const BY_SIMPLIFIED = new Map(Object.keys(FORMS).map((name) => [simplified(name), name]));

/** An example of a value, or a wrapper around a schema, would pass for a schema that allows anything. */
export function isKeyword(name: string): boolean {
  return BY_SIMPLIFIED.has(simplified(name)) || UNENFORCEABLE.has(name) || /^(\$.*|title|description)$/.test(name);
}

/** Why a keyword cannot be enforced, and what to do. Others, such as `description`, limit nothing. */
export function faultOf(schema: Keywords, name: string): string | undefined {
  const value = schema[name as keyof Keywords];
  if (UNENFORCEABLE.has(name)) {
    return value === UNENFORCEABLE.get(name) ? undefined : "that keyword is not supported. Remove it";
  }
  const meant = BY_SIMPLIFIED.get(simplified(name));
  if (meant !== name) return meant && `there is no such keyword. Write \`${meant}\``;
  const [expected, holds] = FORMS[name as keyof Keywords];
  if (!holds(value)) return `it is ${preview(value)}. Make it ${expected}`;
  // Zod names formats of its own, and defines each by the pattern beside it.
  if (name !== "format" || schema.pattern || ![schema.type ?? "string"].flat().includes("string")) return undefined;
  if (FORMATS.has(value as string) || FORMATS_WITHOUT_EFFECT.includes(value as string)) return undefined;
  return `${preview(value)} is none of ${[...FORMATS.keys()].join(", ")}. Use \`pattern\``;
}
