import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fuzzing } from "../../../../tools/fuzz.ts";
import { each, load, TEMPLATES } from "./formats.test-support.ts";
import { TOOL_FORMATS } from "./formats.ts";
import { readCalls } from "./read.ts";

const properties = {
  text: { type: "string" },
  note: { anyOf: [{ $ref: "#/$defs/word" }, { type: "null" }] },
  count: { type: "integer" },
  on: { type: "boolean" },
  more: { type: "object" },
};
const tools = [
  { type: "function", function: { name: "f", parameters: { properties, $defs: { word: { enum: ["7"] } } } } },
];
const ask = { role: "user", content: "Hi" };
function parse(tokenizer, reply, request = { messages: [ask], tools }) {
  const ids = typeof reply === "string" ? tokenizer.encode(reply, { allowSpecial: true }) : reply;
  const parser = tokenizer.replyParser(request);
  const events = [...ids.flatMap((id) => parser.push(id)), ...parser.flush()];
  expect(events.filter(({ type }) => type === "toolCall")).toMatchObject(parser.reply.toolCalls);
  return parser.reply;
}

const calling = (values) => ({
  role: "assistant",
  tool_calls: values.map((value, at) => ({ id: `c${at}`, function: { name: "f", arguments: JSON.stringify(value) } })),
});

/** The ids with which the model would make these calls. */
function replyOf(tokenizer, values) {
  const prompt = tokenizer.encodeChat({ messages: [ask], tools });
  return tokenizer
    .encodeChat({ messages: [ask, calling(values)], tools, add_generation_prompt: false })
    .slice(prompt.length);
}

describe.each(Object.keys(TOOL_FORMATS))("%s", (name) => {
  test("calls that the template writes are read back, with their types", async () => {
    using tokenizer = await load(...TEMPLATES[name]);
    const pieces = [
      "a",
      "1",
      "True",
      " ",
      "\n",
      '"',
      "\\",
      "{",
      "é😀",
      "</parameter>x",
      "<|end|>",
      "<|tool_call_end|>",
      "</tool_call>",
    ];
    const text = fc.array(fc.constantFrom(...pieces), { maxLength: 4 }).map((parts) => parts.join(""));
    const fields = {
      text,
      note: fc.constantFrom("7", null),
      count: fc.integer(),
      on: fc.boolean(),
      more: fc.record({ text }),
    };
    const calls = fc.array(fc.record(fields, { requiredKeys: [] }), {
      minLength: 1,
      maxLength: name === "llama3" ? 1 : 3,
    });
    fc.assert(
      fc.property(calls, (values) => {
        const { toolCalls, ...rest } = parse(tokenizer, replyOf(tokenizer, values));
        expect(rest).toEqual({ reasoning: "", content: "", finished: true });
        expect(toolCalls.map((call) => [call.name, JSON.parse(call.arguments)])).toEqual(
          values.map((value) => ["f", value]),
        );
      }),
      fuzzing(40),
    );
  });

  test("a call that is cut off is none, and no call is read without tools", async () => {
    using tokenizer = await load(...TEMPLATES[name]);
    const ids = replyOf(tokenizer, [{ count: 1 }]);
    expect(parse(tokenizer, ids.slice(0, Math.floor(ids.length / 2))).toolCalls).toEqual([]);
    expect(parse(tokenizer, ids, { messages: [ask] })).toMatchObject({
      toolCalls: [],
      content: expect.stringContaining("count"),
    });
  });

  // Nothing is timed: at this length, work that grew with the square would outlast the test's limit.
  test("long runs are read in one go", () => {
    for (const start of ["", "<function=f>", "<function=f><parameter=a>", "f<arg_key>a</arg_key>", "functions."]) {
      for (const run of [" ", "f", "</parameter> ", "<parameter=a>"]) {
        const calls = readCalls(TOOL_FORMATS[name], `${start}x${run.repeat(200_000)}x<`, () => new Set());
        expect(calls).toBeUndefined();
      }
    }
  });
});

test.each([
  ["granite", 'Sure.<tool_call>{"name": "f", "arguments": {}}<|end|>', "Sure.", ["{}"]],
  ["granite", "<|tool_call|>[oops]<|end|>", "<|tool_call|>[oops]", []],
  ["hermes", '<tool_call>{"name": "f"}<|end|>', "", ["{}"]],
  ["hermes", '<tool_call>{"name": "f", "a": 1}</tool_call>', '<tool_call>{"name": "f", "a": 1}</tool_call>', []],
  [
    "qwen3Coder",
    "<tool_call><function=f><parameter=count>1234567890123456345</parameter><parameter=x>1 a</parameter></function></tool_call>",
    "",
    ['{"count":1234567890123456345,"x":"1 a"}'],
  ],
  [
    "qwen3Coder",
    "<tool_call><function=f>a</function></tool_call>",
    "<tool_call><function=f>a</function></tool_call>",
    [],
  ],
  ["llama3", '<|python_tag|>{"name": "f", "parameters": {"a": 1}}<|end|>', "", ['{"a": 1}']],
  ["llama3", '{"name": "Ann", "age": 3}<|end|>', '{"name": "Ann", "age": 3}', []],
  ["llama3", '{"name": "Ann", ', '{"name": "Ann", ', []],
  ["llama3", 'Say {"name": "f"}<|end|>', 'Say {"name": "f"}', []],
])("%s reads %j", async (name, text, content, calls) => {
  using tokenizer = await load(...TEMPLATES[name]);
  expect(parse(tokenizer, text)).toMatchObject({
    content,
    toolCalls: calls.map((json) => ({ name: "f", arguments: json })),
  });
});

test("Kimi K2's past calls get the ids that the model writes", async () => {
  using tokenizer = await load(...TEMPLATES.kimiK2);
  const result = (tool_call_id) => ({ role: "tool", tool_call_id, content: "" });
  const messages = [ask, calling([{}]), result(undefined), calling([{}, {}]), result("c1"), result("c0")];
  const prompt = tokenizer.decode(tokenizer.encodeChat({ messages, tools }));
  expect(prompt.match(/(?<=functions\.f:)\d/g).join("")).toBe("001221");
});

test("a model whose format is unknown refuses tools", async () => {
  using tokenizer = await load(each("[{{ f.name }}({{ f.arguments }})]"));
  expect(() => tokenizer.encodeChat({ messages: [ask], tools })).toThrow("no form of tool call that k3 can read");
});
