import { fileURLToPath } from "node:url";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { Conversation, loadModel } from "@k3-engine/moe-runtime";
import { afterAll, beforeEach, expect, test, vi } from "vitest";
import { ReplyPrinter } from "../io/reply.ts";
import { answer } from "./answer.ts";

const backend = createCpuBackend({ threads: 1 });
const model = await loadModel(fileURLToPath(new URL("../../demo", import.meta.url)), { backend });
const { tokenizer } = model.info;
afterAll(async () => {
  await model[Symbol.asyncDispose]();
  await backend[Symbol.asyncDispose]();
});

let onReasoning = () => {};
beforeEach(() => {
  vi.spyOn(process.stdout, "write").mockImplementation(() => true);
  vi.spyOn(process.stderr, "write").mockImplementation((text) => {
    if (!text.startsWith("Reading")) onReasoning();
    return true;
  });
  return () => {
    onReasoning = () => {};
    vi.restoreAllMocks();
  };
});

const send = (conversation, text, flags, stop = new AbortController()) =>
  answer(model, conversation, conversation.ask(text), { maxTokens: 200, seed: 1, ...flags }, stop.signal);
/** The last token of a reply is drawn and never computed. */
const computedBy = ({ stats, tokens }) => stats.promptTokens + tokens.length - 1;

test("whole, cut and stopped replies are sent back with their reasoning, and not computed again", async () => {
  const conversation = new Conversation(tokenizer, { messages: [{ role: "system", content: "Be brief." }] });
  const whole = await send(conversation, "Hello");
  const cut = await send(conversation, "Go on", { maxTokens: 7 });
  const stop = new AbortController();
  let pieces = 0;
  // A person's Ctrl-C comes in the middle of a pass.
  onReasoning = () => ++pieces === 5 && setTimeout(() => stop.abort(), 1);
  const stopped = await send(conversation, "And then?", {}, stop);
  const last = await send(conversation, "Why?");

  expect([whole, cut, stopped].map(({ finishReason }) => finishReason)).toEqual(["stop", "length", undefined]);
  expect(stopped.tokens).toSatisfy(({ length }) => length >= 5);
  expect([cut, stopped].map(({ stats }) => stats.cachedTokens)).toEqual([whole, cut].map(computedBy));
  // A pass that was under way has gone on to compute the last token too.
  expect([0, 1]).toContain(last.stats.cachedTokens - computedBy(stopped));
  const { request, promptIds: ids } = conversation.ask("More");
  expect(request.messages[2].reasoning_content).toMatch(/\w+ \w+/);
  expect(request.messages[6].reasoning_content).toBe(tokenizer.decode(stopped.tokens));
  expect(ids).toEqual(tokenizer.encodeChat(request));
});

test("a message that is stopped while it is read leaves the chat and its state as they were", async () => {
  const conversation = new Conversation(tokenizer, { messages: [{ role: "system", content: "Be kind." }] });
  const first = await send(conversation, "Hello");
  const stop = new AbortController();
  const stopsAtFirstLayer = {
    ...model,
    chat: (request, options) => model.chat(request, { ...options, onPromptProgress: () => stop.abort() }),
  };
  const turn = conversation.ask("A long story. ".repeat(40));
  expect((await answer(stopsAtFirstLayer, conversation, turn, { maxTokens: 9 }, stop.signal)).tokens).toEqual([]);
  expect(conversation.ask("Next").request.messages).toHaveLength(4);
  expect((await send(conversation, "Next")).stats.cachedTokens).toBe(computedBy(first));
});

test("a reply whose ids are not the encoding of its text is reused too", async () => {
  const conversation = new Conversation(tokenizer, { messages: [{ role: "system", content: "Be wild." }] });
  const wild = await send(conversation, "Hello", { temperature: 4, topP: 1, maxTokens: 40, seed: 3 });
  const { request, promptIds: ids } = conversation.ask("Pardon?");
  const rendered = tokenizer.encodeChat(request);
  expect(ids).not.toEqual(rendered);
  expect(tokenizer.decode(ids)).toBe(tokenizer.decode(rendered));
  expect((await send(conversation, "Pardon?")).stats.cachedTokens).toBe(computedBy(wild));
});

test("ids are kept for a reply cut inside a character, and dropped if the format spells the reply otherwise", () => {
  const after = (tokens, reasoning) => {
    const conversation = new Conversation(tokenizer);
    const turn = conversation.ask("Hello");
    conversation.record(turn, { tokens, message: { role: "assistant", content: "", reasoning_content: reasoning } });
    const next = conversation.ask("<|sep|>");
    return { ...next, reply: next.promptIds.slice(turn.promptIds.length, turn.promptIds.length + tokens.length) };
  };
  const cut = tokenizer.encode("so 漢").slice(0, -1);
  expect(after(cut, "so \uFFFD").reply).toEqual(cut);
  const trimmed = after(tokenizer.encode(" so "), "so");
  expect(trimmed.promptIds).toEqual(tokenizer.encodeChat(trimmed.request));
});

test("a terminal gets no control character of the model's", () => {
  const { isTTY } = process.stdout;
  process.stdout.isTTY = true;
  try {
    new ReplyPrinter().show({ type: "content", text: "a\x1b[2J\r\x9b\tb\n" });
  } finally {
    process.stdout.isTTY = isTTY;
  }
  expect(process.stdout.write).toHaveBeenLastCalledWith("a\uFFFD[2J\uFFFD\uFFFD\tb\n");
});
