// What masks cost with K3's vocabulary, and how long compiling holds the event loop.
import assert from "node:assert/strict";
import type { ReplyGrammar, Tokenizer } from "@k3-engine/tokenizer";
import { table } from "../../packages/diagnostics/src/format.ts";
import { isAllowed } from "../../packages/tokenizer/src/grammar/replies.test-support.ts";
import { PATTERNS, randomSchema, seeded } from "../../packages/tokenizer/src/grammar/schemas.test-support.ts";
import { FORMATS } from "../../packages/tokenizer/src/schema/pattern.ts";
import { grammarOf, k3Tokenizer, LAYOUTS, type Settings } from "./grammar.ts";
import { INVOICE_SCHEMA, INVOICES } from "./invoices.ts";

const MOST_MASK_MS = 5;
const RUNS = 3;
const WIDE_PATTERNS = ["^.{2,600}$", "^[\\p{L} ]+$", "^[a-zA-Z ,.]{1,200}$", "^\\S+( \\S+){0,20}$", "invoice"];

const times = <T>(length: number, make: (at: number) => T): T[] => Array.from({ length }, (_, at) => make(at));
const objectOf = (keys: string[], value: (at: number) => object = () => ({ type: "string" })): object => ({
  properties: Object.fromEntries(keys.map((key, at) => [key, value(at)])),
});
const numbered = (count: number): string[] => times(count, (at) => `key${at}`);
const toolOf = (name: string, parameters: object): object => ({ type: "function", function: { name, parameters } });
const field = (schema: object): object => ({ properties: { text: schema }, required: ["text"] });

/** Times each mask of a reply whose tokens are drawn at random, with a quote now and then so that strings end. */
async function walk(tokenizer: Tokenizer, grammar: ReplyGrammar, seed: number, length: number): Promise<number[]> {
  const [matcher, random, [quote]] = [await grammar.begin(), seeded(seed), tokenizer.encode('"')];
  const masksMs: number[] = [];
  for (let id = -1; masksMs.length < length && !tokenizer.stopTokens.includes(id); matcher.accept(id)) {
    const startMs = performance.now();
    const mask = matcher.mask();
    masksMs.push(performance.now() - startMs);
    id = random() < 0.1 && isAllowed(mask, quote) ? quote : Math.floor(random() * tokenizer.vocabularySize);
    while (!isAllowed(mask, id)) id = (id + 1) % tokenizer.vocabularySize;
  }
  return masksMs;
}

async function masksOf(tokenizer: Tokenizer): Promise<Record<string, number[]>> {
  const rows: Record<string, number[]> = { Invoices: [] };
  for (const [at, invoice] of INVOICES.entries()) {
    const matcher = await grammarOf(tokenizer, INVOICE_SCHEMA).begin();
    for (const id of tokenizer.encode(Object.values(LAYOUTS)[at % 2](invoice))) {
      const startMs = performance.now();
      matcher.mask();
      rows.Invoices.push(performance.now() - startMs);
      matcher.accept(id);
    }
  }
  // Keys that are tokens themselves keep the most of the vocabulary alive.
  const words = [...new Set(times(40_000, (id) => tokenizer.decode([id])))].filter((word) => /^[a-z]+$/.test(word));
  const call = (...list: object[]) => ({
    messages: [{ role: "user", content: "Hi" }] as const,
    tools: list.map((parameters, at) => toolOf(words[at], parameters)),
    tool_choice: "required" as const,
  });
  const schemas = (list: object[]) => list.map((schema) => ({ schema }));
  const seededSchemas = times(100, (seed) => randomSchema(seeded(seed)));
  const wide = [objectOf(numbered(5000)), objectOf(words.slice(0, 5000))];
  const cases = {
    "Seeded schemas": schemas(seededSchemas),
    "The same as tools, after reasoning": seededSchemas.map((schema) => call(schema)),
    "5,000 optional properties": [...times(5, () => schemas(wide)).flat(), ...wide.map((schema) => call(schema))],
    "1,000 enum values": schemas(
      times(6, (at) => field({ enum: at % 2 ? words.slice(0, 1000) : times(1000, Number) })),
    ),
    "1,000 choices of an `anyOf`": schemas([field({ anyOf: times(1000, (at) => ({ const: words[at] })) })]),
    "128 tools": times(5, () => call(...times(128, () => INVOICE_SCHEMA))),
    "Strings of bounded length": schemas(times(20, (at) => field({ minLength: at, maxLength: 20 + at ** 3 }))),
    "Patterns and formats": schemas([
      ...[...PATTERNS, ...WIDE_PATTERNS].map((pattern) => field({ pattern })),
      ...[...FORMATS.keys()].map((format) => field({ format })),
    ]),
  };
  for (const [name, requests] of Object.entries(cases)) {
    rows[name] = [];
    for (const [seed, request] of requests.entries()) {
      const grammar = (await tokenizer.compileGrammar(request, { reasoningTokens: 4 })) as ReplyGrammar;
      rows[name].push(...(await walk(tokenizer, grammar, seed, 80)));
    }
  }
  return rows;
}

