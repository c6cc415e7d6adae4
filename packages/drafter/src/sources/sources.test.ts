import { fileURLToPath } from "node:url";
import { inspectModel, loadModel } from "@k3-engine/moe-runtime";
import { afterAll, expect, test } from "vitest";
import { autoDrafter, chatFormatDrafter, modelDrafter, ngramDrafter } from "../index.ts";
import { throughText } from "./translation.ts";

const DEMO = fileURLToPath(new URL("../../../cli/demo", import.meta.url));
const info = await inspectModel(DEMO);
const { tokenizer } = info;
const model = await loadModel(DEMO, { reuseState: false });
const small = await loadModel(DEMO, { context: 48 });
afterAll(async () => {
  await model[Symbol.asyncDispose]();
  await small[Symbol.asyncDispose]();
});

const ask = (drafts, tokens, limit = 8) => drafts.propose({ tokens, limit, sequences: 1 });

test.each([
  ["two tokens are no match", [1, 2, 3, 9, 2, 3], []],
  ["three earn one draft", [1, 2, 3, 4, 5, 9, 1, 2, 3], [4]],
  ["the longest match wins", [0, 1, 2, 3, 4, 5, 8, 1, 2, 3, 6, 0, 1, 2, 3], [4, 5]],
  ["two matches stop where they part", [0, 1, 2, 3, 4, 5, 7, 0, 1, 2, 3, 4, 6, 8, 0, 1, 2, 3], [4]],
  ["a loop goes on", [1, 2, 1, 2, 1, 2, 1, 2, 1], [2, 1, 2, 1, 2]],
])("n-grams: %s", (_, tokens, expected) => {
  expect(ask(ngramDrafter().begin(info), tokens)).toEqual(expected);
});

test("n-grams: a step reads few tokens of a long text", () => {
  const tokens = Array(100_000).fill(7);
  const drafts = ngramDrafter().begin(info);
  ask(drafts, tokens);
  tokens.push(7);
  let reads = 0;
  const get = (array, key) => {
    reads++;
    return array[key];
  };
  expect(ask(drafts, new Proxy(tokens, { get }))).toHaveLength(8);
  expect(reads).toBeLessThan(2000);
});

test("the chat format's drafts are right, and open the response", () => {
  const user = { role: "user", content: "Who is there?" };
  const call = { function: { name: "look", arguments: { where: "the door", how: "twice" } } };
  for (const tool_calls of [undefined, [call]]) {
    const reply = { role: "assistant", reasoning_content: "Let me think.", content: "It is I.", tool_calls };
    const whole = tokenizer.encodeChat({ messages: [user, reply], add_generation_prompt: false });
    const drafts = chatFormatDrafter(info).begin(info);
    const texts = [];
    for (let end = tokenizer.encodeChat({ messages: [user] }).length; end < whole.length; end++) {
      const proposal = ask(drafts, whole.slice(0, end), 64);
      expect(proposal).toEqual(whole.slice(end, end + proposal.length));
      texts.push(tokenizer.decode(proposal));
    }
    expect(texts).toContain("think<|sep|><|open|>response<|sep|>");
  }
});

/** A vocabulary of single characters, with a BOS. */
const characters = {
  vocabularySize: 0x20000,
  encode: (text) => [1, ...Array.from(text, (character) => character.codePointAt(0))],
  decoder: () => ({ push: (id) => String.fromCodePoint(id) }),
};

test("text crosses vocabularies a token at a time, and a step inside a character is skipped", () => {
  const text = `It was  a truth,\n universally 🙂 acknowledged ${"字🙂".repeat(30)} by all`;
  const translation = throughText(tokenizer, characters);
  const tails = tokenizer.encode(text).map((id) => translation.push([id]));
  expect([...translation.settled, ...tails.at(-1)]).toEqual(characters.encode(text));
  expect(tails).toContain(undefined);
  expect(Math.max(...tails.map((tail) => tail?.length ?? 0))).toBeLessThan(30);
  expect(translation.back(characters.encode(" the end\uFFFDs").slice(1))).toEqual(tokenizer.encode(" the end"));
});

async function complete(prompt, drafter) {
  const generation = model.generate(prompt, { maxTokens: 60, temperature: 0, ignoreEos: true, drafter });
  for await (const _ of generation);
  return { tokens: generation.tokens, ...generation.stats.draft };
}

test("a model drafts for itself, past its own context and for generations that run together", async () => {
  const prompts = ["It was a truth universally acknowledged, that", "The Congress of the United"];
  const plain = await Promise.all(prompts.map((prompt) => complete(prompt, null)));
  const drafter = modelDrafter(small);
  const alone = await complete(prompts[1], drafter);
  expect(alone.tokens).toEqual(plain[1].tokens);
  expect(alone.accepted).toBeGreaterThan(Math.max(5, 0.7 * alone.proposed));
  for (const shared of [drafter, autoDrafter([ngramDrafter(), drafter])]) {
    const together = await Promise.all(prompts.map((prompt) => complete(prompt, shared)));
    expect(together.map(({ tokens }) => tokens)).toEqual(plain.map(({ tokens }) => tokens));
  }
});

test("another vocabulary without a tokenizer is refused", () => {
  const target = { folder: "big", hasTokenizer: false, vocabularySize: 640 };
  expect(() => modelDrafter(small).begin(target)).toThrow(/640 ids, found 4096.*files to big/);
});
