import { loadModel, savedStates } from "@k3-engine/moe-runtime";
import { afterAll, expect, test } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { answer } from "../answers/answer.ts";
import { demo, replyText, scriptedModel } from "../models.test-support.ts";
import { prepare } from "./prepare.ts";

const model = await loadModel(demo);
afterAll(() => model[Symbol.asyncDispose]());
const messages = [{ role: "user", content: "Hello" }];
const tools = ["look", "add"].map((name) => ({ type: "function", function: { name } }));

async function ask(on, body, options = {}) {
  const request = prepare(on.info, body.prompt ? "/v1/completions" : "/v1/chat/completions", body);
  const [chunks, tokens] = [[], []];
  const listeners = { onChunk: (chunk) => chunks.push(chunk), onToken: (token) => tokens.push(token) };
  const { body: response } = await answer(on, request, { id: "a", modelName: "m", seed: 1, ...listeners, ...options });
  return { ...response, chunks, tokens };
}
const saying = async (text, body = {}) => ask(await scriptedModel(() => text), { messages, ...body });

test("a completion is the model's own text, with its log-probabilities", async () => {
  const { choices, usage } = await ask(model, { prompt: "It was", max_tokens: 8, seed: 5, logprobs: 2 });
  const steps = [];
  for await (const step of model.generate("It was", { maxTokens: 8, seed: 5 }).steps()) steps.push(step);
  const [{ text, logprobs, finish_reason }] = choices;
  expect([text, finish_reason, usage.completion_tokens]).toEqual([steps.map((s) => s.text).join(""), "length", 8]);
  for (const [at, { logits, token }] of steps.entries()) {
    const total = logits.reduce((sum, logit) => sum + Math.exp(logit), 0);
    expect(logprobs.token_logprobs[at]).toBeCloseTo(logits[token] - Math.log(total), 9);
    const best = logits.toSorted().slice(-2).reverse();
    const reported = Object.values(logprobs.top_logprobs[at]).sort((a, b) => b - a);
    for (const rank of [0, 1]) expect(reported[rank]).toBeCloseTo(best[rank] - Math.log(total), 9);
    expect(text.startsWith(logprobs.tokens[at], logprobs.text_offset[at])).toBe(true);
  }
});

test("an echo scores a text as generating it did, and then goes on", async () => {
  const body = { prompt: "Él was", max_tokens: 6, temperature: 0, logprobs: 1 };
  const [plain] = (await ask(model, body)).choices;
  const { choices, chunks, tokens } = await ask(model, { ...body, echo: true });
  const [{ text, logprobs }] = choices;
  expect([text, chunks.map((chunk) => chunk.choices[0].text).join("")]).toEqual(Array(2).fill(`Él was${plain.text}`));
  expect([logprobs.token_logprobs[0], logprobs.top_logprobs[0]]).toEqual([null, null]);
  expect(logprobs.text_offset.slice(-6)).toEqual(plain.logprobs.text_offset.map((offset) => offset + 6));

  const whole = [...model.info.encodePrompt(body.prompt), ...tokens.map(({ token }) => token)];
  const scored = await ask(model, { ...body, prompt: [whole, [5]], max_tokens: 0, echo: true });
  expect(scored.choices.map((choice) => choice.logprobs)).toEqual([
    logprobs,
    expect.objectContaining({ token_logprobs: [null] }),
  ]);
});

test("an echo that ends inside a character counts it in the offsets that follow", async () => {
  const prompt = model.info.encodePrompt("It \u{1F9EE}").slice(0, -1);
  const [{ text, logprobs }] = (await ask(model, { prompt, max_tokens: 1, logprobs: 1, echo: true })).choices;
  expect(text.slice(0, 4)).toBe("It \uFFFD");
  expect(logprobs.text_offset.at(-1)).toBe(4);
});

test("an answer goes on from any number of its tokens, and generates only the rest", async () => {
  const body = { messages, max_tokens: 12, n: 2, logprobs: true, top_logprobs: 1 };
  const whole = await ask(model, body);
  expect(whole.choices[0].message).not.toEqual(whole.choices[1].message);
  for (const kept of [1, 7, 23, whole.tokens.length]) {
    const resumed = await ask(model, body, { earlier: JSON.parse(JSON.stringify(whole.tokens.slice(0, kept))) });
    expect(resumed.choices).toEqual(whole.choices);
    expect(resumed.tokens).toHaveLength(whole.tokens.length - kept);
  }
});

test("a cut answer names its limit, and goes on under a higher one as if that had been given at once", async () => {
  const body = { prompt: "It was", ignore_eos: true, logprobs: 1 };
  const [cut, whole] = [await ask(model, { ...body, max_tokens: 4 }), await ask(model, { ...body, max_tokens: 9 })];
  expect(cut.choices[0]).toMatchObject({ finish_reason: "length", cut_by: "max_tokens" });
  expect((await ask(model, { ...body, max_tokens: 9 }, { earlier: cut.tokens })).choices).toEqual(whole.choices);
  const lowered = await ask(model, { ...body, max_tokens: 4 }, { earlier: whole.tokens });
  expect([lowered.choices, lowered.usage.completion_tokens]).toEqual([cut.choices, 4]);

  const endless = await scriptedModel(() => Array(5000).fill(300));
  expect((await ask(endless, { prompt: "a" })).choices[0].cut_by).toBe("default");
  const prompt = Array(endless.info.contextLimit - 2).fill(5);
  expect((await ask(endless, { prompt, max_tokens: 9 })).choices[0].cut_by).toBe("context");
  expect(prepare(model.info, "/v1/chat/completions", { messages })).toMatchObject({ maxTokens: 32_768 });
});

