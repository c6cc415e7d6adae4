// The official clients, with their default settings, against one `k3 serve` of a trained model.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual, promisify } from "node:util";
import { table } from "../../packages/diagnostics/src/format.ts";
import { OpenAI } from "../../packages/server/src/http/openai.test-support.ts";
import { faultsOf } from "../../packages/tokenizer/src/grammar/schemas.test-support.ts";
import { start } from "../drives/k3.ts";
import { INVOICE_SCHEMA, INVOICES, type Invoice, textOf } from "./invoices.ts";

const MODEL = "ibm-granite/granite-3.1-1b-a400m-instruct";
const QUESTION = "What is the balance of the account cash?";
const PERSON = "Ann is 31 years old.";
const BALANCE = {
  name: "balance",
  description: "Gives the balance of an account",
  parameters: { type: "object", properties: { account: { type: "string" } }, required: ["account"] },
};

/** The clients are the server package's development dependencies. */
const load = createRequire(new URL("../../packages/server/package.json", import.meta.url));
const { z } = load("zod");
const person = z.object({ name: z.string(), age: z.number().int() });
const asking = (content: string) => ({ model: "any", messages: [{ role: "user" as const, content }] });

async function invoices(client: InstanceType<typeof OpenAI>): Promise<string> {
  const response_format = {
    type: "json_schema",
    json_schema: { name: "invoice", strict: true, schema: INVOICE_SCHEMA },
  };
  const jobs = INVOICES.map((invoice, at) => {
    const body = { ...asking(`Extract this invoice.\n\n${textOf(invoice)}`), response_format, max_tokens: 300 };
    return JSON.stringify({ custom_id: `${at}`, method: "POST", url: "/v1/chat/completions", body });
  });
  const file = await client.files.create({ file: new File([jobs.join("\n")], "jobs.jsonl"), purpose: "batch" });
  const request = { input_file_id: file.id, endpoint: "/v1/chat/completions", completion_window: "24h" } as const;
  let batch = await client.batches.create(request);
  for (; !batch.completed_at; batch = await client.batches.retrieve(batch.id)) {
    assert.ok(!batch.errors, JSON.stringify(batch.errors));
    await sleep(1000);
  }
  const lines = (await (await client.files.content(batch.output_file_id as string)).text()).trimEnd().split("\n");
  const wrong = lines.map((line) => {
    const { custom_id, response } = JSON.parse(line);
    const { content } = response.body.choices[0].message;
    assert.equal(faultsOf(INVOICE_SCHEMA, content), "");
    const [right, read]: Invoice[] = [INVOICES[custom_id], JSON.parse(content)];
    // "27 x pallets" is as good a description as "pallets".
    const items = read.items.map((item, at) => {
      const { description = "?" } = right.items[at] ?? {};
      return item.description.toLowerCase().includes(description) ? { ...item, description } : item;
    });
    const keys = Object.keys(right) as (keyof Invoice)[];
    const faults = keys.filter((key) => !isDeepStrictEqual({ ...read, items }[key], right[key]));
    for (const key of faults) console.error(`${JSON.stringify(read[key])} for ${JSON.stringify(right[key])}`);
    return faults;
  });
  const byField = [...new Set(wrong.flat())].map(
    (key) => `${key} ${wrong.filter((keys) => keys.includes(key)).length}`,
  );
  const whollyRight = wrong.filter(({ length }) => length === 0).length;
  return `${lines.length} of ${jobs.length} fit, ${whollyRight} are wholly right. Wrong: ${byField.join(", ")}`;
}

function checksOf(url: string): Record<string, () => Promise<unknown>> {
  const client = new OpenAI();
  const { zodResponseFormat, zodTextFormat } = load(`${process.env.OPENAI_NODE ?? "openai"}/helpers/zod`);
  return {
    "openai: `.parse()`": async () => {
      const response_format = zodResponseFormat(person, "person");
      return (await client.chat.completions.parse({ ...asking(PERSON), response_format })).choices[0].message.parsed;
    },
    "openai: a tool loop": async () => {
      const tools = [{ type: "function" as const, function: { ...BALANCE, function: () => "1234 EUR" } }];
      const runner = client.chat.completions.runTools({ ...asking(QUESTION), tools });
      assert.ok(await runner.finalFunctionToolCall(), "No tool was called.");
      return await runner.finalContent();
    },
    "openai: Responses": async () => {
      const text = { format: zodTextFormat(person, "person") };
      return (await client.responses.parse({ model: "any", input: PERSON, text })).output_parsed;
    },
    "Anthropic: a streamed tool loop with thinking": async () => {
      const anthropic = new (load("@anthropic-ai/sdk").Anthropic)({ baseURL: url.replace(/\/v1$/, ""), apiKey: "any" });
      const { parameters: input_schema, ...named } = BALANCE;
      const settings = { max_tokens: 2000, thinking: { type: "enabled", budget_tokens: 1024 } };
      const body = { ...asking(QUESTION), ...settings, tools: [{ ...named, input_schema }] };
      const { content, stop_reason } = await anthropic.messages.stream(body).finalMessage();
      assert.equal(stop_reason, "tool_use");
      const result = { type: "tool_result", tool_use_id: content.at(-1).id, content: "1234 EUR" };
      const messages = [...body.messages, { role: "assistant", content }, { role: "user", content: [result] }];
      return await anthropic.messages.stream({ ...body, messages }).finalText();
    },
    "Vercel: `generateObject`": async () =>
      (await load("ai").generateObject({ model: load("@ai-sdk/openai").openai("any"), schema: person, prompt: PERSON }))
        .object,
    "openai for Python: the same three, and a batch": async () => {
      assert.ok(process.env.OPENAI_PYTHON, "Set OPENAI_PYTHON to a Python that has openai.");
      const script = join(import.meta.dirname, "clients.py");
      return JSON.parse((await promisify(execFile)(process.env.OPENAI_PYTHON, [script])).stdout);
    },
    "openai: a batch of invoices": () => invoices(client),
  };
}

export async function clients({ only = "" }: { only?: string }): Promise<string> {
  const { child, outcome } = start(["serve", MODEL, "--port=0", "--backend=cpu"]);
  const [line] = await Promise.race([
    once(child.stdout as Readable, "data"),
    outcome.then(({ stderr }) => assert.fail(stderr)),
  ]);
  const url = line.trim();
  Object.assign(process.env, { OPENAI_BASE_URL: url, OPENAI_API_KEY: "any" });
  const rows = [];
  for (const [name, check] of Object.entries(checksOf(url)).filter(([name]) => new RegExp(only).test(name))) {
    const result = await check().then(JSON.stringify, (error) => {
      process.exitCode = 1;
      return `Failed: ${error.message}`;
    });
    rows.push([name, result]);
  }
  child.kill();
  await outcome;
  return table(["Client", "Result"], rows);
}
