import { expect, onTestFinished, test, vi } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { bits, feed, testEngine } from "../engine/engine.test-support.ts";
import { Engine } from "../engine/engine.ts";
import { ExpertSupply } from "../engine/supply.ts";
import { loadModel, MemoryError } from "../index.ts";
import { sequenceBytes } from "../memory/plan.ts";
import { BatchSize } from "./batch-size.ts";
import { Batcher } from "./batcher.ts";
import { idsOf, replyOf } from "./replies.test-support.ts";

const tiny = fixture("tiny");
const attentionOnly = fixture("architectures/qwen3-moe");
const greedy = { maxTokens: 3, temperature: 0, ignoreEos: true };

/** The rows of each segment of each pass from now on. */
function watchPasses() {
  const spy = vi.spyOn(Engine.prototype, "pass");
  onTestFinished(() => void vi.restoreAllMocks());
  return () => spy.mock.calls.splice(0).map(([segments]) => segments.map(({ tokens }) => tokens.length));
}
const total = (passes) => passes.flat().reduce((a, b) => a + b, 0);

test("prompts share a sweep, and a newcomer's prompt takes running jobs along", async () => {
  await using model = await loadModel(tiny);
  const passes = watchPasses();
  vi.spyOn(BatchSize.prototype, "choose").mockImplementation((ready) => ready);
  const first = [5, 9].map((length) => model.generate(idsOf(length, length), greedy).steps()[Symbol.asyncIterator]());
  await Promise.all(first.map((steps) => steps.next()));
  expect(model.activity()).toMatchObject({ running: 2, waiting: 0 });
  await Promise.all([...first.map((steps) => steps.next()), replyOf(model, idsOf(1, 7), { maxTokens: 1 })]);
  expect(passes()).toEqual([
    [5, 9],
    [1, 1, 7],
  ]);
});

test("the oldest jobs generate first, and none starves", async () => {
  await using model = await loadModel(tiny);
  onTestFinished(() => void vi.restoreAllMocks());
  vi.spyOn(BatchSize.prototype, "choose").mockReturnValue(1);
  const stop = new AbortController();
  const old = model.generate([5], { ...greedy, maxTokens: 400, signal: stop.signal });
  const running = (async () => {
    for await (const _ of old.steps());
  })();
  await replyOf(model, [6], { ...greedy, maxTokens: 2 });
  expect(old.tokens.length).toBeGreaterThan(200);
  expect(old.finishReason).toBeUndefined();
  stop.abort(new Error("enough"));
  await expect(running).rejects.toThrow("enough");
});

test("cancelling one in the middle of a shared pass leaves the others alone", async () => {
  await using model = await loadModel(tiny, { reuseState: false });
  const want = await replyOf(model, idsOf(1, 9), greedy);
  const stop = new AbortController();
  const onPromptProgress = (share) => share > 0.3 && stop.abort(new Error("enough"));
  const fails = () => {
    throw new Error("a bad callback");
  };
  const [cancelled, failed, other] = await Promise.allSettled([
    replyOf(model, idsOf(2, 20), { signal: stop.signal, onPromptProgress }),
    replyOf(model, idsOf(3, 4), { onPromptProgress: fails }),
    replyOf(model, idsOf(1, 9), greedy),
  ]);
  expect([cancelled.reason.message, failed.reason.message]).toEqual(["enough", "a bad callback"]);
  expect(other.value.reply).toEqual(want.reply);
});

test.each([tiny, attentionOnly])("a repeated request computes one prompt token", async (folder) => {
  await using model = await loadModel(folder);
  const first = await replyOf(model, idsOf(1, 12), greedy);
  const passes = watchPasses();
  const second = await replyOf(model, idsOf(1, 12), greedy);
  expect([second.reply, second.stats.cachedTokens, passes()]).toEqual([first.reply, 11, [[1], [1], [1]]]);
});

test("a chat whose last turn was edited computes only from that turn", async () => {
  await using model = await loadModel(tiny);
  const earlier = [
    { role: "user", content: "Hello" },
    { role: "assistant", content: "Good day" },
  ];
  const chat = (content) => ({ messages: [...earlier, { role: "user", content }], reasoning_effort: "none" });
  await replyOf(model, chat("One"), greedy);
  const edited = await replyOf(model, chat("Two"), greedy);
  const before = model.info.encodePrompt({ messages: earlier, reasoning_effort: "none", add_generation_prompt: false });
  expect(edited.stats.cachedTokens).toBe(before.length);
  await using fresh = await loadModel(tiny);
  expect(edited.reply).toEqual((await replyOf(fresh, chat("Two"), greedy)).reply);
});

