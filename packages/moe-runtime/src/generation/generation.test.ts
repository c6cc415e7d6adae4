import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { repository } from "../../../../tools/fixtures.ts";
import { loadModel } from "../index.ts";

const model = await loadModel(join(repository, "packages/cli/demo"));
afterAll(() => model[Symbol.asyncDispose]());
const { tokenizer, vocabularySize } = model.info;
const messages = [{ role: "user", content: "Hello" }];
const options = { seed: 3, temperature: 1, maxTokens: 12, ignoreEos: true };

async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

function maskOf(ids) {
  const mask = new Int32Array(Math.ceil(vocabularySize / 32));
  for (const id of ids) mask[id >> 5] |= 1 << (id % 32);
  return mask;
}

/** Allows at each position the ids that `allowedAt` gives. */
function constraintOf(allowedAt, accepted = []) {
  return {
    begin() {
      const own = [];
      accepted.push(own);
      return { mask: () => maskOf(allowedAt(own.length)), accept: (token) => own.push(token) };
    },
  };
}

function saying(text) {
  const ids = tokenizer.encode(text, { allowSpecial: true });
  return constraintOf((position) => [ids[position]]);
}

const open = (tag) => `<|open|>${tag}<|sep|>`;
const close = (tag) => `<|close|>${tag}<|sep|>`;
const call = (name, index) => `${open(`call tool="${name}" index="${index}"`)}${close("call")}`;
const turn = `So it is.${close("think")}${open("response")}It is é${close("response")}${open("tools")}${call("a", 1)}${call("b", 2)}${close("tools")}${close("message")}<|end_of_msg|>`;

test("a chat streams reasoning, content, tool calls and its end, and its message can be sent back", async () => {
  const tools = ["a", "b"].map((name) => ({ type: "function", function: { name } }));
  const chat = model.chat({ messages, tools }, { constraint: saying(turn), stop: "é!" });
  const events = await all(chat);
  expect(events.map(({ type }) => `${type} `).join("")).toMatch(/^(reasoning )+(content )+toolCall toolCall end $/);
  expect(events.at(-1)).toEqual({ type: "end", finishReason: "stop" });
  const toolCalls = ["a", "b"].map((name) => ({ name, arguments: "{}" }));
  expect(chat.reply).toEqual({ reasoning: "So it is.", content: "It is é", toolCalls });
  const spelt = events.flatMap(({ type, positions }) => (type === "content" ? positions : []));
  expect(tokenizer.decode(spelt.map((position) => chat.tokens[position]))).toBe("It is é");
  const next = tokenizer.decode(model.info.encodePrompt({ messages: [...messages, chat.message] }));
  expect(next).toMatch(/So it is\..*It is é.*tool="a".*tool="b"/s);
});

test("a stop string ends the text and the work, also when it spans tokens", async () => {
  const generation = model.generate("It", { constraint: saying(" was one of the best"), stop: ["best", "ne o"] });
  const events = await all(generation.events());
  expect([generation.reply.content, tokenizer.decode(generation.tokens)]).toEqual([" was o", " was one of"]);
  expect(events.at(-1)).toEqual({ type: "end", finishReason: "stop", stopString: "ne o" });
});

test("a reply that goes on from any of its tokens is the undisturbed one, and they are no prompt", async () => {
  const whole = model.chat(messages, options);
  const events = await all(whole);
  for (const count of [1, 5, 12]) {
    const sampled = [];
    const continueFrom = whole.tokens.slice(0, count);
    const resumed = model.chat(messages, { ...options, continueFrom, onToken: ({ token }) => sampled.push(token) });
    expect(await all(resumed)).toEqual(events);
    expect([resumed.tokens, sampled]).toEqual([whole.tokens, whole.tokens.slice(count)]);
    expect(resumed.stats.promptTokens).toBe(whole.stats.promptTokens);
    expect(resumed.stats.cachedTokens).toBeLessThanOrEqual(whole.stats.promptTokens);
  }
});

test("a reply goes on inside a character and inside a stop string", async () => {
  const text = " 🙂 ab 🙂 abc";
  const ids = tokenizer.encode(text);
  for (let count = 0; count <= ids.length; count++) {
    const continueFrom = ids.slice(0, count);
    const pieces = await all(model.generate("It", { constraint: saying(text), stop: " abc", continueFrom }));
    expect(pieces.join("")).toBe(" 🙂 ab 🙂");
  }
});

test("a cut says whose limit it was, and a context that would lose tokens is refused", async () => {
  await using small = await loadModel(model.info.folder, { context: 8 });
  const cutOf = async (more) => (await all(small.generate([5, 6], { ignoreEos: true, ...more }).events())).at(-1).cutBy;
  expect([await cutOf({ maxTokens: 6 }), await cutOf({ maxTokens: 7 })]).toEqual(["maxTokens", "context"]);
  await expect(cutOf({ continueFrom: Array(7).fill(5) })).rejects.toThrow("Raise `context`");
});

test.each([{ temperature: 0 }, { temperature: 1, topP: 0.5 }])(
  "with %j only what a constraint allows is sampled, whatever the drafts",
  async (sampling) => {
    const allowedAt = (position) => Array.from({ length: 9 }, (_, at) => 287 + 32 * position + at);
    const accepted = [];
    const constrained = { ...options, ...sampling, constraint: constraintOf(allowedAt, accepted) };
    const alone = model.generate([5], constrained);
    const steps = await all(alone.steps());
    for (const [position, { token, logits }] of steps.entries()) {
      const allowed = allowedAt(position).sort((a, b) => logits[b] - logits[a]);
      expect(allowed.slice(0, sampling.topP ? 5 : 1)).toContain(token);
      expect(logits.every(Number.isFinite)).toBe(true);
    }

    // Two right drafts, and one that is not allowed.
    const propose = ({ tokens }) => [...alone.tokens.slice(tokens.length - 1, tokens.length + 1), 5];
    const drafted = model.generate([5], { ...constrained, drafter: { begin: () => ({ propose }) } });
    await all(drafted);
    expect(drafted.stats.draft.accepted).toBeGreaterThan(4);
    expect([drafted.tokens, ...accepted]).toEqual(Array(3).fill(alone.tokens));
  },
);

test("a constraint that allows nothing is an error, and gives up its place", async () => {
  await expect(all(model.generate("It", { constraint: constraintOf(() => []) }))).rejects.toThrow("allows no token");
  expect(model.activity()).toMatchObject({ running: 0, waiting: 0 });
});

test("a setting in the wrong place is refused, with the right one", () => {
  expect(() => model.chat({ messages, max_tokens: 5 })).toThrow('no field "max_tokens"');
  expect(() => model.generate({ messages, stop: "a" })).toThrow('no field "stop"');
  expect(() => model.chat(messages, { tools: [] })).toThrow("Write chat({ messages, tools })");
  expect(() => model.chat("Hello")).toThrow("Expected a list of messages");
});
