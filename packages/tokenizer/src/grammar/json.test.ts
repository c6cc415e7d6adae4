import { describe, expect, test } from "vitest";
import { z } from "zod";
import { fixture } from "../../../../tools/test-data.ts";
import { loadTokenizer } from "../index.ts";
import { SchemaBudget, SchemaReader } from "../schema/reader.ts";
import { finish } from "../work.ts";
import { inAnyLayout } from "./indented.ts";
import { JsonGrammar, jsonOf } from "./json.ts";
import { faultsOf, PATTERNS, seeded } from "./schemas.test-support.ts";
import { movesOf, step } from "./terms.ts";

const tokenizer = await loadTokenizer(fixture("tiny"));

function termOf(schema) {
  const reader = new SchemaReader(schema, "the schema", new SchemaBudget());
  return finish(JsonGrammar.of(reader, [], new Map())).value(finish(reader.kindsOf([schema])));
}
const holds = (term, text: string) => [...Buffer.from(text)].reduce(step, term).isFinal;

/** Every text of a finite term. Throws at a state from which none can be finished. */
function textsOf(term, text = ""): string[] {
  if (!term.isFinal && movesOf(term).length === 0) throw new Error(`A dead end after ${text}`);
  const longer = movesOf(term).flatMap(({ from, to, next }) =>
    Array.from({ length: to - from + 1 }, (_, at) => textsOf(next, text + String.fromCharCode(from + at))).flat(),
  );
  return term.isFinal ? [text, ...longer] : longer;
}

test("bounded numbers are exactly those that fit", () => {
  const random = seeded(1);
  for (let round = 0; round < 60; round++) {
    const [places, factor] = [round % 3, [1, 3, 25, 7, 100][round % 5]];
    const [low, span] = [Math.floor(2400 * random()) - 1200, 101 + Math.floor(900 * random())];
    const scaled = (units: number) => units / 10 ** places;
    const schema = {
      type: "number",
      exclusiveMinimum: scaled(low),
      maximum: scaled(low + span),
      multipleOf: scaled(factor),
    };
    const expected = Array.from({ length: span }, (_, at) => low + 1 + at).filter((units) => units % factor === 0);
    expect(new Set(textsOf(termOf(schema)).map(Number))).toEqual(new Set(expected.map(scaled)));
  }
});

test("a pattern takes the texts that JavaScript's does", () => {
  const random = seeded(2);
  const pieces = ["a", "b", "c", ".", "é", "É", "AB-", "123", '"', "\\", "\n", "😀", ",", "x1", " ", "z", "ab"];
  for (const pattern of [...PATTERNS, "b+c|^a", "^(a?b?){2,3}$", "^[^]\\D\\W$"]) {
    const [term, regExp] = [termOf({ pattern, minLength: 1, maxLength: 8 }), new RegExp(pattern, "u")];
    for (let round = 0; round < 800; round++) {
      const text = Array.from({ length: round % 4 }, () => pieces[Math.floor(random() * pieces.length)]).join("");
      const fits = regExp.test(text) && text !== "" && [...text].length <= 8;
      if (holds(term, JSON.stringify(text)) !== fits) expect.fail(`${pattern} and ${JSON.stringify(text)}`);
    }
  }
});

const pair = { properties: { a: { type: "integer" }, b: { type: "null" }, c: { type: "null" } }, required: ["a"] };

test.each([
  [{ format: "date" }, ["2024-02-29", "2000-02-29", "1999-12-31"], ["2023-02-29", "1900-02-29", "2024-04-31"]],
  [{ format: "date-time" }, ["2024-02-29T23:59:59.5+01:00"], ["2024-02-29T23:59:59"]],
  [{ format: "duration" }, ["P1Y2DT3M", "PT5S", "P2W"], ["P", "PT", "P1YT"]],
  [{ format: "email" }, ["a.b+c@d-e.example"], ["a..b@c.example", "a@b"]],
  [{ format: "hostname" }, ["a-b.example"], ["a-.example", "a".repeat(64)]],
  [{ format: "ipv6" }, ["::", "fe80::1", "1:2:3:4:5:6:7:8"], ["1::2::3"]],
  [{ format: "uri" }, ["https://a.example:80/b%20c?d=e#f", "mailto:a@b.example"], ["a b", "/a"]],
  [{ pattern: "^\\d\\-\\d$" }, ["1-2"], ["12"]],
  [{ type: "number", exclusiveMinimum: 0, exclusiveMaximum: 1 }, [0.000001, 0.9999999999999999], [0, 1]],
  [{ type: "number", multipleOf: 0.01 }, [0.07, -1234.5, 3], [0.001]],
  [{ type: "integer", minimum: 1e17 }, [2e17], [5]],
  [{ type: "string", enum: ["a", "bb", 1], maxLength: 1 }, ["a"], ["bb", 1]],
  [{ anyOf: [{ const: "a" }, { enum: ["b", 1] }, { enum: ["c", "dd"], maxLength: 1 }] }, ["a", "b", 1, "c"], ["dd"]],
  [{ allOf: [{ enum: [{ a: 1, b: 2 }, "1", 2] }, { enum: [{ b: 2, a: 1 }, 1, 2] }] }, [{ a: 1, b: 2 }, 2], ["1", 1]],
  [{ type: "integer", nullable: true }, [null, -3], [1.5]],
  [{ items: [{ const: 1 }], additionalItems: { const: 2 }, minItems: 2 }, [[1, 2, 2]], [[1], [2, 2]]],
  [pair, [{ a: 1 }, { c: null, a: 1, b: null }], [{}, { a: 1, d: 1 }]],
  [{ ...pair, additionalProperties: true }, [{ a: 1, ab: [{}] }], [{ a: 1, b: 1 }]],
  [
    {
      properties: { loop: { $ref: "#/$defs/a" } },
      $defs: { a: { properties: { a: { $ref: "#/$defs/a" } }, required: ["a"] } },
    },
    [{}],
    [{ loop: {} }],
  ],
  [{ properties: { "a/b é": { const: 1 }, c: { $ref: "#/properties/a~1b%20%C3%A9" } } }, [{ c: 1 }], [{ c: 2 }]],
  [z.toJSONSchema(z.email()), ["a.b@c.example"], ["a..b@c.example"]],
  [z.toJSONSchema(z.iso.datetime()), ["2024-02-29T10:00:00Z"], ["2023-02-29T10:00:00Z"]],
  [z.toJSONSchema(z.record(z.string(), z.int())), [{ a: -5, b: 2 ** 53 - 1 }], [{ a: 2 ** 53 }]],
  [
    z.toJSONSchema(z.discriminatedUnion("k", [z.object({ k: z.literal(1) }), z.object({ k: z.literal(2) })])),
    [{ k: 2 }],
    [{ k: 3 }],
  ],
])("%j", (schema, good, bad) => {
  const term = termOf(schema);
  expect([...good, ...bad].filter((value) => holds(term, jsonOf(value)))).toEqual(good);
});

