// Anthropic's own client, unchanged. A script stands in for the model's logits.
import Anthropic from "@anthropic-ai/sdk";
import { expect, test } from "vitest";
import { prepare } from "../endpoints.ts";
import { started } from "../http/client.test-support.ts";
import { accountant } from "../models.test-support.ts";

const { model, prompts } = await accountant();
async function connect(apiKey = "key") {
  const { url } = await started(model, { apiKey: "key", modelName: "scripted" });
  return new Anthropic({ baseURL: url, apiKey, maxRetries: 0 });
}
const user = (content) => ({ role: "user" as const, content });
const asking = (content, more = {}) => ({ model: "any", max_tokens: 200, messages: [user(content)], ...more });
const input_schema = { type: "object", properties: { account: { type: "string" } } };
const tools = [{ name: "balance", description: "Of an account", input_schema }];

test.each([
  [false, "summarized"],
  [true, "summarized"],
  [true, "omitted"],
])("a tool loop keeps its thinking (stream: %s, %s)", async (stream, display) => {
  const { messages } = await connect();
  const send = (body) => (stream ? messages.stream(body).finalMessage() : messages.create(body));
  const body = asking("How much?", { tools, thinking: { type: "adaptive", display } });
  const first = await send(body);
  expect(first).toMatchObject({
    stop_reason: "tool_use",
    content: [
      { type: "thinking", thinking: display === "omitted" ? "" : "Look it up." },
      { type: "tool_use", name: "balance", input: { account: "cash" } },
    ],
  });
  expect(first.usage.output_tokens_details.thinking_tokens).toBeGreaterThan(0);
  expect(await messages.countTokens({ ...body, max_tokens: undefined })).toEqual({
    input_tokens: first.usage.input_tokens,
  });

  const result = { type: "tool_result", tool_use_id: first.content[1].id, content: "1234" };
  const second = await send({
    ...body,
    messages: [...body.messages, { role: "assistant", content: first.content }, user([result])],
  });
  expect([second.stop_reason, second.content[1].text]).toEqual(["end_turn", "It is 1234 €."]);
  expect(prompts.at(-1)).toMatch(/Look it up\..*cash.*1234/s);
});

test("a reply without thinking is one text, which a limit or a stop sequence ends", async () => {
  const { messages } = await connect();
  const reply = (more) => messages.stream(asking("Hello", more)).finalMessage();
  expect(await reply({})).toMatchObject({ model: "scripted", content: [{ type: "text", text: "Voilà 🙂" }] });
  expect(await reply({ max_tokens: 1 })).toMatchObject({ stop_reason: "max_tokens", usage: { output_tokens: 1 } });
  const stopped = { stop_reason: "stop_sequence", stop_sequence: "là", content: [{ text: "Voi" }] };
  expect(await reply({ stop_sequences: ["là"] })).toMatchObject(stopped);
});

test("the client lists the model, and raises its own errors", async () => {
  const client = await connect();
  const { messages } = client;
  expect((await client.models.list()).data).toMatchObject([{ id: "scripted", type: "model" }]);
  const failure = (status, type) => ({ status, error: { type: "error", error: { type } } });
  await expect((await connect("wrong")).models.list()).rejects.toMatchObject(failure(401, "authentication_error"));
  await expect(messages.create(asking("a", { top_k: "a" }))).rejects.toMatchObject(
    failure(400, "invalid_request_error"),
  );
  await expect(messages.create(asking("Break"))).rejects.toMatchObject(failure(500, "api_error"));
  await expect(messages.stream(asking("Break")).done()).rejects.toThrow("The drive is gone.");
});

test("a request asks for what the same chat completion does", async () => {
  const { format: _, ...got } = await prepare(model.info, "/v1/messages", {
    ...{ max_tokens: 9, top_k: 3, seed: 1, tools, metadata: { user_id: "a" }, stop_sequences: ["."] },
    system: [{ type: "text", text: "Be brief.", cache_control: { type: "ephemeral" } }],
    tool_choice: { type: "tool", name: "balance", disable_parallel_tool_use: true },
    output_config: { effort: "low" },
    messages: [
      user([{ type: "document", title: "Notes", source: { type: "text", media_type: "text/plain", data: "None" } }]),
      { role: "assistant", content: [{ type: "tool_use", id: "a", name: "balance", input: { b: 1, a: 2 } }] },
      user([
        { type: "tool_result", tool_use_id: "a", is_error: true, content: "Shut" },
        { type: "text", text: "Again" },
      ]),
    ],
  });
  const want = await prepare(model.info, "/v1/chat/completions", {
    ...{ max_tokens: 9, top_k: 3, seed: 1, stop: ".", parallel_tool_calls: false, reasoning_effort: "low" },
    tools: [
      {
        type: "function",
        function: { name: "balance", description: "Of an account", parameters: input_schema, strict: false },
      },
    ],
    tool_choice: { type: "function", function: { name: "balance" } },
    messages: [
      { role: "system", content: "Be brief." },
      user(["Notes\n", "None", "\n\n"].map((text) => ({ type: "text", text }))),
      { role: "assistant", tool_calls: [{ id: "a", function: { name: "balance", arguments: '{"b":1,"a":2}' } }] },
      { role: "tool", tool_call_id: "a", content: ["Error: ", "Shut"].map((text) => ({ type: "text", text })) },
      user("Again"),
    ],
  });
  expect({ ...want, chat: 0, format: 0 }).toEqual({ ...got, chat: 0, format: 0 });
});

test.each([
  [{ max_tokens: undefined }, "Expected `max_tokens`, found none"],
  [{ container: "a" }, '"container" is not supported'],
  [{ messages: [user("a"), { role: "assistant", content: "{" }] }, "cannot be prefilled"],
  [{ messages: [user([{ type: "text", text: "a", colour: 1 }])] }, '"messages[0].content[0].colour"'],
  [
    { messages: [user([{ type: "image", source: { type: "url" } }])] },
    '`messages[0].content[0].source.type` to be "base64"',
  ],
  [{ messages: [user(Array(200_000).fill(0))] }, "`messages[0].content[0]` to be an object, found 0"],
  [{ tools: [{ type: "web_search_20250305", name: "web_search" }] }, '`tools[0].type` to be "custom"'],
  [{ stop_sequences: Array(17).fill("a") }, "`stop_sequences` to be a list of at most 16"],
  [{ thinking: { type: "enabled" } }, "`thinking.budget_tokens`"],
])("refusal %# names its field", async (more, words) => {
  await expect(prepare(model.info, "/v1/messages", asking("a", more))).rejects.toThrow(words);
});