test.each([8192, 700])("twenty prompts compute their 2,000 shared tokens once, in sweeps of %i", async (prompt) => {
  await using model = await loadModel(tiny, { expectedTokens: { prompt, total: 2100 } });
  const passes = watchPasses();
  const prompts = Array.from({ length: 20 }, (_, i) => [...idsOf(0, 2000), 64 + i, ...idsOf(i + 1, 4)]);
  const replies = await Promise.all(prompts.map((ids) => replyOf(model, ids, { maxTokens: 1 })));
  expect(replies.map(({ stats }) => stats.cachedTokens)).toEqual([0, ...Array(19).fill(2000)]);
  const made = passes();
  expect([total(made), made.length]).toEqual([2000 + 20 * 5, Math.ceil(2100 / prompt)]);
});

test("prompts that come one after another find where they part", async () => {
  await using model = await loadModel(tiny);
  const cached = [];
  for (const i of [0, 1, 2]) {
    const { stats } = await replyOf(model, [...idsOf(0, 600), 64 + i, 5, 6], { maxTokens: 1 });
    cached.push(stats.cachedTokens);
  }
  expect(cached).toEqual([0, 512, 600]);
});

test("a cancelled prompt keeps its finished sweeps", async () => {
  await using model = await loadModel(tiny, { expectedTokens: { prompt: 10, total: 50 } });
  const stop = new AbortController();
  const onPromptProgress = (share) => share > 0.6 && stop.abort(new Error("enough"));
  await expect(replyOf(model, idsOf(1, 40), { signal: stop.signal, onPromptProgress })).rejects.toThrow("enough");
  const resumed = await replyOf(model, idsOf(1, 40), greedy);
  await using fresh = await loadModel(tiny);
  expect([resumed.stats.cachedTokens, resumed.reply]).toEqual([20, (await replyOf(fresh, idsOf(1, 40), greedy)).reply]);
});

/** Aborts a reply of `tokens` tokens in the middle of its next pass, which then stands still until `resume`. */
async function abortInDecodePass(model, prompt, tokens) {
  const stop = new AbortController();
  const generation = model.generate(prompt, { ...greedy, maxTokens: 99, signal: stop.signal });
  const steps = generation.steps()[Symbol.asyncIterator]();
  for (let i = 0; i < tokens; i++) await steps.next();

  let resume: () => void;
  const resumed = new Promise((resolve) => (resume = resolve));
  const { deliver } = ExpertSupply.prototype;
  vi.spyOn(ExpertSupply.prototype, "deliver").mockImplementationOnce(async function (...args) {
    stop.abort(new Error("enough"));
    await resumed;
    return deliver.apply(this, args);
  });
  const pass = vi.spyOn(Engine.prototype, "pass");
  onTestFinished(() => void vi.restoreAllMocks());
  await expect(steps.next()).rejects.toThrow("enough");
  return { text: [...prompt, ...generation.tokens], resume, passSignal: pass.mock.lastCall[1].signal };
}

test.each([tiny, attentionOnly])("a reply that is cancelled in a pass keeps its state", async (folder) => {
  await using model = await loadModel(folder);
  const { text, resume } = await abortInDecodePass(model, idsOf(1, 4), 3);
  const next = replyOf(model, [...text, 5, 6], greedy);
  resume();
  await using fresh = await loadModel(folder);
  const { reply } = await replyOf(fresh, [...text, 5, 6], greedy);
  expect(await next).toMatchObject({ reply, stats: { cachedTokens: 7 } });
});

test.each([true, false])("a cancelled pass ends only while its state is of use (reuse: %s)", async (reuseState) => {
  const model = await loadModel(attentionOnly, { reuseState });
  const { resume, passSignal } = await abortInDecodePass(model, idsOf(1, 4), 1);
  expect(passSignal.aborted).toBe(!reuseState);
  const closing = model[Symbol.asyncDispose]();
  expect(passSignal.aborted).toBe(true);
  expect(model[Symbol.asyncDispose]()).toBe(closing);
  resume();
  await closing;
});

/** An engine with memory for `roomOf(bytes of a sequence of n tokens)` and no more. */
async function tightEngine(roomOf, folder = tiny) {
  const { footprint } = await testEngine(folder, false);
  const sequences = roomOf((tokens) => sequenceBytes(footprint, tokens) + footprint.rowBytes + footprint.logitBytes);
  const bytes = { process: 0, trunk: 0, sequences, pass: 0, readBuffers: 0, cache: 0 };
  return testEngine(folder, false, undefined, { plan: { budgetBytes: sequences, totalBytes: sequences, bytes } });
}

