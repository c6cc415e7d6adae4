// What a grammar costs and saves with K3's vocabulary, and whether it holds for a model that obeys nothing.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { loadModel } from "@k3-engine/moe-runtime";
import { type ChatRequest, loadTokenizer, type ReplyGrammar, type Tokenizer } from "@k3-engine/tokenizer";
import { table } from "../../packages/diagnostics/src/format.ts";
import { jsonOf } from "../../packages/tokenizer/src/grammar/json.ts";
import { isAllowed } from "../../packages/tokenizer/src/grammar/replies.test-support.ts";
import { faultsOf, randomSchema, seeded } from "../../packages/tokenizer/src/grammar/schemas.test-support.ts";
import { fixture } from "../../tools/fixtures.ts";
import { INVOICE_SCHEMA, INVOICES } from "./invoices.ts";

const SCHEMAS = 300;
const [LAYERS, TOP_K, EXPERT_GB] = [92, 16, 0.017547];
const LAYOUTS: Record<string, (value: unknown) => string> = {
  "One line": jsonOf,
  Indented: (value) => JSON.stringify(value, null, 2),
};
const messages = [{ role: "user", content: "Hi" }] as const;

export interface Settings {
  /** A folder with K3's tokenizer files. */
  readonly tokenizer?: string;
}

function k3Tokenizer({ tokenizer }: Settings): Promise<Tokenizer> {
  assert.ok(tokenizer, "Give --tokenizer a folder with K3's tiktoken.model and tokenizer_config.json.");
  return loadTokenizer(tokenizer);
}

const grammarOf = (tokenizer: Tokenizer, schema: object): ReplyGrammar =>
  tokenizer.replyGrammar({ schema }) as ReplyGrammar;

export async function randomWeights(): Promise<string> {
  await using model = await loadModel(fixture("tiny"));
  async function row(name: string, requestOf: (schema: object) => Partial<ChatRequest>): Promise<string[]> {
    let [fit, cut] = [0, 0];
    for (let first = 0; first < SCHEMAS; first += 30) {
      const seeds = Array.from({ length: 30 }, (_, at) => first + at);
      const ask = async (seed: number): Promise<void> => {
        const schema = randomSchema(seeded(seed));
        const options = { seed, temperature: 1, maxTokens: 300, reasoningTokens: 4, parallelToolCalls: false };
        const chat = model.chat({ messages, ...requestOf(schema) }, options);
        for await (const _ of chat);
        const { content, toolCalls } = chat.reply;
        if (chat.cutBy) cut++;
        else {
          assert.equal(faultsOf(schema, toolCalls[0]?.arguments ?? content), "");
          fit++;
        }
      };
      await Promise.all(seeds.map(ask));
    }
    return [name, `${fit}`, `${cut}`];
  }
  return table(
    ["Schema as", "Ajv accepts", "Ended by `length`"],
    [
      await row("A response format", (schema) => ({
        response_format: { type: "json_schema", json_schema: { schema } },
      })),
      await row("A required tool", (parameters) => ({
        tools: [{ type: "function", function: { name: "f", parameters } }],
        tool_choice: "required",
      })),
    ],
  );
}

function timed(times: number[], work: () => unknown): void {
  const startMs = performance.now();
  work();
  times.push(performance.now() - startMs);
}

