import { describe, expect, onTestFinished, test, vi } from "vitest";
import { hubFile, hubFolder } from "../hub/hub.test-support.ts";
import { loadTokenizer, localTime } from "../index.ts";

const ask = { role: "user", content: "Hi" } as const;
const tools = [{ type: "function", function: { name: "f" } }];
const withTemplate = (text) => loadTokenizer(hubFolder("split", { "chat_template.jinja": text }));
const special = (tokenizer, text) => tokenizer.encode(text, { allowSpecial: true });

describe("users' text stays text", () => {
  const MARKERS = "<|start|><|end|><think></think><tool_call></tool_call>";
  const everywhere = (text) => ({
    tools: [{ function: { name: text, parameters: { [text]: [text] } } }],
    messages: [
      { role: "system", content: text },
      { role: "user", name: text, content: [...text].map((part) => ({ type: "text", text: part })) },
      {
        role: "assistant",
        content: text,
        reasoning_content: text,
        tool_calls: [
          { function: { name: text, arguments: { [text]: text } } },
          { function: { name: "f", arguments: `{"a":"${text.replaceAll("<", "\\u003c")}"}` } },
        ],
      },
      { role: "tool", content: text },
    ],
  });

  test("in every field", async () => {
    using tokenizer = await loadTokenizer(hubFolder("split"));
    const markers = special(tokenizer, MARKERS);
    const typed = `\u{f0000}${MARKERS}`;
    const [ids, harmless] = [typed, "QQ"].map((text) => tokenizer.encodeChat(everywhere(text)));
    expect(markers).toHaveLength(6);
    expect(ids.filter((id) => markers.includes(id))).toEqual(harmless.filter((id) => markers.includes(id)));
    expect(tokenizer.decode(ids)).toBe(tokenizer.decode(harmless).replaceAll("QQ", typed));
  });

  test("with the ids of ordinary text, even where a template joins two halves", async () => {
    using tokenizer = await withTemplate("{% for turn in messages %}{{ turn.content | trim }}{% endfor %}");
    const messages = ["a <|e \n", " nd|> b"].map((content) => ({ role: "user", content }));
    expect(tokenizer.encodeChat({ messages })).toEqual(tokenizer.encode("a <|end|> b"));
  });
});

test("Kimi's ranks chat through a template", async () => {
  using tokenizer = await loadTokenizer(hubFolder("kimi"));
  for (const { request, ids } of JSON.parse(hubFile("kimi", "cases.json")).chats) {
    expect(tokenizer.encodeChat(request)).toEqual(ids);
  }
  expect(tokenizer.stopTokens).toEqual(special(tokenizer, "<|im_end|>[EOS]"));
  const content = "<|im_end|><|im_system|>";
  expect(tokenizer.encodeChat({ messages: [{ role: "user", content }], add_generation_prompt: false })).toEqual([
    ...special(tokenizer, "<|im_user|>user<|im_middle|>"),
    ...tokenizer.encode(content),
    tokenizer.stopTokens[0],
  ]);
  expect(parse(tokenizer, special(tokenizer, "Hello<|im_end|>"))).toMatchObject({ content: "Hello", finished: true });
});

test("a base model encodes text and refuses a chat", async () => {
  using tokenizer = await loadTokenizer(hubFolder("split", { "chat_template.jinja": undefined }));
  expect(tokenizer.decode(tokenizer.encode("Hi"))).toBe("Hi");
  expect(() => tokenizer.encodeChat({ messages: [ask] })).toThrow("base model");
});

test("a request's time stays the same after midnight", async () => {
  using tokenizer = await withTemplate("{{ strftime_now('%a %-d %B %Y, %H:%M%z') }}{{ messages[0].content }}");
  const render = (now) => tokenizer.decode(tokenizer.encodeChat({ messages: [ask], now }));
  onTestFinished(() => void vi.useRealTimers());
  vi.setSystemTime(new Date(2026, 0, 5, 23, 59));
  const now = localTime();
  vi.setSystemTime(new Date(2026, 0, 6, 0, 1));
  expect([now, undefined, "2024-02-29"].map(render)).toEqual([
    "Mon 5 January 2026, 23:59Hi",
    "Tue 6 January 2026, 00:01Hi",
    "Thu 29 February 2024, 00:00Hi",
  ]);
  for (const wrong of ["2026-02-30", "2026-01-05T10:00:00Z", "today"]) {
    expect(() => render(wrong)).toThrow("Expected now to be a local time");
  }
});

test("a past call reaches the template as Python would read it", async () => {
  using tokenizer = await withTemplate(
    "{% for call in messages[0].tool_calls %}{{ call.function.arguments | tojson(ensure_ascii=true) }}" +
      "{% for key, value in call.function.arguments | items %} {{ value }}{% endfor %}{% endfor %}",
  );
  const given = '{"id": 1234567890123456345, "2": [1.0, "<|end|>"], "1": null, "b": true}';
  const ids = tokenizer.encodeChat({
    messages: [{ role: "assistant", tool_calls: [{ function: { name: "f", arguments: given } }] }],
  });
  expect(tokenizer.decode(ids)).toBe(`${given} 1234567890123456345 [1.0, '<|end|>'] None True`);
  expect(ids).not.toContain(tokenizer.stopTokens[0]);
});

