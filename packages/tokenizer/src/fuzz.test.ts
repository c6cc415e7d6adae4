import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { damagedBytes, damagedJson, fuzzing } from "../../../tools/fuzz.ts";
import { fixture } from "../../../tools/test-data.ts";
import { MAX_REPLY_TOKENS } from "./composed.ts";
import { hubFile, hubFolder } from "./hub/hub.test-support.ts";
import { loadTokenizer } from "./index.ts";
import { MAX_VALUES } from "./json.ts";
import { MAX_FILE_BYTES } from "./read.ts";

const OURS = /^(Expected |The chat template in )/;
const tools = [{ type: "function", function: { name: "f", parameters: { type: "object" } } }];
const hello = { messages: [{ role: "user", content: "Hello" }] };
const withCall = (args) => ({
  tools,
  tool_choice: "auto",
  messages: [
    { role: "system", content: "Be brief." },
    { role: "user", content: [{ type: "text", text: "Hi" }] },
    { role: "assistant", reasoning_content: "Hm", tool_calls: [{ id: "1", function: { name: "f", arguments: args } }] },
    { role: "tool", tool_call_id: "1", content: "ok" },
  ],
});

const element = (tag, attributes = "") => [`<|open|>${tag}${attributes}<|sep|>`, `<|close|>${tag}<|sep|>`];
const [call, argument] = [element("call", ' tool="f"'), element("argument", ' key="a" type="array"')];
const k3 = await loadTokenizer(fixture("tiny"));
const tagged = await loadTokenizer(fixture("tokenizer/hub/split"));
const GRAMMARS = [
  {
    name: "K3's",
    tokenizer: k3,
    around: [`${call[0]}${argument[0]}`, `${argument[1]}${call[1]}`],
    phrases: [
      call,
      argument,
      ...["think", "response", "tools", "json"].map((tag) => element(tag)),
      "<|open|>",
      "<|sep|>",
    ].flat(),
  },
  {
    name: "the tagged",
    tokenizer: tagged,
    around: ['<tool_call>{"name": "f', '"}</tool_call>'],
    phrases: [
      "<think>",
      "</think>",
      "<tool_call>",
      "</tool_call>",
      '<tool_call>{"name": "f',
      '", "arguments": "',
      '"}</tool_call>',
    ],
  },
];

function parse(tokenizer, ids) {
  const parser = tokenizer.replyParser({ ...hello, tools });
  return { events: [...ids.flatMap((id) => parser.push(id)), ...parser.flush()], reply: parser.reply };
}

test.each(GRAMMARS)(
  "any ids give $name reply parser whole text, whose events sum to the reply",
  ({ tokenizer, phrases, around }) => {
    const spell = (text) => tokenizer.encode(text, { allowSpecial: true });
    const filler = fc.oneof(
      fc.constantFrom("\n", " ", '"', "[1]", "\\ud800", "😀", "<").map(spell),
      fc.noBias(fc.nat(tokenizer.vocabularySize + 20)).map((id) => [id]),
    );
    const aCall = filler.map((inside) => [spell(around[0]), inside, spell(around[1])].flat());
    let calls = 0;
    fc.assert(
      fc.property(
        fc.array(fc.oneof(filler, aCall, fc.constantFrom(...phrases).map(spell)), { size: "max", maxLength: 25 }),
        (parts) => {
          const { events, reply } = parse(tokenizer, parts.flat());
          const of = (kind) => events.filter(({ type }) => type === kind).map(({ type, ...rest }) => rest);
          const textOf = (kind) =>
            of(kind)
              .map(({ text }) => text)
              .join("");
          expect(reply).toMatchObject({
            reasoning: textOf("reasoning"),
            content: textOf("content"),
            toolCalls: of("toolCall"),
          });
          expect(events.flatMap(Object.values).filter((text) => !text.isWellFormed())).toEqual([]);
          expect(events.filter(({ text }) => text === "")).toEqual([]);
          calls += reply.toolCalls.length;
        },
      ),
      fuzzing(300),
    );
    expect(calls).toBeGreaterThan(50);
  },
);

test.each(GRAMMARS)("$name reply parser gets through long runs inside a call", ({ tokenizer, around }) => {
  const spell = (text) => tokenizer.encode(text, { allowSpecial: true });
  for (const text of ["[", '\\"']) {
    const { reply } = parse(tokenizer, [spell(around[0]), Array(30_000).fill(spell(text)), spell(around[1])].flat(2));
    expect(reply.toolCalls.map((each) => (each.name + each.arguments).length > 30_000)).toEqual([true]);
  }
});