test("a reply keeps to one of three layouts, so none can run on in whitespace", () => {
  const term = inAnyLayout(termOf({ type: "object" }));
  const value = { 'a", {': [1.5, [], {}, [{ b: "]\\" }], "é"], c: null };
  const good = [jsonOf(value), "{}", ...[2, 4].map((width) => JSON.stringify(value, null, width))];
  const bad = ['{"a":  1}', '{"a": 1} ', '{\n"a": 1\n}', '{\n  "a": [1]\n}', '{\n  "a": 1,\n    "b": 2\n}', "{\n}"];
  expect([...good, ...bad].filter((text) => holds(term, text))).toEqual(good);
});

test("an optional key comes once at most, whichever keys begin as it does", () => {
  const term = termOf({ properties: { a: { const: 1 }, ab: { const: 2 } } });
  expect(textsOf(term).sort()).toEqual(['{"a": 1, "ab": 2}', '{"a": 1}', '{"ab": 2, "a": 1}', '{"ab": 2}', "{}"]);
});

test("choices that stay open at every depth do not multiply", () => {
  const choice = (key) => ({ properties: { next: { $ref: "#" }, [key]: { const: 1 } }, required: ["next", key] });
  const schema = { anyOf: [choice("a"), choice("b"), { type: "null" }] };
  const text = `${'{"next": '.repeat(60)}null${', "b": 1}'.repeat(60)}`;
  expect([holds(termOf(schema), text), faultsOf(schema, text)]).toEqual([true, ""]);
});

describe("refusals", () => {
  const compile = (schema) => () => tokenizer.replyGrammar({ schema });
  const inside = (schema) => ({ type: "object", properties: { a: { type: "array", items: schema } } });
  const many = (length: number, item) => Object.fromEntries(Array.from({ length }, (_, at) => [`key${at}`, item(at)]));

  test.each([
    ["not", { not: { type: "null" } }],
    ["uniqueItems", { type: "array", uniqueItems: true }],
    ["patternProperties", { patternProperties: { a: {} } }],
    ["max_length", { max_length: 3 }],
    ["type", { type: "str" }],
    ["minimum", { minimum: "3" }],
    ["format", { type: "string", format: "colour" }],
    ["pattern", { pattern: "(a)\\1" }],
    ["pattern", { pattern: "\\ba" }],
    ["pattern", { pattern: "(" }],
    ["$ref", { $ref: "other.json" }],
    ["$ref", { $ref: "#/properties/a/items" }],
    ["oneOf", { oneOf: [{ type: "integer" }, { type: "number" }] }],
    ["oneOf", { oneOf: [{ type: "string" }, { properties: { a: { const: 1 } } }] }],
    ["required", { const: {}, required: ["a"] }],
  ])("%s is named, with its place", (keyword, schema) => {
    expect(compile(inside(schema))).toThrow(`\`${keyword}\` at #/properties/a/items of the schema`);
  });

  test.each([
    { type: "integer", minimum: 1.2, maximum: 1.8 },
    { type: "string", pattern: "^(aa)+$", minLength: 3, maxLength: 3 },
    { type: "object", required: ["a"], additionalProperties: false },
    { type: "object", required: ["a"], properties: { a: { $ref: "#" } } },
  ])("no value fits %j", (schema) => {
    expect(compile(schema)).toThrow("Expected a value to fit");
  });

  test("an example or a wrapper is no schema", () => {
    expect(compile({ name: "Ann", age: 3 })).toThrow("Give a JSON schema itself");
    expect(compile({ description: "A person", schema: { type: "object" } })).toThrow("Give a JSON schema itself");
  });

  test.each([
    ["states", { pattern: "(a|b)*a(a|b){30}$" }],
    ["repeats", { pattern: "^((a{1,900}){1,900}){1,900}$" }],
    ["length", { type: "string", minLength: 1e9 }],
    ["choices", { allOf: Array.from({ length: 40 }, () => ({ anyOf: [{}, {}] })) }],
    ["properties", { properties: many(20_000, () => ({ type: "null" })) }],
  ])("too many %s", (_, schema) => {
    expect(compile(schema)).toThrow("Expected schemas that compile in");
  });

  test("OpenAI's largest schemas are within the limit", () => {
    const properties = { ...many(5000, () => ({ type: "string" })), all: { enum: Object.keys(many(1000, String)) } };
    expect(compile({ type: "object", properties, required: Object.keys(properties) })()).toBeDefined();
  });
});
