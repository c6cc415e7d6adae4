import { expect, test } from "vitest";
import { fuzzing } from "../../../../tools/fuzz.ts";
import { SchemaBudget, SchemaReader } from "../schema/reader.ts";
import { finish } from "../work.ts";
import { inAnyLayout } from "./indented.ts";
import { JsonGrammar } from "./json.ts";
import { Markup } from "./markup.ts";
import { isAllowed } from "./replies.test-support.ts";
import { PATTERNS, randomSchema, seeded } from "./schemas.test-support.ts";
import { bytes, NOTHING, seq, step, type Term } from "./terms.ts";
import { Vocabulary } from "./vocabulary.ts";

const PIECES = [..."aabbcdxzAZ  12.,:-<{}[]\n\\é中文😀", '"', '"', '", ', '": ', "\\n", "id", "null", "tag"];

/** Every byte, tokens for each slice, tokens that cross a quote or stop inside a character, and some twice. */
function sampleVocabulary(): Vocabulary {
  const random = seeded(1);
  const run = (pieces: string[], most: number) =>
    Array.from({ length: 1 + Math.floor(most * random() ** 2) }, () => pieces[Math.floor(random() * pieces.length)]);
  const makers = [
    () => run(PIECES, 5),
    () => run(PIECES, 3),
    () => run([..."abcAZ"], 20),
    () => [" ", ...run([..."abcAZ"], 20)],
    () => run([..."中文一鿿"], 20),
  ];
  const texts = Array.from({ length: 2500 }, (_, at) => Buffer.from(makers[at % 5]().join("")).toString("latin1"));
  const cut = texts
    .slice(0, 300)
    .flatMap((text) => [text.slice(1), text.slice(0, -1)])
    .filter(Boolean);
  const bytesById = [
    "<|end|>",
    ...Array.from({ length: 256 }, (_, byte) => String.fromCharCode(byte)),
    ...texts,
    ...cut,
  ];
  return new Vocabulary({ bytesById, markers: new Map([["<|end|>", 0]]) });
}

const vocabulary = sampleVocabulary();
const markup = new Markup(vocabulary, [0]);
const ids = [...vocabulary.codec.bytesById.keys()];

function compiled(schema) {
  const reader = new SchemaReader(schema, "the schema", new SchemaBudget());
  return { grammar: finish(JsonGrammar.of(reader, [], new Map())), kinds: finish(reader.kindsOf([schema])) };
}

function jsonTerm(schema): Term {
  const { grammar, kinds } = compiled(schema);
  return seq(inAnyLayout(grammar.value(kinds)), markup.stop);
}

/** Holds each mask of a random reply against a trial of every token. */
function expectExactMasks(start: Term, seed: number): void {
  const random = seeded(seed);
  for (let [state, text, count] = [start, "", 0]; count < 40; count++) {
    const mask = vocabulary.emptyMask(0);
    vocabulary.allow(state, mask);
    const allowed = ids.filter((id) => vocabulary.after(state, id) !== NOTHING);
    const masked = [...ids, ids.length].filter((id) => isAllowed(mask, id));
    if (masked.join() !== allowed.join()) expect(masked, `Seed ${seed}, after ${text}`).toEqual(allowed);
    const token = allowed[Math.floor(allowed.length * random() ** 3)];
    if (token === 0) return;
    [state, text] = [vocabulary.after(state, token), text + vocabulary.bytesOf(token)];
  }
}

test("a mask has exactly the tokens that a seeded schema takes one by one", () => {
  const { seed: first, numRuns } = fuzzing(20);
  for (let seed = first; seed < first + numRuns; seed++) expectExactMasks(jsonTerm(randomSchema(seeded(seed))), seed);
});

const STRINGS = [
  ...[...PATTERNS, "^[a-z ]+$", "^\\p{L}+$", "abc", "^[^文]*$", "^( [a-zA-Z]{3})+$"].map((pattern) => ({ pattern })),
  ...[0, 1, 15, 16, 17, 30].map((maxLength) => ({ type: "string", maxLength })),
  { pattern: "^(.{2}|[a-zA-Z]{7})$", minLength: 3 },
  { enum: ["", "a", "ab", "abc", "ab", 'a", ', "a\n", "中文", "é"] },
];

test.each(STRINGS)("so it has for %j, quoted or before a marker or a tag", (schema) => {
  const { grammar, kinds } = compiled(schema);
  const raw = finish(grammar.rawString(kinds[0], []));
  const terms = [jsonTerm({ items: schema, minItems: 3 }), seq(raw, markup.stop), seq(raw, bytes("<a"), markup.stop)];
  for (const [seed, term] of terms.entries()) expectExactMasks(term, seed);
});

test("so it has for keys that begin alike, for choices that overlap, and for free text", () => {
  const keys = ["", "a", "ab", "abc", "b", 'a"', "中", "中文", "id"];
  const properties = Object.fromEntries(keys.map((key) => [key, { type: "null" }]));
  const values = jsonTerm({ enum: [{ a: "", b: "b" }, ["a", "ab"], 1, 12] });
  const terms = [
    jsonTerm({ properties, required: ["b", "ab"] }),
    jsonTerm({ properties, additionalProperties: { const: 1 } }),
    values,
    // Here a token such as `", ` fits the value's one line, and not its layout.
    [...Buffer.from('{\n  "a": "')].reduce(step, values),
    jsonTerm({ items: { anyOf: STRINGS.slice(-4) } }),
    ...[[], ["<a"]].map((tags) => seq(markup.text(tags), markup.stop)),
  ];
  for (const term of terms) for (let seed = 0; seed < 6; seed++) expectExactMasks(term, seed);
});