/** The time that `work` takes, and the longest in which the event loop did not come round. */
async function held(name: string, work: () => Promise<unknown>): Promise<string[]> {
  const startMs = performance.now();
  let [lastMs, longestMs] = [startMs, 0];
  const tick = (): void => {
    longestMs = Math.max(longestMs, performance.now() - lastMs);
    lastMs = performance.now();
  };
  const timer = setInterval(tick, 1);
  await work().finally(() => clearInterval(timer));
  tick();
  return [name, (lastMs - startMs).toFixed(0), longestMs.toFixed(0)];
}

async function holdsOf(tokenizer: Tokenizer): Promise<string[][]> {
  const begin = async (schema: object) => ((await tokenizer.compileGrammar({ schema })) as ReplyGrammar).begin();
  const choices = (count: number): object => ({ allOf: times(count, () => ({ anyOf: [{ type: "null" }, {}] })) });
  const tagged = (at: number): object => ({ properties: { tag: { const: at } }, required: ["tag"] });
  const within = {
    "The first use, which builds the tries": { type: "null" },
    "The invoice schema": INVOICE_SCHEMA,
    "5,000 properties": objectOf(numbered(5000)),
    "5,000 properties and any others": { ...objectOf(numbered(5000)), additionalProperties: true },
    "90,000 enum values": { enum: numbered(90_000) },
    "100 choices of a `oneOf`": { oneOf: times(100, tagged) },
    "A pattern of 4,096 states": { pattern: "^(a|b)*a(a|b){11}$" },
    "12 Unicode classes": objectOf(numbered(12), (at) => ({ pattern: `^[\\p{L}${at}]+$` })),
  };
  const beyond = {
    "20,000 properties": objectOf(numbered(20_000)),
    "2^40 choices": choices(40),
    "2^31 states": { pattern: "(a|b)*a(a|b){30}$" },
    "nested repeats": { pattern: "^((a{1,900}){1,900}){1,900}$" },
    "a `minLength` of 10^9": { minLength: 1e9 },
  };
  const rows: string[][] = [];
  for (const [name, schema] of Object.entries(within)) rows.push(await held(name, () => begin(schema)));
  for (const [name, schema] of Object.entries(beyond)) {
    rows.push(await held(`Refusing ${name}`, () => assert.rejects(begin(schema), /steps/, name)));
  }
  const matcher = await begin(within["5,000 properties"]);
  const check = () => matcher.check({ content: '{"key1": "a"}', toolCalls: [] });
  const request = {
    messages: [{ role: "user", content: "Hi" }] as const,
    tools: [toolOf("f", within["5,000 properties"])],
  };
  rows.push(await held("Encoding a prompt that shows 5,000 properties", async () => tokenizer.encodeChat(request)));
  return [...rows, await held("Loading Ajv, and validating against 5,000 properties", check)];
}

/** Every run makes the same masks. The best of a mask's times leaves out what other programs and the collector add. */
export async function costs(settings: Settings): Promise<string> {
  const runs: Record<string, number[]>[] = [];
  while (runs.length < RUNS) {
    using tokenizer = await k3Tokenizer(settings);
    runs.push(await masksOf(tokenizer));
  }
  const masks = Object.entries(runs[0]).map(([name, first]) => {
    const sorted = first.toSorted((a, b) => a - b);
    const shares = [0.5, 0.99, 1].map((share) => sorted[Math.ceil(share * first.length) - 1].toFixed(2));
    const best = first.map((_, at) => Math.min(...runs.map((run) => run[name][at])));
    const slow = first.filter((ms) => ms > MOST_MASK_MS);
    return [name, `${first.length}`, ...shares, `${slow.length}`, Math.max(...best).toFixed(2)];
  });
  using tokenizer = await k3Tokenizer(settings);
  return [
    table(
      ["Masks", "Count", "Median ms", "99%", "Most", `Over ${MOST_MASK_MS} ms`, `Most, each at its best of ${RUNS}`],
      masks,
    ),
    table(["Compiling", "Takes, ms", "Holds the event loop, ms"], await holdsOf(tokenizer)),
  ].join("\n\n");
}