export async function costs(settings: Settings): Promise<string> {
  using tokenizer = await k3Tokenizer(settings);
  const times: Record<string, number[]> = {};
  const of = (name: string): number[] => {
    times[name] ??= [];
    return times[name];
  };
  const startMs = performance.now();
  await grammarOf(tokenizer, { type: "null" }).begin();
  of("The first use: loading Ajv, and the trie").push(performance.now() - startMs);

  timed(of("Compiling the invoice schema"), () => grammarOf(tokenizer, INVOICE_SCHEMA));
  for (const [at, invoice] of INVOICES.entries()) {
    const matcher = await grammarOf(tokenizer, INVOICE_SCHEMA).begin();
    for (const id of tokenizer.encode(Object.values(LAYOUTS)[at % 2](invoice))) {
      timed(of("A mask, invoices"), () => matcher.mask());
      matcher.accept(id);
    }
  }
  for (let seed = 0; seed < 100; seed++) {
    const random = seeded(seed);
    const schema = randomSchema(random);
    timed(of("Compiling a seeded schema"), () => grammarOf(tokenizer, schema));
    const matcher = await grammarOf(tokenizer, schema).begin();
    for (let count = 0, id = -1; count < 60 && !tokenizer.stopTokens.includes(id); count++) {
      timed(of("A mask, seeded schemas"), () => matcher.mask());
      const mask = matcher.mask();
      id = Math.floor(random() * tokenizer.vocabularySize);
      while (!isAllowed(mask, id)) id = (id + 1) % tokenizer.vocabularySize;
      matcher.accept(id);
    }
  }
  const properties = (length: number): object =>
    Object.fromEntries(Array.from({ length }, (_, at) => [`key${at}`, { type: "string" }]));
  timed(of("Compiling 5,000 properties"), () => grammarOf(tokenizer, { properties: properties(5000) }));
  for (const schema of [
    { pattern: "(a|b)*a(a|b){30}$" },
    { pattern: "^((a{1,900}){1,900}){1,900}$" },
    { allOf: Array.from({ length: 40 }, () => ({ anyOf: [{}, {}] })) },
    { properties: properties(20_000) },
  ]) {
    timed(of("Refusing a schema past the limit"), () => assert.throws(() => grammarOf(tokenizer, schema), /steps/));
  }
  const rows = Object.entries(times).map(([name, all]) => {
    const at = (share: number): string => all.toSorted((a, b) => a - b)[Math.ceil(share * all.length) - 1].toFixed(2);
    return [name, `${all.length}`, ...[0.5, 0.95, 0.99, 1].map(at)];
  });
  return table(["Work", "Count", "Median ms", "95%", "99%", "Most"], rows);
}

/** The right answers are the replies. A row takes the routes of its position, whether or not its draft is right. */
export async function passes(settings: Settings): Promise<string> {
  using tokenizer = await k3Tokenizer(settings);
  const routes = new Uint16Array(new Uint8Array(readFileSync(fixture("routes/k3-synthetic-512.u16"))).buffer);
  const expertsOf = (first: number, rows: number): number => {
    const read = new Set<number>();
    const ids = routes.subarray(first * LAYERS * TOP_K, (first + rows) * LAYERS * TOP_K);
    for (const [at, id] of ids.entries()) read.add(65_536 * (Math.floor(at / TOP_K) % LAYERS) + id);
    return read.size;
  };
  const rows = [];
  for (const [layout, limit] of Object.keys(LAYOUTS).flatMap((name) => [0, 64].map((most) => [name, most] as const))) {
    let [tokens, count, experts] = [0, 0, 0];
    for (const [index, invoice] of INVOICES.entries()) {
      const reply = [...tokenizer.encode(LAYOUTS[layout](invoice)), tokenizer.stopTokens[0]];
      const matcher = await grammarOf(tokenizer, INVOICE_SCHEMA).begin();
      // The first token comes from the prompt's pass.
      matcher.accept(reply[0]);
      for (let at = 1; at < reply.length; count++) {
        const drafts = matcher.forced(limit);
        experts += expertsOf(15 * index + at, 1 + drafts.length);
        for (let row = 0, isRight = true; isRight && at < reply.length; row++, at++) {
          assert.ok(isAllowed(matcher.mask(), reply[at]));
          matcher.accept(reply[at]);
          isRight = drafts[row] === reply[at];
        }
      }
      tokens += reply.length;
    }
    rows.push([layout, limit ? "With" : "Without", `${tokens}`, `${count}`, (experts * EXPERT_GB).toFixed(0)]);
  }
  return table(["Layout", "Forced text as drafts", "Tokens", "Passes", "GB of experts read"], rows);
}
