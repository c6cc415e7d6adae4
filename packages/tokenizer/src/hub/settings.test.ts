// Tokenizer files as people save them, read as transformers reads them.
import { expect, test } from "vitest";
import { loadTokenizer } from "../index.ts";
import { hubFile, hubFolder } from "./hub.test-support.ts";

const messages = [{ role: "user", content: "Hi" }];
const load = (files, name = "split") => {
  const texts = Object.entries(files).map(([file, value]) => [file, value?.trim ? value : JSON.stringify(value)]);
  return loadTokenizer(hubFolder(name, Object.fromEntries(texts)));
};
const stopsOf = (tokenizer) => tokenizer.stopTokens.map((id) => tokenizer.decode([id]));
const promptOf = (tokenizer, fields) => tokenizer.decode(tokenizer.encodeChat({ messages, ...fields }));
const turns = (turn, after = "") => `{% for m in messages %}${turn}{% endfor %}${after}`;

test.each([
  [turns("<|start|>{{ m.content }}<|end|>\n"), ["<|end|>"]],
  [turns("<|start|>{{ m.content }}<|end|>", "<|start|>assistant"), ["<|end|>"]],
  [turns("{{ m.content }}<|end|>", "{% if not add_generation_prompt %}<|start|>{% endif %}"), ["<|end|>"]],
  [turns("{{ m.content }}</think><|end|>", "{{ add_generation_prompt }}"), ["<|end|>"]],
  [turns("<|start|>{{ m.content }}"), []],
  [turns("{{ m.reasoning_content }}<|end|>{{ m.content }}<|end|>"), []],
])("with no end token in its configs, %j stops at %j", async (template, stops) => {
  using tokenizer = await load({ "tokenizer_config.json": {}, "chat_template.jinja": template });
  expect(stopsOf(tokenizer)).toEqual(stops);
});

test("special_tokens_map.json and added_tokens.json count beside a config without added tokens", async () => {
  const files = {
    "special_tokens_map.json": { eos_token: { content: "<|start|>" }, sep_token: "<sep>" },
    "added_tokens.json": { "<sep>": 600 },
    "chat_template.jinja": "{{ eos_token }}{{ messages[0].content }}{{ sep_token }}",
  };
  using old = await load({ ...files, "tokenizer_config.json": { eos_token: "</think>" } });
  expect([promptOf(old), old.encodeChat({ messages }).at(-1)]).toEqual(["<|start|>Hi<sep>", 600]);
  expect(stopsOf(old)).toEqual(["<|start|>"]);
  using newer = await load({ ...files, "tokenizer_config.json": { eos_token: "<|end|>", added_tokens_decoder: {} } });
  expect(promptOf(newer)).toBe("<|end|>Hi");
});

test.each(["split", "kimi"])("the config of %s may hold Python's Infinity and NaN", async (name) => {
  const config = hubFile(name, "tokenizer_config.json").replace(
    "{",
    '{"a":Infinity,"b":[-Infinity,NaN],"c_token":"NaN",',
  );
  const template = "{{ c_token }}{{ messages[0].content }}";
  using tokenizer = await load({ "tokenizer_config.json": config, "chat_template.jinja": template }, name);
  expect(promptOf(tokenizer)).toBe("NaNHi");
});

test("finds a template wherever transformers saves one", async () => {
  const template = (word) => `${word} {{ messages[0].content }}{{ '!' if tools }}`;
  using several = await load({
    "additional_chat_templates/default.jinja": template("plain"),
    "additional_chat_templates/tool_use.jinja": `${template("tools")}${hubFile("split", "chat_template.jinja")}`,
  });
  expect(promptOf(several)).toBe("plain Hi");
  expect(promptOf(several, { tools: [{ function: { name: "f" } }] })).toMatch(/^tools Hi!/);
  using older = await load({
    "chat_template.jinja": undefined,
    "chat_template.json": { chat_template: template("a") },
  });
  expect(promptOf(older)).toBe("a Hi");
});
