// Seeded schemas of every supported kind, and Ajv as the judge of replies.
import { Ajv2020 } from "ajv/dist/2020.js";
import { fullFormats } from "ajv-formats/dist/formats.js";
import { FORMATS } from "../schema/pattern.ts";

export type Random = () => number;

export function seeded(seed: number): Random {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

export const PATTERNS = [
  "^[A-Z]{2}-\\d{3,5}$",
  "^(ab|c\\.|é)+$",
  '^[\\\\"\\n]{1,3}$',
  "^.{2,6}$",
  "^\\p{Lu}\\p{Ll}{0,3}$",
  "^(?!a)(?=.*b)[abc]{3}$",
  "^(😀|[^ -~]){2}$",
  "(^|,)x\\d$",
  "^\\s?\\w?(z|$)",
];

/** An object, as tools and OpenAI's strict mode want at the top. */
export function randomSchema(random: Random): object {
  const whole = (below: number) => Math.floor(random() * below);
  const pick = <T>(list: readonly T[]) => list[whole(list.length)];
  const range = (scale: number, places: number) => {
    const low = (whole(2 * scale) - scale) / 10 ** places;
    return {
      [pick(["minimum", "exclusiveMinimum"])]: low,
      [pick(["maximum", "exclusiveMaximum"])]: low + (20 + whole(scale)) / 10 ** places,
    };
  };
  const leaves = [
    () => ({ type: pick(["null", "boolean", "integer", "number"]) }),
    () => ({ type: "string", minLength: whole(3), maxLength: 3 + whole(6) }),
    () => ({ type: "string", pattern: pick(PATTERNS), maxLength: 9 }),
    () => ({ type: "string", format: pick([...FORMATS.keys()]), maxLength: 40 }),
    () => ({ type: "integer", ...range(pick([5, 1000, 1e9]), 0), ...(whole(2) && { multipleOf: pick([2, 7, 1.5]) }) }),
    () => ({ type: "number", ...range(1000, whole(4)) }),
    () => ({ type: "number", ...range(1000, 1), multipleOf: pick([0.01, 0.25, 1]) }),
    () => ({
      enum: ["7", 8, null, 'a "b"\n', "true", false, "</parameter>", [1, { a: 2 }]].filter(
        (_, at) => at === 1 || whole(2),
      ),
    }),
    () => ({ const: pick(["é😀", -1.5, { a: [] }]) }),
    () => ({ type: ["string", pick(["null", "integer", "boolean"])], pattern: "^(\\d|null|True| 1|x)$" }),
    () => ({ $ref: "#/$defs/tree" }),
  ];
  const object = (depth: number) => {
    const keys = ["id", "a b", "é", "constructor"].filter((_, at) => at === 0 || whole(2));
    return {
      type: "object",
      properties: Object.fromEntries(keys.map((key) => [key, value(depth + 1)])),
      required: keys.filter(() => whole(4)),
      ...(whole(2) && { additionalProperties: false }),
    };
  };
  const tagged = (tag: string) => ({ type: "object", properties: { tag: { const: tag } }, required: ["tag"] });
  const branches = [
    object,
    (depth: number) => ({ type: "array", items: value(depth + 1), minItems: whole(2), maxItems: 1 + whole(3) }),
    (depth: number) => ({ type: "array", prefixItems: [value(depth + 1), value(depth + 1)], items: false }),
    (depth: number) => ({ anyOf: [value(depth + 1), value(depth + 1)] }),
    (depth: number) => ({ allOf: [tagged("a"), { properties: { more: value(depth + 1) }, required: ["more"] }] }),
    () => ({ oneOf: [tagged("a"), tagged("b"), { type: "null" }] }),
    () => ({ type: "object", propertyNames: { pattern: "^k\\d$" }, additionalProperties: { type: "boolean" } }),
  ];
  const value = (depth: number): object => (depth < 3 && whole(3) === 0 ? pick(branches)(depth) : pick(leaves)());
  const children = { type: "array", items: { $ref: "#/$defs/tree" }, maxItems: 1 };
  return { ...object(0), $defs: { tree: { type: "object", properties: { children }, required: ["children"] } } };
}

const ajv = new Ajv2020({
  formats: fullFormats,
  strict: false,
  multipleOfPrecision: 8,
  ownProperties: true,
  validateSchema: false,
});

/** Ajv's complaints about a JSON text. Empty if it fits. */
export function faultsOf(schema: object, json: string): string {
  return ajv.validate(schema, JSON.parse(json)) ? "" : `${ajv.errorsText()}: ${json} for ${JSON.stringify(schema)}`;
}