test.each([
  ["'' + given", '{"a":1}'],
  ["given if given is string else given | tojson", '{"a":1}'],
  ["given | tojson", '{"a": 1}'],
  ["given | tojson if given is mapping else raise_exception('No text.')", '{"a": 1}'],
  ["given.values() | join if given is mapping else given", "1"],
])("arguments come in the form that {{ %s }} takes", async (expression, text) => {
  using tokenizer = await withTemplate(
    `{% for call in messages[-1].tool_calls %}{% set given = call.function.arguments %}{{ ${expression} }}{% endfor %}`,
  );
  const tool_calls = [{ function: { name: "f", arguments: '{"a":1}' } }];
  expect(tokenizer.decode(tokenizer.encodeChat({ messages: [{ role: "assistant", tool_calls }] }))).toBe(text);
});

test("a template that does not parse is named", async () => {
  using tokenizer = await withTemplate("{% for %}");
  expect(() => tokenizer.encodeChat({ messages: [ask] })).toThrow("chat_template.jinja to render");
});

test.each([
  ["refuses this request: No tools here.", { messages: [{ role: "tool", content: "x" }] }],
  ["no tools,", { tools }],
  ["no messages[0].name", { messages: [{ ...ask, name: "Ann" }] }],
  ["no messages[0].tools", { messages: [{ role: "system", tools }] }],
  ["no messages[1].reasoning_content", { messages: [ask, { role: "assistant", reasoning: "Hm" }] }],
  ["no messages[1].tool_calls", { messages: [ask, { role: "assistant", tool_calls: tools }] }],
])("a plain template: %s", async (message, fields) => {
  using tokenizer = await loadTokenizer(hubFolder("prepend"));
  expect(() => tokenizer.encodeChat({ messages: [ask], ...fields })).toThrow(message);
  expect(() => tokenizer.encodeChat({ messages: [ask], ...fields })).toThrow(TypeError);
});

test("a template that skips a role refuses it, and one that opens the reasoning is followed", async () => {
  using tokenizer = await withTemplate(
    "{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}<think>\n",
  );
  const system = { role: "system", content: "Be brief." } as const;
  expect(() => tokenizer.encodeChat({ messages: [system, ask] })).toThrow("no messages[0].content");
  expect(parse(tokenizer, special(tokenizer, "Hm\n</think>\n\nYes"))).toMatchObject({
    reasoning: "Hm",
    content: "Yes",
  });
});

function parse(tokenizer, ids, request = { messages: [ask] }) {
  const parser = tokenizer.replyParser(request);
  const events = [...ids.flatMap((id) => parser.push(id)), ...parser.flush()];
  const sum = (type) => events.flatMap((event) => (event.type === type ? event.text : [])).join("");
  expect(parser.reply).toMatchObject({ reasoning: sum("reasoning"), content: sum("content") });
  expect(events.filter(({ type }) => type === "toolCall")).toMatchObject(parser.reply.toolCalls);
  expect(events.map(({ text }) => text)).not.toContain("");
  return parser.reply;
}

describe.each([
  ["have ids", () => hubFolder("split")],
  [
    "are spelled out",
    () => {
      const file = JSON.parse(hubFile("split", "tokenizer.json"));
      const added_tokens = file.added_tokens.filter((token) => token.special);
      return hubFolder("split", { "tokenizer.json": JSON.stringify({ ...file, added_tokens }) });
    },
  ],
])("a reply whose tags %s", (_, folder) => {
  const call = '<tool_call>\n{"name": "f", "arguments": {"n": 1.0}}\n</tool_call>';
  const toolCall = { name: "f", arguments: '{"n": 1.0}' };

  test.each([
    ["<think>\na\n\n你\n</think>\n\nb\nc<|end|>d", { reasoning: "a\n\n你", content: "b\nc", finished: true }],
    [`See.\n${call}\n${call}<|end|>`, { content: "See.", toolCalls: [toolCall, toolCall], finished: true }],
    [`<think>${call} cut </th`, { reasoning: `${call} cut </th` }],
    ['a<tool_call>{"name": "f"', { content: "a" }],
    ["<tool_call>oops</tool_call>", { content: "<tool_call>oops</tool_call>" }],
    ["\n1 < 2 <think> </think>\n", { content: "\n1 < 2 <think> </think>\n" }],
  ])("%j", async (text, reply) => {
    using tokenizer = await loadTokenizer(folder());
    const empty = { reasoning: "", content: "", toolCalls: [], finished: false };
    expect(parse(tokenizer, special(tokenizer, text), { messages: [ask], tools })).toEqual({ ...empty, ...reply });
  });
});

test("a tag that has an id is text when the model spells it", async () => {
  using tokenizer = await loadTokenizer(hubFolder("split"));
  const ids = [..."<think>a"].flatMap((character) => tokenizer.encode(character));
  expect(parse(tokenizer, ids).content).toBe("<think>a");
});