async function force(batcher, text, from, onStep) {
  using job = batcher.join({ signal: new AbortController().signal });
  const rows = [];
  for (let length = from; length <= text.length; length++) {
    rows.push(...bits((await job.advance(text.slice(0, length))).logits));
    onStep?.();
  }
  return rows;
}

test("jobs wait for memory, and the youngest gives way when older ones grow", async () => {
  const engine = await tightEngine((bytesOf) => 2 * bytesOf(256));
  const texts = [1, 2, 3].map((seed) => idsOf(seed, 259));
  const wanted = [];
  for (const text of texts) wanted.push(bits(await feed(engine, [text])).slice(253));
  const batcher = new Batcher(engine);
  expect([batcher.roomFor(256), batcher.roomFor(257)]).toEqual([2, 1]);
  const running = [];
  const onStep = () => running.push(batcher.activity.running);
  expect(await Promise.all(texts.map((text) => force(batcher, text, 254, onStep)))).toEqual(wanted);
  expect([Math.max(...running), Math.min(...running)]).toEqual([2, 1]);
  await batcher.close();
  expect(engine.ledger.freeBytes).toBe(engine.ledger.byteLength);
});

test("a job that can never fit fails alone, with the numbers", async () => {
  const batcher = new Batcher(await tightEngine((bytesOf) => bytesOf(256)));
  const [long, short] = await Promise.allSettled([force(batcher, idsOf(1, 300), 300), force(batcher, idsOf(2, 9), 8)]);
  expect(long.reason).toBeInstanceOf(MemoryError);
  expect(short.value).toHaveLength(2);
});

test("a prompt keeps the state that it starts from, when a paused generation gives way to it", async () => {
  const engine = await tightEngine((bytesOf) => 2 * bytesOf(256), attentionOnly);
  const [paused, later] = [idsOf(1, 42), [...idsOf(1, 39), 70, 71]];
  const want = bits(await feed(engine, [later])).slice(-1);
  const batcher = new Batcher(engine);
  using job = batcher.join({ signal: new AbortController().signal });
  for (const length of [40, 41, 42]) await job.advance(paused.slice(0, length));
  const now = performance.now.bind(performance);
  vi.spyOn(performance, "now").mockImplementation(() => now() + 6000);
  onTestFinished(() => void vi.restoreAllMocks());
  expect(await force(batcher, later, later.length)).toEqual(want);
  expect(await force(batcher, later, later.length)).toEqual(want);
});

test("a sequence that has been disposed of cannot be continued or copied", async () => {
  const engine = await testEngine(attentionOnly, false);
  const [sequence, copy] = [engine.createSequence(), engine.createSequence()];
  await engine.pass([{ sequence, tokens: [5, 6], logitRows: 1 }]);
  sequence[Symbol.dispose]();
  const next = { tokens: [7], logitRows: 1 };
  await expect(engine.pass([{ sequence, ...next }])).rejects.toThrow("disposed of");
  await expect(engine.pass([{ sequence: copy, origin: { sequence, length: 2 }, ...next }])).rejects.toThrow("disposed");
  expect(() => sequence.contents()).toThrow("disposed of");
});

test.each([tiny, attentionOnly])(
  "a pass checks 64 drafts with the same bits, and gives their memory back",
  async (folder) => {
    const engine = await testEngine(folder, false);
    const text = idsOf(1, 112);
    const want = bits(await feed(engine, [text]));
    using task = new Batcher(engine, { reuseState: false }).join({ signal: new AbortController().signal });
    await task.advance(text.slice(0, 2));
    const { freeBytes } = engine.ledger;
    const right = await task.advance(text.slice(0, 3), async (limit) => text.slice(3, 3 + limit));
    expect(bits(right.logits)).toEqual(want.slice(2, 67));
    const wrong = await task.advance(text.slice(0, 68), async (limit) => [
      ...text.slice(68, 110),
      ...idsOf(2, limit - 42),
    ]);
    expect([wrong.drafts.length, bits(wrong.logits.slice(0, 43))]).toEqual([64, want.slice(67, 110)]);
    expect(bits((await task.advance(text.slice(0, 111))).logits)).toEqual([want[110]]);
    expect(engine.ledger.freeBytes).toBe(freeBytes);
  },
);

test("drafts stop where the memory does, also before a cache would grow", async () => {
  const engine = await tightEngine((bytesOf) => 1.9 * bytesOf(256), attentionOnly);
  const text = idsOf(1, 320);
  using task = new Batcher(engine, { reuseState: false }).join({ signal: new AbortController().signal });
  await task.advance(text.slice(0, 253));
  const { drafts } = await task.advance(text.slice(0, 254), async (limit) => text.slice(254, 254 + limit));
  expect(drafts).toHaveLength(2);
});
