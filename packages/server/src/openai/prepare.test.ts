import { inspectModel } from "@k3-engine/moe-runtime";
import { expect, test } from "vitest";
import { parseJson } from "../answers/json.ts";
import { demo } from "../models.test-support.ts";
import { prepare } from "./prepare.ts";

const info = await inspectModel(demo, { context: 400 });
const wide = await inspectModel(demo);
const messages = [{ role: "user", content: "Hello" }];
const chat = (fields) => prepare(info, "/v1/chat/completions", { messages, ...fields }, { now: "2026-01-15" });
const tool = (name, more) => ({ type: "function", function: { name, ...more } });
const refusal = (words) => expect.objectContaining({ status: 400, message: expect.stringMatching(words) });

test.each([
  [{ best_of: 2 }, /best_of.*set it to 1/],
  [{ frequency_penalty: 3 }, /`frequency_penalty` to be a number from -2 to 2/],
  [{ top_k: -2 }, /`top_k` to be a whole number/],
  [{ logit_bias: { 5: 1 } }, /logit_bias/],
  [{ constructor: 1 }, /constructor/],
  [{ temperature: 3 }, /`temperature` to be a number from 0 to 2, found 3/],
  [{ n: 65 }, /from 1 to 64/],
  [{ top_logprobs: 2 }, /needs `logprobs`/],
  [{ messages: undefined }, /messages/],
  [{ messages: [{ role: "user", content: [{ type: "image_url" }] }] }, /messages\[0\]\.content/],
  [{ reasoning_effort: "huge" }, /"high", "xhigh" or "max"/],
  [{ tools: [tool("a", { parameters: { not: {} } })] }, /`not` at # of the parameters of "a"/],
  [{ messages: [{ role: "system", tools: [tool("a", { parameters: { if: {} } })] }, ...messages] }, /`if`/],
  [{ stream_options: { continuous_usage_stats: true } }, /stream_options.continuous_usage_stats/],
  [{ prompt_cache_retention: "never" }, /"in_memory" or "24h"/],
  [{ cache_salt: "" }, /`cache_salt` to be a string of 1 to 1000/],
  [{ stop: ["a".repeat(1001)] }, /`stop` to be a string of up to 1000/],
  [{ tools: [tool("a")], tool_choice: tool("b") }, /tool_choice/],
  [{ response_format: { type: "json_schema", json_schema: { schema: { uniqueItems: true } } } }, /`uniqueItems`/],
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
  const labels = { model: "gpt-4", user: "a", prompt_cache_options: { mode: "implicit", ttl: "30m" } };
  expect(chat({ ...labels, stop: null, best_of: 1, logit_bias: {} })).toEqual({
    ...chat({}),
    format: expect.any(Function),
  });
});

test("tool_choice sees the tools that a message declares", () => {
  const declaring = (...names) => ({ role: "system", tools: names.map((name) => tool(name)) });
  const fields = { messages: [declaring("apple", "pear"), declaring("plum"), ...messages], reasoning_effort: "none" };
  const promptOf = (more) =>
    wide.tokenizer.decode(prepare(wide, "/v1/chat/completions", { ...fields, ...more }).prompts[0]);
  expect(promptOf({ tool_choice: "required" })).toMatch(/apple.*plum.*MUST call/s);
  const named = promptOf({ tools: [tool("fig")], tool_choice: tool("pear") });
  expect(named).toBe(promptOf({ messages: [declaring("pear"), ...messages], tool_choice: "required" }));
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
  ['{"a": tru}', /Expected JSON, found a fault \(Unexpected token/],
  ['{"a": 1,}', /position 8/],
  ["", /Unexpected end/],
  ["[".repeat(100_000), /at most 64 deep, found more at position 64/],
  [`["\\\\", ${"[".repeat(64)}`, /at most 64 deep/],
])("bad JSON %# is refused with its cause", (text, words) => {
  expect(() => parseJson(text)).toThrow(refusal(words));
});

test("brackets in strings are no nesting, and padding takes no memory", () => {
  const value = [`"${"[".repeat(99)}`];
  const padded = Buffer.from(" ".repeat(2 ** 24) + JSON.stringify(value)).toString();
  const before = process.resourceUsage().maxRSS;
  expect(parseJson(padded)).toEqual(value);
  expect(process.resourceUsage().maxRSS - before).toBeLessThan(100_000);
});
