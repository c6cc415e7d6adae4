// Drafts, neighbours and saved state change no bit of a reply.
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { goldenCases } from "../../../../tools/golden.ts";
import { fixture } from "../../../../tools/test-data.ts";
import { bits } from "../engine/feed.test-support.ts";
import { loadModel, type Model } from "../index.ts";
import { idsOf, knowing, replyOf } from "./replies.test-support.ts";

const wrongness = { never: () => false, always: () => true, sometimes: (position) => (position * 7) % 5 === 0 };
const job = fc.record({
  shared: fc.constantFrom(0, 0, 35),
  seed: fc.integer({ min: 1, max: 4 }),
  own: fc.integer({ min: 1, max: 12 }),
  temperature: fc.constantFrom(0, 1),
  maxTokens: fc.integer({ min: 1, max: 9 }),
  width: fc.integer({ min: 0, max: 9 }),
  wrong: fc.constantFrom(...Object.keys(wrongness)),
});

describe.each([
  ["K3's architecture", "tiny", false],
  ["K3's architecture, exact", "tiny", true],
  ["an attention-only model", "architectures/qwen3-moe", false],
])("%s", (_, name, exact) => {
  let plain: Model;
  let model: Model;
  beforeAll(async () => {
    plain = await loadModel(fixture(name), { exact, reuseState: false });
    model = await loadModel(fixture(name), { exact, expectedTokens: { prompt: 30, total: 100 } });
  });
  afterAll(() => Promise.all([plain, model].map((loaded) => loaded[Symbol.asyncDispose]())));

  test("any drafter and width, greedy or sampled, alone or among others, fresh or resumed", async () => {
    const totals = { proposed: 0, accepted: 0, cached: 0 };
    const property = fc.asyncProperty(fc.array(job, { minLength: 1, maxLength: 4 }), async (jobs) => {
      const runs = [];
      for (const { shared, seed, own, width, wrong, ...sampling } of jobs) {
        const prompt = [...idsOf(0, shared), ...idsOf(seed, own)];
        const options = { ...sampling, seed, ignoreEos: true };
        const { reply: want } = await replyOf(plain, prompt, options);
        runs.push({
          prompt,
          want,
          options: { ...options, drafter: knowing([...prompt, ...want.tokens], width, wrongness[wrong]) },
        });
      }
      const results = await Promise.all(runs.map(({ prompt, options }) => replyOf(model, prompt, options)));
      for (const [i, { reply, stats }] of results.entries()) {
        expect(reply).toEqual(runs[i].want);
        if (jobs[i].wrong === "always") expect(stats.draft.accepted).toBe(0);
        if (jobs[i].wrong === "never") expect(stats.draft.accepted).toBe(stats.draft.proposed);
        totals.proposed += stats.draft.proposed;
        totals.accepted += stats.draft.accepted;
        totals.cached += stats.cachedTokens;
      }
    });
    await fc.assert(property, { seed: 7, numRuns: 12 });
    expect(totals.accepted).toBeGreaterThan(10);
    expect(totals.proposed).toBeGreaterThan(totals.accepted + 10);
    expect(totals.cached).toBeGreaterThan(100);
  });

  test("a reply that ended in a block of drafts is resumed from", async () => {
    const prompt = idsOf(20, 6);
    const options = { maxTokens: 9, temperature: 0, ignoreEos: true };
    const { tokens } = (await replyOf(plain, prompt, options)).reply;
    await replyOf(model, prompt, { ...options, drafter: knowing([...prompt, ...tokens], 3, wrongness.sometimes) });
    const next = [...prompt, ...tokens, 5, 6];
    const resumed = await replyOf(model, next, options);
    expect(resumed.reply).toEqual((await replyOf(plain, next, options)).reply);
    expect(resumed.stats.cachedTokens).toBeGreaterThan(prompt.length + 4);
  });

  test("a cursor gives the logits of a fresh pass, wherever the text changed", async () => {
    using cursor = model.cursor();
    let tokens = idsOf(1, 33);
    const edit = fc.record({ drop: fc.nat(5), add: fc.nat(4), tentative: fc.nat(4), seed: fc.nat(99) });
    for (const { drop, add, tentative, seed } of fc.sample(edit, { seed: 1, numRuns: 12 })) {
      tokens = [...tokens.slice(0, tokens.length - drop), ...idsOf(seed, add)];
      const { reply } = await replyOf(plain, tokens, { maxTokens: 1 });
      expect(bits([await cursor.logitsAfter(tokens, { tentative })])).toEqual(reply.rows);
    }
  });
});

test("a stop token ends the reply inside a block of drafts", async () => {
  const { promptIds, greedyIds } = goldenCases.find(({ name }) => name === "eos");
  await using model = await loadModel(fixture("tiny"), { exact: true });
  const { reply: want } = await replyOf(model, promptIds, { temperature: 0 });
  const drafter = knowing([...promptIds, ...greedyIds], 8, wrongness.never);
  const { reply, stats } = await replyOf(model, promptIds, { temperature: 0, drafter });
  expect([reply, want.finishReason]).toEqual([want, "stop"]);
  expect(stats.draft.accepted).toBeGreaterThan(0);
});

test("taking drafts back reads no expert again", async () => {
  const passes = [];
  const trace = (text) => passes.push(...text.split("\n").filter((line) => line.includes('"name":"pass"')));
  {
    await using model = await loadModel(fixture("tiny"), { cache: 0, trace });
    const options = { maxTokens: 6, temperature: 0, ignoreEos: true, drafter: null };
    const prompt = idsOf(1, 3);
    const { tokens } = (await replyOf(model, prompt, options)).reply;
    await replyOf(model, prompt, { ...options, drafter: knowing([...prompt, ...tokens], 3, (at) => at === 6) });
  }
  // The prompt's last token; a token with three drafts, of which two are right; and one more token with a draft.
  expect(passes.slice(6).map((line) => JSON.parse(line).details.rows)).toEqual([1, 4, 2]);
});

test.each([
  ["throws", () => Promise.reject(new Error("no luck")), 1],
  ["proposes ids that the model lacks", () => [1e9, -1], 0],
])("a drafter that %s costs only speed", async (_, propose, warningCount) => {
  const warnings = [];
  await using model = await loadModel(fixture("tiny"), {
    onWarning: (text) => /drafter/.test(text) && warnings.push(text),
  });
  const options = { maxTokens: 5, temperature: 0 };
  const { reply } = await replyOf(model, [5, 6], { ...options, drafter: { begin: () => ({ propose }) } });
  expect(reply).toEqual((await replyOf(model, [5, 6], options)).reply);
  expect(warnings).toHaveLength(warningCount);
});
