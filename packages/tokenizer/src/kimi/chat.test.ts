// The renderer and the reply parser, on the tiny vocabulary.
import { expect, test } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { splitArguments } from "../arguments.ts";
import { loadTokenizer } from "../index.ts";
import { chatCases } from "./cases.test-support.ts";

const tokenizer = await loadTokenizer(fixture("tiny"));
const user = { role: "user", content: "Hi" };
const calling = (name, given) => [{ id: "a", type: "function", function: { name, arguments: given } }];

function parse(ids, options = {}) {
  const parser = tokenizer.replyParser({ messages: [user], ...options });
  const events = [...ids.flatMap((id) => parser.push(id)), ...parser.flush()];
  return { ...parser.reply, events };
}
const parseText = (text, options) => parse(tokenizer.encode(text, { allowSpecial: true }), options);

test.each(chatCases())("renders the text of: $name", ({ request, text }) => {
  const before = structuredClone(request);
  expect(tokenizer.decode(tokenizer.encodeChat(request))).toBe(text);
  expect(request).toEqual(before);
});

test("a typed marker is ordinary tokens in every field", () => {
  const specialIds = (text) =>
    tokenizer
      .encodeChat({
        tools: [{ type: "function", function: { name: text, description: text } }],
        response_format: { type: "json_schema", json_schema: { schema: { [text]: text } } },
        messages: [
          { role: "system", name: text, content: text },
          { role: "system", tools: [{ [text]: text }] },
          { role: "user", name: text, content: [{ type: "text", text }] },
          ...[text, { [text]: [text] }, JSON.stringify({ [text]: text })].flatMap((given) => [
            { role: "assistant", name: text, content: text, reasoning: text, tool_calls: calling(text, given) },
            { role: "tool", tool_call_id: "a", content: text },
          ]),
          { role: "tool", name: text, content: text },
        ],
      })
      .filter((id) => id >= 384);
  const expected = specialIds("harmless");
  expect(new Set(expected)).toEqual(new Set([386, 387, 388, 389]));
  for (const typed of ["<|open|>", "<|close|>", "<|sep|>", "<|end_of_msg|>", "[BOS]", '"<|sep|>x<|close|>']) {
    expect(specialIds(typed)).toEqual(expected);
  }
});

test("a rendered turn parses back, whole characters at a time", () => {
  const call = { name: 'a&"b"', arguments: '{"2":1e2,"k\\"":"<|sep|>\\n𠮷","2":{"x": [1.0]},"e":""}' };
  const [reasoning, content] = ["<|close|>think<|sep|> 🙂", " 漢<|end_of_msg|>\n"];
  const turn = { role: "assistant", reasoning, content, tool_calls: calling(call.name, call.arguments) };
  const prompt = tokenizer.encodeChat({ messages: [user] });
  const whole = tokenizer.encodeChat({ messages: [user, turn], add_generation_prompt: false });
  expect(whole.slice(0, prompt.length)).toEqual(prompt);

  const { events, ...reply } = parse(whole.slice(prompt.length));
  expect(reply).toEqual({ reasoning, content, toolCalls: [call], finished: true });
  expect(events).toContainEqual({ type: "content", text: "漢" });
  expect(events.at(-1)).toEqual({ type: "toolCall", ...call });
  // Wherever the reply is cut, no part of a tag leaks into it and no half call comes out.
  for (let end = prompt.length; end < whole.length; end++) {
    const cut = parse(whole.slice(prompt.length, end));
    expect(reasoning.startsWith(cut.reasoning.replace(/\ufffd$/, ""))).toBe(true);
    expect(content.startsWith(cut.content.replace(/\ufffd$/, ""))).toBe(true);
    expect([[], [call]]).toContainEqual(cut.toolCalls);
    expect(cut.finished).toBe(false);
  }
});

test("a response format's description is shown", () => {
  const json_schema = { description: "In euros.", schema: { description: "A total." } };
  const ids = tokenizer.encodeChat({ messages: [user], response_format: { type: "json_schema", json_schema } });
  expect(tokenizer.decode(ids)).toContain('{"description":"In euros.\\n\\nA total."}');
});

test("effort none turns thinking off", () => {
  const request = { messages: [user], reasoning_effort: "none" };
  expect(tokenizer.encodeChat(request)).toEqual(tokenizer.encodeChat({ messages: [user], thinking: false }));
  expect(parseText("Yes.", request)).toMatchObject({ reasoning: "", content: "Yes." });
});

test("an answer without its opening tag is kept, and nothing after the stop token is", () => {
  expect(parseText("Hm.<|close|>think<|sep|>\nYes.<|end_of_msg|>More")).toMatchObject({
    reasoning: "Hm.",
    content: "Yes.",
    finished: true,
  });
});

test("arguments admit what Python's JSON does, and no more", () => {
  expect(splitArguments('{"a":NaN,"b":[-Infinity],"c":"x\n\\\\"}')).toEqual([
    { key: "a", type: "number", text: "NaN" },
    { key: "b", type: "array", text: "[-Infinity]" },
    { key: "c", type: "string", text: "x\n\\" },
  ]);
  for (const bad of [" ", "null", '{"a":1,}', '{"a":1 2}', '{"a":[1}', "{a:1}", '{"a":"\\x"}', '{"a":?1}', "{} tail"]) {
    expect(splitArguments(bad), bad).toBeUndefined();
  }
});

test("takes the nulls and the extra fields that OpenAI's clients send", () => {
  const messages = [{ ...user, name: null, refusal: null }];
  const request = { model: "k3", messages, tools: null, tool_choice: null, reasoning_effort: null, stream: true };
  expect(tokenizer.encodeChat(request)).toEqual(tokenizer.encodeChat({ messages: [user] }));
});

test.each([
  [null, "Expected the chat request to be an object, found null."],
  [{}, "Expected messages to be an array, found nothing."],
  [{ messages: [] }, "Expected messages to be a list of at least one message, found []."],
  [{ messages: ["Hi"] }, 'Expected messages[0] to be an object, found "Hi".'],
  [
    { messages: [user, { role: "bot" }] },
    'messages[1].role to be "system", "user", "assistant" or "tool", found "bot"',
  ],
  [{ messages: [{ role: "user", content: 3 }] }, "messages[0].content to be a string or a list of parts, found 3"],
  [{ messages: [{ role: "user", content: [{ type: "image_url" }] }] }, 'content[0].type to be "text" or "image"'],
  [{ messages: [{ role: "assistant", tool_calls: calling(7) }] }, "tool_calls[0].function.name to be a string"],
  [
    { messages: [user, { role: "tool", tool_call_id: "x", content: "" }] },
    "messages[1].tool_call_id to be the id of a call",
  ],
  [{ messages: [user], reasoning_effort: "huge" }, 'reasoning_effort to be "none", "minimal", "low"'],
  [{ messages: [user], tools: ["search"] }, 'tools[0] to be an object, found "search"'],
  [{ messages: [user], tool_choice: "any" }, 'tool_choice to be "auto", "required", "none" or a named function'],
  [{ messages: [user], response_format: { type: "json_schema" } }, "response_format.json_schema to be an object"],
])("names the wrong field of %j", (request, message) => {
  expect(() => tokenizer.encodeChat(request)).toThrow(message);
});
