// What a grammar saves with K3's vocabulary, and whether it holds for a model that obeys nothing.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { loadModel } from "@k3-engine/moe-runtime";
import type { ChatRequest, ReplyGrammar, Tokenizer } from "@k3-engine/tokenizer";
import { table } from "../../packages/diagnostics/src/format.ts";
import { jsonOf } from "../../packages/tokenizer/src/grammar/json.ts";
import { isAllowed } from "../../packages/tokenizer/src/grammar/replies.test-support.ts";
import { faultsOf, randomSchema, seeded } from "../../packages/tokenizer/src/grammar/schemas.test-support.ts";
import { fixture } from "../../tools/fixtures.ts";
import { INVOICE_SCHEMA, INVOICES } from "./invoices.ts";

const SCHEMAS = 300;
const [LAYERS, TOP_K, EXPERT_GB] = [92, 16, 0.017547];
export const LAYOUTS: Record<string, (value: unknown) => string> = {
  "One line": jsonOf,
  Indented: (value) => JSON.stringify(value, null, 2),
};
const messages = [{ role: "user", content: "Hi" }] as const;

export interface Settings {
  /** A folder with K3's tokenizer files. */
  readonly tokenizer?: string;
}

let loads = 0;

/** From a new copy of the build, which V8 has yet to compile. tsx would name every closure as it is made, which is slow. */
export async function k3Tokenizer({ tokenizer }: Settings): Promise<Tokenizer> {
  assert.ok(tokenizer, "Give --tokenizer a folder with K3's tiktoken.model and tokenizer_config.json.");
  const built = await import(new URL(`../../packages/tokenizer/dist/index.js?${loads++}`, import.meta.url).href);
  return built.loadTokenizer(tokenizer);
}

export const grammarOf = (tokenizer: Tokenizer, schema: object): ReplyGrammar =>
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
