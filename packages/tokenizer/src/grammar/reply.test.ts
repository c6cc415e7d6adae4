import { describe, expect, test } from "vitest";
import { fuzzing } from "../../../../tools/fuzz.ts";
import { fixture } from "../../../../tools/test-data.ts";
import { hubFolder } from "../hub/hub.test-support.ts";
import { loadTokenizer } from "../index.ts";
import { filesWith, HARMONY, load, TEMPLATES } from "../tools/formats.test-support.ts";
import { randomReply, takes } from "./replies.test-support.ts";
import { faultsOf, randomSchema, seeded } from "./schemas.test-support.ts";

const messages = [{ role: "user", content: "Hi" }];
const tool = (name, parameters?, more = {}) => ({ type: "function", function: { name, parameters, ...more } });
const text = { type: "object", properties: { text: { type: "string", maxLength: 40 } }, required: ["text"] };
const formatOf = (schema) => ({ type: "json_schema", json_schema: { schema } });

const FORMATS = {
  k3: () => loadTokenizer(fixture("tiny")),
  harmony: () => loadTokenizer(hubFolder("split", filesWith(HARMONY, "<|return|>"))),
  ...Object.fromEntries(
    Object.entries(TEMPLATES).map(([name, [calls, head]], at) => [
      name,
      () => load(calls, head, at % 2 ? "<think>" : ""),
    ]),
  ),
};

const { numRuns } = fuzzing(10);

describe.each(Object.keys(FORMATS))("%s", (name) => {
  test("whatever tokens are chosen, the reply is one that the request allows", async () => {
    using tokenizer = await FORMATS[name]();
    const seen = { calls: 0, answers: 0 };
    for (let seed = 0; seed < numRuns; seed++) {
      const random = seeded(seed + 100 * Object.keys(FORMATS).indexOf(name));
      const schemas = { f: randomSchema(random), g: text, answer: randomSchema(random) };
      const tool_choice = ["required", "auto", "none", "auto", { type: "function", function: { name: "f" } }][seed % 5];
      const response_format = seed % 5 < 3 ? formatOf(schemas.answer) : undefined;
      const request = { messages, tools: [tool("f", schemas.f), tool("g", text)], tool_choice, response_format };
      const parallelToolCalls = seed % 2 === 0;
      const reply = await randomReply(tokenizer, request, random, { parallelToolCalls, reasoningTokens: 8 });
      const { toolCalls, finished, content, fault } = reply;

      expect(fault, tokenizer.decode(reply.tokens)).toBeUndefined();
      for (const call of toolCalls) expect(faultsOf(schemas[call.name], call.arguments)).toBe("");
      expect(toolCalls.length).toBeLessThanOrEqual(tool_choice === "none" ? 0 : parallelToolCalls ? Infinity : 1);
      if (seed % 5 === 4) expect(toolCalls.filter((call) => call.name !== "f")).toEqual([]);
      if (finished && (seed % 5) % 4 === 0) expect(toolCalls).not.toEqual([]);
      if (finished && response_format && toolCalls.length === 0) {
        expect(faultsOf(schemas.answer, content)).toBe("");
        seen.answers++;
      }
      seen.calls += toolCalls.length;
    }
    expect(seen.calls).toBeGreaterThan(numRuns / 5);
    expect(seen.answers).toBeGreaterThanOrEqual(numRuns / 10);
  });
});

test("K3's own rendering of a turn is allowed, token for token", async () => {
  using tokenizer = await FORMATS.k3();
  const tools = [tool('a"&b', { properties: { n: { type: "number" }, list: {}, text: { type: "string" } } })];
  const call = { function: { name: 'a"&b', arguments: { text: "<|sep|>\n", n: -1.5, list: [{ a: null }] } } };
  const turn = { role: "assistant", reasoning_content: "Hm", content: "So", tool_calls: [call, call] };
  const whole = tokenizer.encodeChat({ messages: [...messages, turn], tools, add_generation_prompt: false });
  const ids = whole.slice(tokenizer.encodeChat({ messages, tools }).length);
  const begin = (more, options?) => tokenizer.replyGrammar({ messages, tools, ...more }, options).begin();
  expect(takes(await begin({}), ids)).toBe(true);
  expect(takes(await begin({ tool_choice: "none" }), ids)).toBe(false);
  expect(takes(await begin({}, { parallelToolCalls: false }), ids)).toBe(false);
});

test("a keyword that cannot be enforced is left to the model only with strict: false", async () => {
  using tokenizer = await FORMATS.k3();
  const parameters = { properties: { a: { type: "array", uniqueItems: true, maxItems: 0 } }, required: ["a"] };
  const request = (more) => ({
    messages,
    thinking: false,
    tool_choice: "required",
    tools: [tool("f", parameters, more)],
  });
  expect(() => tokenizer.replyGrammar(request({}))).toThrow(
    /`uniqueItems` at #\/properties\/a of the parameters of "f"/,
  );
  const { toolCalls } = await randomReply(tokenizer, request({ strict: false }), seeded(1));
  expect(toolCalls[0]).toEqual({ name: "f", arguments: '{"a":[]}' });
});

test("a schema that was changed since its last use is compiled again", async () => {
  using tokenizer = await FORMATS.k3();
  const schema = { enum: ["a"] };
  const grammars = ["a", "b", "a"].map((value) => {
    schema.enum[0] = value;
    return tokenizer.replyGrammar({ schema });
  });
  const texts = await Promise.all(grammars.map(async (each) => tokenizer.decode((await each.begin()).forced(99))));
  expect(texts).toEqual(['"a"', '"b"', '"a"']);
});

test("schemas that compile in slices, side by side, give the same grammar or refusal as at once", async () => {
  using tokenizer = await FORMATS.k3();
  const patterns = ["^(a|b)*a(a|b){9}$", "^(a|b)*a(a|b){31}$"];
  const [within, beyond] = patterns.map((pattern) => tokenizer.compileGrammar({ schema: { pattern } }));
  await expect(beyond).rejects.toThrow("Expected schemas that compile in");
  expect(() => tokenizer.replyGrammar({ schema: { pattern: patterns[1] } })).toThrow(
    "Expected schemas that compile in",
  );
  const fits = async (text) => takes(await (await within).begin(), tokenizer.encode(`"${text}"`));
  expect([await fits("babbbbbbbbb"), await fits("abbbbbbbbbb")]).toEqual([true, false]);
});

test("a finished reply is validated apart from the grammar", async () => {
  using tokenizer = await FORMATS.k3();
  const schema = { type: "number", multipleOf: 0.01, maximum: 1 };
  const matcher = await tokenizer
    .replyGrammar({ messages, response_format: formatOf(schema), tools: [tool("f", text)] })
    .begin();
  const check = (content, ...toolCalls) => matcher.check({ content, toolCalls });
  const faults = await Promise.all([
    check("0.07"),
    check("2"),
    check("0."),
    check("", { name: "f", arguments: "{}" }),
    check("", { name: "delete_all", arguments: "{}" }),
  ]);
  const parts = ["must be <= 1", "not complete JSON", "must have required property 'text'", "may not be called"];
  expect(faults).toEqual([undefined, ...parts.map((part) => expect.stringContaining(part))]);
});

test("a pattern that backtracks without end does not hold up validation", async () => {
  using tokenizer = await FORMATS.k3();
  const matcher = await tokenizer.replyGrammar({ schema: { pattern: "^((a+)+b|a*)$" } }).begin();
  expect(await matcher.check({ content: `"${"a".repeat(60)}"`, toolCalls: [] })).toBeUndefined();
});
