import { inspectModel } from "@k3-engine/moe-runtime";
import { expect, test } from "vitest";
import { demo } from "../models.test-support.ts";
import { parseJson } from "./json.ts";
import { prepare } from "./task.ts";

const info = await inspectModel(demo, { context: 400 });
const messages = [{ role: "user", content: "Hello" }];
const chat = (fields) => prepare(info, "/v1/chat/completions", { messages, ...fields });
const tool = (name, more) => ({ type: "function", function: { name, ...more } });
const refusal = (words) => expect.objectContaining({ status: 400, message: expect.stringMatching(words) });

test.each([
  [{ frequency_penalty: 0.5 }, /frequency_penalty.*set it to 0/],
  [{ logit_bias: { 5: 1 } }, /logit_bias/],
  [{ constructor: 1 }, /constructor/],
  [{ temperature: 3 }, /`temperature` to be a number from 0 to 2, found 3/],
  [{ n: 65 }, /from 1 to 64/],
  [{ top_logprobs: 2 }, /needs `logprobs`/],
  [{ messages: undefined }, /messages/],
  [{ messages: [{ role: "user", content: [{ type: "image_url" }] }] }, /messages\[0\]\.content/],
  [{ reasoning_effort: "medium" }, /"low", "high" or "max"/],
  [{ tools: [tool("a", { strict: true })] }, /strict/],
  [{ tools: [tool("a")], tool_choice: tool("b") }, /tool_choice/],
  [{ response_format: { type: "json_schema", json_schema: { schema: {}, strict: true } } }, /strict/],
  [{ messages: [{ role: "user", content: "word ".repeat(500) }] }, /has \d{3,} tokens, and the context limit is 400/],
])("%j is refused", (fields, words) => {
  expect(() => chat(fields)).toThrow(refusal(words));
});

test("long and wrong lists are refused as a whole", () => {
  const wrong = Array(200_000).fill({});
  expect(() => chat({ messages: wrong })).toThrow(refusal("at most 100000 JSON values"));
  expect(() => chat({ stop: wrong })).toThrow(refusal("`stop` to be a string"));
  for (const prompt of [wrong, [1, "a"], [1.5], undefined]) {
    expect(() => prepare(info, "/v1/completions", { prompt })).toThrow(refusal("`prompt`"));
  }
});

test("nulls, neutral values and labels change nothing", () => {
  expect(chat({ model: "gpt-4", user: "a", stop: null, presence_penalty: 0, logit_bias: {} })).toEqual(chat({}));
});

test("what shapes the prompt reaches it", () => {
  const promptOf = (fields) => info.tokenizer.decode(chat(fields).prompts[0]);
  expect(promptOf({ reasoning_effort: "low" })).toContain("thinking_effort=low");
  expect(promptOf({ response_format: { type: "json_object" } })).toContain("response_format=json_object");
  const named = promptOf({ reasoning_effort: "none", tools: [tool("apple"), tool("pear")], tool_choice: tool("pear") });
  expect(["apple", "pear", "MUST call"].map((word) => named.includes(word))).toEqual([false, true, true]);
  const [developer, system] = ["developer", "system"].map((role) => promptOf({ messages: [{ role, content: "a" }] }));
  expect(developer).toBe(system);
});

test.each([
  ['{"a": tru}', 6],
  ['{"a": 1,}', 8],
  ['{"a": 1} x', 9],
  ["", 0],
  ["[".repeat(100_000), 64],
])("bad JSON %# gets its position", (text, position) => {
  expect(() => parseJson(text)).toThrow(refusal(`at position ${position}\\.`));
});