// Nothing is timed: at this length, work that grew with the square would outlast the test's limit.
test("a call that is none becomes content in one go, however many line breaks it holds", () => {
  const spell = (text) => tagged.encode(text, { allowSpecial: true });
  const ids = spell("<tool_call>").concat(Array(500_000).fill(spell("\n")[0]), spell("x</tool_call>"));
  expect(parse(tagged, ids).reply.content).toHaveLength(500_024);
});

test("a reply has a limit", () => {
  const parser = k3.replyParser(hello);
  for (let count = 0; count < MAX_REPLY_TOKENS; count++) parser.push(k3.stopTokens[0]);
  expect(() => parser.push(0)).toThrow("at most 4194304 tokens");
});

function expectIdsOrRefusal(tokenizer, encode) {
  let ids: number[];
  try {
    ids = encode();
  } catch (error) {
    expect(error.message).toMatch(OURS);
    return false;
  }
  expect(ids.filter((id) => !(Number.isInteger(id) && id >= 0 && id < tokenizer.vocabularySize))).toEqual([]);
  return true;
}

test.each(GRAMMARS)("a damaged chat is rendered in $name format, or refused by name", ({ tokenizer }) => {
  const json = '{"a": [1, {"b": "c\\n"}], "d": null}';
  const requests = fc.oneof(
    damagedJson(withCall(json)),
    damagedBytes(Buffer.from(json)).map((bytes) => withCall(`${bytes}`)),
  );
  const outcomes = new Set();
  fc.assert(
    fc.property(
      requests,
      (request) => void outcomes.add(expectIdsOrRefusal(tokenizer, () => tokenizer.encodeChat(request))),
    ),
    fuzzing(300),
  );
  expect(outcomes.size).toBe(2);
});

test.each(GRAMMARS)("a chat in $name format has limits", ({ tokenizer }) => {
  const loop = { ...hello, tools: [] };
  loop.tools.push(loop);
  expect(() => tokenizer.encodeChat(loop)).toThrow("nested at most 64 deep");
  expect(() => tokenizer.encodeChat({ messages: Array(MAX_VALUES).fill(1) })).toThrow("at most 100000 JSON values");
  const deep = withCall(`{"a": ${"[".repeat(20_000)}${"]".repeat(20_000)}}`);
  expectIdsOrRefusal(tokenizer, () => tokenizer.encodeChat(deep));
});

test.each([
  ["kimi", "tiktoken.model"],
  ["kimi", "tokenizer_config.json"],
  ["split", "tokenizer.json"],
  ["split", "tokenizer_config.json"],
  ["prepend", "tokenizer.json"],
])("%s with a damaged %s works, or says what is wrong", async (name, file) => {
  const folder = hubFolder(name);
  const sample = readFileSync(join(folder, file));
  const kinds = [damagedBytes(sample)];
  if (file.endsWith(".json")) {
    const { model, ...rest } = JSON.parse(`${sample}`);
    kinds.push(damagedJson({ ...rest, model }).map(JSON.stringify));
    // The vocabulary would otherwise take nearly all of the damage.
    if (model) kinds.push(damagedJson(rest).map((stages) => JSON.stringify({ ...stages, model })));
  }
  await fc.assert(
    fc.asyncProperty(fc.oneof(...kinds), async (contents) => {
      writeFileSync(join(folder, file), contents);
      using tokenizer = await loadTokenizer(folder).catch((error) => void expect(error.message).toMatch(OURS));
      if (!tokenizer) return;
      expectIdsOrRefusal(tokenizer, () => tokenizer.encode("It was 12 o'clock.\n Grüße 😀"));
      expectIdsOrRefusal(tokenizer, () => tokenizer.encodeChat(hello));
    }),
    { ...fuzzing(40), endOnFailure: true },
  );
});

test("a file or an id beyond the limits is refused before memory is taken for it", async () => {
  const file = JSON.parse(hubFile("split", "tokenizer.json"));
  file.model.vocab.a = 2 ** 31;
  const folder = hubFolder("split", { "tokenizer.json": JSON.stringify(file) });
  await expect(loadTokenizer(folder)).rejects.toThrow("ids other than 0 to 2097151");
  truncateSync(join(folder, "tokenizer.json"), MAX_FILE_BYTES + 1);
  await expect(loadTokenizer(folder)).rejects.toThrow(`at most ${MAX_FILE_BYTES} bytes`);
});

test("a stage that would be passed over is refused", async () => {
  const folder = hubFolder("split", { "tokenizer.json": hubFile("split", "tokenizer.json").replace('"Regex"', '"R"') });
  await expect(loadTokenizer(folder)).rejects.toThrow("a Split without a pattern");
});
