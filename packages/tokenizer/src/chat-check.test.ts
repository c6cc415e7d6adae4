import { describe, expect, test } from "vitest";
import { fixture } from "../../../tools/test-data.ts";
import { declaredTools, loadTokenizer, TextTooLongError } from "./index.ts";
import { checkLength, MAX_CHARACTERS } from "./length.ts";

const ask = { role: "user", content: "Hi" };
const tool = (name, parameters = {}) => ({ type: "function", function: { name, parameters } });
const call = (id, given) => ({ id, type: "function", function: { name: id, arguments: given } });
const calling = (...tool_calls) => ({ role: "assistant", content: null, tool_calls });

describe.each(["tiny", "tokenizer/hub/split"])("%s", async (name) => {
  const tokenizer = await loadTokenizer(fixture(name));
  const encode = (...messages) => tokenizer.encodeChat({ messages });

  test.each([
    ["[1].text to be left out (a user's message has only role, content and name)", { role: "user", text: "Why?" }],
    ["[1].content to be a string", { role: "user" }],
    ["[1].content to be a string", { role: "user", content: null }],
    ["[1].content to be a string", { role: "system", tools: [] }],
    ["[1].content to be a string", { role: "tool", name: "f" }],
    ["[1].partial", { role: "assistant", content: "{", partial: true }],
    ["[1].prefix", { role: "assistant", content: "{", prefix: true }],
    ["[1].refusal", { role: "assistant", refusal: "No." }],
    ["[1].audio", { role: "assistant", audio: { id: "a" } }],
    ["[1].function_call", { role: "assistant", function_call: { name: "f" } }],
    ["[1].weight", { role: "assistant", content: "a", weight: 0 }],
    ["[1].reasoning to be left out", { role: "assistant", reasoning: "a", reasoning_content: "b" }],
    ["[1].tools", { ...ask, tools: [tool("f")] }],
    ["[1].tool_calls", { ...ask, tool_calls: [call("f", "{}")] }],
    ["[1].images", { ...ask, images: ["aGk="] }],
    ["[1].content[0].file", { role: "user", content: [{ type: "text", text: "a", file: "b" }] }],
    ["[1].content to be in another message", { role: "system", content: "Be brief.", tools: [tool("f")] }],
    ["[1].name to be in another message", { role: "system", name: "a", tools: [tool("f")] }],
    ["[1].tool to be left out", { role: "tool", content: "", name: "f", tool: "g" }],
    ["[1].tool_calls[0].arguments", calling({ function: { name: "f" }, arguments: "{}" })],
    ["[1].tool_calls[0].function.parameters", calling(tool("f", { a: 1 }))],
    ["[1].tool_calls[0].function.arguments.id to be a string", calling(call("f", { id: 2 ** 60 }))],
    ["[2].tool_call_id", calling(call("f", "{}")), { role: "tool", tool_call_id: "g", content: "" }],
  ])("refuses messages%s", (error, ...messages) => {
    expect(() => encode(ask, ...messages.filter(({ role }) => role))).toThrow(`Expected messages${error}`);
  });

  test("refuses a request that contradicts itself, or whose digits are lost", () => {
    const request = (fields) => () => tokenizer.encodeChat({ messages: [ask], ...fields });
    expect(request({ thinking: false, reasoning_effort: "high" })).toThrow("Expected thinking to be left out");
    expect(request({ thinking: true, reasoning_effort: "none" })).toThrow("Expected thinking to be left out");
    expect(request({ tools: [tool("f", { enum: [2 ** 60] })] })).toThrow("tools[0].function.parameters.enum[0]");
    const bounded = request({ tools: [tool("f", { maximum: 2 ** 63, const: 2n ** 60n + 1n })] })();
    expect(tokenizer.decode(bounded)).toContain("1152921504606846977");
  });

  test("takes a reply as clients send it back", () => {
    const plain = { role: "assistant", content: '{"a":1}', reasoning_content: "Hm", tool_calls: [call("f", "{}")] };
    const returned = {
      ...plain,
      ...{ refusal: null, annotations: [], audio: null, function_call: null, parsed: { a: 1 }, partial: false },
      ...{ reasoning_content: "", reasoning: "Hm", provider_specific_fields: { refusal: null } },
      content: [{ type: "text", text: plain.content, cache_control: { type: "ephemeral" } }],
      tool_calls: [{ ...call("f"), index: 0, function: { name: "f", arguments: "{}", parsed_arguments: { a: 1 } } }],
    };
    expect(encode(ask, returned, ask)).toEqual(encode(ask, plain, ask));
  });

  test("ties results to their calls, in whatever order they come", () => {
    const [f, g] = ["f", "g"].map((id) => ({ role: "tool", tool_call_id: id, content: `from ${id}` }));
    const turn = calling(call("f", "{}"), call("g", "{}"));
    expect(encode(ask, turn, g, f)).toEqual(encode(ask, turn, f, g));
  });

  test("shows the text that follows a call's arguments", () => {
    expect(tokenizer.decode(encode(ask, calling(call("f", '{"a": 1} and more'))))).toContain("and more");
  });

  test("counts the values inside the arguments of all calls", () => {
    const keys = (count) => `{${Array.from({ length: count }, (_, at) => `"k${at}":1`)}}`;
    expect(() => encode(calling(call("f", keys(500_000))))).toThrow("at most 100000 JSON values");
    expect(() => encode(calling(call("f", keys(60_000)), call("g", keys(60_000))))).toThrow("at most 100000 JSON");
    expect(() => encode(calling(call("f", `{"a":${"[".repeat(100)}`)))).toThrow("nested at most 64 deep");
  });

  test("refuses a text far beyond maxTokens, and never one that fits", () => {
    const content = "word ".repeat(8000);
    const chat = { messages: [{ role: "user", content }] };
    expect(() => tokenizer.encode(content, { maxTokens: 100 })).toThrow(TextTooLongError);
    expect(() => tokenizer.encodeChat(chat, { maxTokens: 100 })).toThrow(TextTooLongError);
    const ids = tokenizer.encodeChat(chat);
    expect(tokenizer.encodeChat(chat, { maxTokens: ids.length })).toEqual(ids);
    const huge = "a".repeat(MAX_CHARACTERS + 1);
    expect(() => tokenizer.encode(huge)).toThrow("at most 33554432 characters");
    expect(() => encode({ role: "user", content: huge })).toThrow("at most 33554432 characters");
  });
});

test("the work to refuse a text follows the limit, not the text", () => {
  let seen = 0;
  const encode = (slice) => {
    seen += slice.length;
    return Array(Math.ceil(slice.length / 16));
  };
  expect(() => checkLength("a".repeat(30e6), 10_000, encode)).toThrow("at most 10000 tokens");
  expect(seen).toBeLessThan(200_000);
  expect(() => checkLength("a".repeat(160_000), 10_000, encode)).not.toThrow();
});

test("the declared tools include those of system messages", () => {
  const messages = [{ role: "system", tools: [tool("g")] }, ask];
  expect(declaredTools({ tools: [tool("f")], messages })).toEqual([tool("f"), tool("g")]);
});