test("every response and chunk names the weights and precision", async () => {
  await using exact = await loadModel(demo, { exact: true });
  for (const on of [model, exact]) {
    const { system_fingerprint, chunks } = await ask(on, { messages, max_tokens: 1 });
    expect(new Set([system_fingerprint, ...chunks.map((chunk) => chunk.system_fingerprint)])).toEqual(
      new Set([on.fingerprint]),
    );
  }
  expect(exact.fingerprint).not.toBe(model.fingerprint);
});

test("usage counts the reasoning's tokens", async () => {
  const { usage } = await saying(replyText("Let me see.", "Yes"));
  expect(usage.completion_tokens_details.reasoning_tokens).toBe(model.info.tokenizer.encode("Let me see.").length);
});

test("a prompt is shared only under the same salt", async () => {
  const body = { prompt: "No one who had ever seen Catherine Morland in her infancy", max_tokens: 1 };
  const cached = [];
  for (const cache_salt of ["ann", "bob", undefined, "ann"]) {
    cached.push((await ask(model, { ...body, cache_salt })).usage.prompt_tokens_details.cached_tokens > 0);
  }
  expect(cached).toEqual([false, false, false, true]);
});

test.each([
  [{}, true],
  [{ prompt_cache_retention: "in_memory" }, false],
  [{ prompt_cache_options: { mode: "explicit" } }, false],
])("with %j, a state reaches the folder: %s", async (fields, isSaved) => {
  const stateFolder = scratchFolder();
  {
    await using saving = await loadModel(demo, { stateFolder });
    await ask(saving, { prompt: Array(300).fill(5), max_tokens: 2, ...fields });
  }
  expect((await savedStates(stateFolder)).files > 0).toBe(isSaved);
});

test("a repeated prompt is reported as cached", async () => {
  const body = { prompt: "The family of Dashwood had long been settled in Sussex.", max_tokens: 2 };
  expect((await ask(model, body)).usage.prompt_tokens_details.cached_tokens).toBe(0);
  const { usage } = await ask(model, body);
  expect(usage.prompt_tokens_details.cached_tokens).toBeGreaterThanOrEqual(usage.prompt_tokens - 1);
});

test("one choice's failure ends the others", async () => {
  const onToken = () => {
    throw new Error("full");
  };
  await expect(ask(model, { prompt: "It", n: 4, max_tokens: 4000 }, { onToken })).rejects.toThrow("full");
  expect(model.activity().running).toBe(0);
});

test("reasoning, content and tool calls are apart, and the stream says the same", async () => {
  const text = replyText("Let me see.", "Voilà 🙂", { look: '{"q":1}', add: "{}" });
  const { choices, chunks } = await saying(text, { tools, logprobs: true });
  const [{ message, finish_reason, logprobs }] = choices;
  expect(message).toMatchObject({ reasoning_content: "Let me see.", content: "Voilà 🙂" });
  expect(message.tool_calls.map((call) => call.function.name)).toEqual(["look", "add"]);
  expect(finish_reason).toBe("tool_calls");
  expect(Buffer.from(logprobs.content.flatMap(({ bytes }) => bytes)).toString()).toBe("Voilà 🙂");
  const deltas = chunks.map((chunk) => chunk.choices[0].delta);
  expect(deltas.map((delta) => delta.content).join("")).toBe("Voilà 🙂");
  expect(deltas.flatMap((delta) => delta.tool_calls ?? [])).toMatchObject(message.tool_calls);

  const single = await saying(text, { tools, parallel_tool_calls: false });
  expect(single.choices[0]).toMatchObject({ finish_reason: "tool_calls", message: { tool_calls: [{}] } });
});

test.each([
  [["ne tw"], "o", "stop"],
  [["three", " two"], "one", "stop"],
  [["three four"], "one two three", "stop"],
])("the stop strings %j end the content and not the reasoning", async (stop, content, finish_reason) => {
  const { choices, chunks } = await saying(replyText("one two three", "one two three"), { stop });
  expect(choices[0]).toMatchObject({ finish_reason, message: { content, reasoning_content: "one two three" } });
  expect(chunks.map((chunk) => chunk.choices[0].delta.content).join("")).toBe(content);
});

test("a reply cut inside a character is well-formed, and padded ids say nothing", async () => {
  const ids = model.info.tokenizer.encode("🙂");
  const scripted = await scriptedModel(() => [5000, ...ids]);
  const { choices } = await ask(scripted, { prompt: "a", max_tokens: ids.length });
  expect(choices[0]).toMatchObject({ text: "\uFFFD", finish_reason: "length" });
});

test("several prompts each get their choices, and no token is an answer too", async () => {
  const { choices, usage } = await ask(model, { prompt: [[5, 6], [7]], n: 2, max_tokens: 0 });
  expect(choices.map(({ index, text }) => [index, text])).toEqual([0, 1, 2, 3].map((index) => [index, ""]));
  expect(usage).toMatchObject({ prompt_tokens: 3, completion_tokens: 0 });
});
