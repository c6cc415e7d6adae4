// OpenAI's and Vercel's own clients, unchanged. A script stands in for the model's logits.
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText } from "ai";
import { expect, test } from "vitest";
import { z } from "zod";
import { prepare } from "../endpoints.ts";
import { started } from "../http/client.test-support.ts";
import { OpenAI } from "../http/openai.test-support.ts";
import { accountant } from "../models.test-support.ts";

const { model, prompts } = await accountant();
const settings = async () => ({ baseURL: `${(await started(model)).url}/v1`, apiKey: "unused" });
const connect = async () => new OpenAI({ ...(await settings()), maxRetries: 0 }).responses;
const parameters = { type: "object", properties: { account: { type: "string" } } };
const tools = [{ type: "function" as const, name: "balance", parameters, strict: false }];

test.each([
  [false, "previous_response_id"],
  [true, "its items"],
])("a tool loop keeps its reasoning (stream: %s) through %s", async (stream, way) => {
  const responses = await connect();
  const send = (body) => (stream ? responses.stream(body).finalResponse() : responses.create(body));
  const first = await send({ model: "any", input: "How much?", instructions: "Be brief.", tools });
  expect(first.output).toMatchObject([
    { type: "reasoning", content: [{ text: "Look it up." }] },
    { type: "function_call", name: "balance", arguments: '{"account":"cash"}' },
  ]);
  expect(await responses.inputTokens.count({ input: "How much?", instructions: "Be brief.", tools })).toMatchObject({
    input_tokens: first.usage.input_tokens,
  });

  const result = { type: "function_call_output", call_id: first.output[1].call_id, output: "1234" };
  const input = way === "its items" ? [{ role: "user", content: "How much?" }, ...first.output, result] : [result];
  const second = await send({
    model: "any",
    tools,
    input,
    ...(way !== "its items" && { previous_response_id: first.id }),
  });
  expect(second).toMatchObject({ status: "completed", output_text: "It is 1234 €." });
  expect(prompts.at(-1)).toMatch(/How much.*Look it up\..*cash.*1234/s);
  expect(prompts.at(-1)).not.toContain("Be brief.");
});

test.each([
  [generateText, {}],
  [streamText, { reasoningSummary: "auto" }],
  [generateText, { store: false }],
])("Vercel's tool loop %# keeps its reasoning", async (call, openai) => {
  const provider = createOpenAI(await settings());
  const balance = { inputSchema: z.object({ account: z.string() }), execute: async () => 1234 };
  const steps = { tools: { balance }, stopWhen: stepCountIs(2), providerOptions: { openai } };
  const result = await call({ model: provider("gpt-5"), prompt: "How much?", ...steps });
  expect(await result.text).toBe("It is 1234 €.");
  expect(await result.reasoningText).toBe("reasoningSummary" in openai ? "Now I know." : "");
  expect(prompts.at(-1)).toMatch(/Look it up\..*cash.*1234/s);
});

test("a stream numbers its events, and says that a limit cut it", async () => {
  const body = { input: "Hello", reasoning: { effort: "none" }, max_output_tokens: 1, top_logprobs: 2, stream: true };
  const events = [];
  for await (const event of await (await connect()).create(body)) events.push(event);
  expect(events.map(({ type, sequence_number }) => `${sequence_number} ${type.slice("response.".length)}`)).toEqual([
    ...["0 created", "1 in_progress", "2 output_item.added", "3 content_part.added", "4 output_text.delta"],
    ...["5 output_text.done", "6 content_part.done", "7 output_item.done", "8 incomplete"],
  ]);
  expect(events[8].response).toMatchObject({
    incomplete_details: { reason: "max_output_tokens" },
    output: [{ status: "incomplete", content: [{ logprobs: [{ token: events[4].delta, top_logprobs: [{}, {}] }] }] }],
  });
});

test("a response can be fetched until it is deleted, unless it is not to be stored", async () => {
  const responses = await connect();
  const [kept, other] = await Promise.all([true, false].map((store) => responses.create({ input: "Hello", store })));
  expect(await responses.retrieve(kept.id)).toEqual(kept);
  const twice = Array(2).fill({ id: kept.output[0].id });
  await expect(responses.create({ input: twice })).rejects.toThrow("each item once");
  await responses.delete(kept.id);
  for (const { id } of [kept, other]) {
    await expect(responses.retrieve(id)).rejects.toMatchObject({ status: 404 });
    const refusal = { status: 404, param: "previous_response_id" };
    await expect(responses.create({ input: "a", previous_response_id: id })).rejects.toMatchObject(refusal);
  }
  await expect(responses.stream({ input: "Break" }).done()).rejects.toThrow("The drive is gone.");
});

test.each([
  [{ input: undefined }, "Expected `input`, found none"],
  [{ background: true }, "/v1/batches"],
  [{ conversation: "a" }, '"conversation" is not supported'],
  [{ truncation: "auto" }, '`truncation` to be "disabled"'],
  [{ tools: [{ type: "web_search" }] }, '`tools[0].type` to be "function"'],
  [{ input: [{ role: "user", content: [{ type: "input_audio" }] }] }, "`input[0].content[0].type`"],
  [{ text: { format: { type: "json_schema", name: "a" } } }, "`text.format.schema`"],
])("refusal %# names its field", async (more, words) => {
  await expect(prepare(model.info, "/v1/responses", { input: "a", ...more })).rejects.toThrow(words);
});
