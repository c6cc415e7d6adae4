import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { inspectModel, loadModel, MemoryError } from "@k3-engine/moe-runtime";
import { afterAll, expect, test } from "vitest";
import { demo, scriptedModel, standIn } from "../models.test-support.ts";
import { chatJob, comparable, completionJob, summaryOf } from "./jobs.test-support.ts";
import { ScratchBatch } from "./scratch.test-support.ts";

const model = await loadModel(demo);
afterAll(() => model[Symbol.asyncDispose]());

const endless = { ignore_eos: true };
const jobs = [
  completionJob("sampled", "It was", endless),
  chatJob("chat", "Hello", { ...endless, logprobs: true }),
  completionJob("two", "On day 2 the", { ...endless, n: 2 }),
  completionJob("own", "The people of", { ...endless, max_tokens: 3 }),
].join("\n");

async function undisturbed(options) {
  const batch = new ScratchBatch(model, jobs);
  await batch.run(options);
  return comparable(batch.output);
}

/** Says token 300 for ever, within this context. */
async function endlessModel(context?: number, onToken = (_turn) => {}) {
  const info = await inspectModel(demo, { context });
  return { ...(await scriptedModel(() => "")), info, ...standIn(info, (turn) => onToken(turn) ?? 300) };
}

test("a higher limit continues cut answers from their tokens, and ends as if it had been given from the start", async () => {
  const batch = new ScratchBatch(model, jobs);
  expect(await batch.run({ maxTokens: 5 })).toEqual(summaryOf({ jobs: 4, cut: 4 }));
  for (const maxTokens of [5, 2]) {
    expect(await batch.run({ maxTokens })).toEqual(summaryOf({ jobs: 4, cut: 4, earlier: 4 }));
    expect(batch.seen.opened).toBe(false);
  }
  await batch.stopAfter(4, {}, { maxTokens: 12 });
  const { tokens } = batch.seen;
  expect(await batch.run({ maxTokens: 12 })).toEqual(summaryOf({ jobs: 4, cut: 4, earlier: 1 }));
  expect(tokens + batch.seen.tokens).toBe(4 * (12 - 5));
  expect(comparable(batch.output)).toEqual(await undisturbed({ maxTokens: 12 }));

  rmSync(batch.journal);
  await batch.run({ maxTokens: 14 });
  expect(batch.seen.tokens).toBe(4 * 14);
  expect(comparable(batch.output)).toEqual(await undisturbed({ maxTokens: 14 }));
});

test("jobs for the other APIs outlast a kill, and go on under a higher limit", async () => {
  const job = (url, body) => JSON.stringify({ custom_id: JSON.stringify(body), url, body: { ...body, ...endless } });
  const lines = [
    job("/v1/responses", { input: "Hello" }),
    job("/v1/responses", { input: "Hello", max_output_tokens: 3 }),
    job("/v1/messages", { messages: [{ role: "user", content: "Hello" }], max_tokens: 4 }),
  ].join("\n");
  const [batch, straight] = [new ScratchBatch(model, lines), new ScratchBatch(model, lines)];
  await batch.stopAfter(4, {}, { maxTokens: 5 });
  expect(await batch.run({ maxTokens: 5 })).toEqual(summaryOf({ jobs: 3, cut: 3 }));
  expect(await batch.run({ maxTokens: 7 })).toEqual(summaryOf({ jobs: 3, cut: 3, earlier: 2 }));
  expect(batch.seen.tokens).toBe(2);
  await straight.run({ maxTokens: 7 });
  const replies = (of) => of.records().map(({ response: { body } }) => JSON.stringify(body.output ?? body.content));
  expect(replies(batch).sort()).toEqual(replies(straight).sort());
  expect(new Set(replies(batch)).size).toBe(3);
});

test("a cut choice goes on beside one that has ended", async () => {
  const info = await inspectModel(demo);
  const next = ({ position, seed }) => (seed === 1 && position === 7 ? info.tokenizer.stopTokens[0] : 300);
  const batch = new ScratchBatch({ ...model, ...standIn(info, next) }, completionJob("a", "x", { n: 2, seed: 1 }));
  await batch.run({ maxTokens: 10 });
  await batch.run({ maxTokens: 11 });
  expect(batch.seen.tokens).toBe(1);
  expect(await batch.run({ maxTokens: 11 })).toMatchObject({ cut: 1, earlier: 1 });
});

test("a cut by the default limit is counted as such in every run, and the journal goes with the last cut", async () => {
  const batch = new ScratchBatch(await scriptedModel(() => Array(300).fill(300)), completionJob("a", "x"));
  expect(await batch.run()).toEqual(summaryOf({ jobs: 1, cut: 1, cutByDefault: 1 }));
  expect(await batch.run()).toEqual(summaryOf({ jobs: 1, cut: 1, cutByDefault: 1, earlier: 1 }));
  expect(await batch.run({ maxTokens: 256 })).toEqual(summaryOf({ jobs: 1, cut: 1, earlier: 1 }));
  expect(await batch.run({ maxTokens: 400 })).toEqual(summaryOf({ jobs: 1 }));
  expect(batch.seen.tokens).toBe(301 - 256);
  expect(existsSync(batch.journal)).toBe(false);
});

test("a job that memory is too short for is kept with its tokens, and the others finish", async () => {
  let isShort = true;
  const tight = await endlessModel(undefined, ({ position }) => {
    if (isShort && position === 6) throw new MemoryError("Too little memory.");
  });
  const lines = [completionJob("long", "x", { max_tokens: 10 }), completionJob("short", "x", { max_tokens: 2 })];
  const batch = new ScratchBatch(tight, lines.join("\n"));
  expect(await batch.run()).toEqual(summaryOf({ jobs: 2, failed: 1, unfinished: 1, cut: 1 }));
  expect(batch.seen.warnings).toEqual([expect.stringMatching(/^Line 1 is left for the next run.*Too little memory/)]);
  expect(batch.records().map(({ custom_id }) => custom_id)).toEqual(["short"]);
  isShort = false;
  expect(await batch.run()).toEqual(summaryOf({ jobs: 2, cut: 2, earlier: 1 }));
  expect(batch.seen.tokens).toBe(4);
});

test("a smaller context keeps an unfinished answer, and a larger one goes on with it", async () => {
  const prompt = "It was a day like any other day";
  const { length } = model.info.encodePrompt(prompt);
  const batch = new ScratchBatch(await endlessModel(), completionJob("a", prompt, { max_tokens: 20 }));
  await batch.stopAfter(8);
  for (const context of [length - 1, length + 4]) {
    batch.model = await endlessModel(context);
    expect(await batch.run()).toEqual(summaryOf({ jobs: 1, failed: 1, unfinished: 1 }));
    expect(batch.seen.warnings).toEqual([expect.stringMatching(/left for the next run.*`context`/)]);
    expect(batch.records()).toEqual([]);
  }
  batch.model = await endlessModel(length + 12);
  expect(await batch.run()).toEqual(summaryOf({ jobs: 1, cut: 1, cutByDefault: 1 }));
  expect(batch.seen.tokens).toBe(4);
  batch.model = await endlessModel();
  expect(await batch.run()).toEqual(summaryOf({ jobs: 1, cut: 1 }));
  expect(batch.seen.tokens).toBe(8);
  expect(existsSync(batch.journal)).toBe(false);
});

test("a job that an earlier k3 failed for lack of memory is tried again", async () => {
  const batch = new ScratchBatch(await scriptedModel(() => "Yes."), completionJob("a", "x"));
  const error = { message: "Too little memory.", code: "insufficient_memory" };
  await batch.run({}, { run: async () => ({ status_code: 400, body: { error } }) });
  expect(await batch.run()).toEqual(summaryOf({ jobs: 1 }));
  expect(batch.records()).toMatchObject([{ error: null }]);
});

test("a `custom_id` has a limit, and is not repeated in its error", async () => {
  const lines = [completionJob("x".repeat(1024), "a"), completionJob("y".repeat(1025), "a")];
  const batch = new ScratchBatch(await scriptedModel(() => "Yes."), lines.join("\n"));
  expect(await batch.run()).toEqual(summaryOf({ jobs: 2, failed: 1 }));
  expect(batch.seen.warnings).toEqual([expect.stringMatching(/^Line 2: Expected at most 1024 characters/)]);
  expect(readFileSync(batch.output, "utf8")).not.toContain("yyy");

  writeFileSync(batch.input, "y\n".repeat(1_000_001));
  await expect(batch.run()).rejects.toThrow("at most 1000000 jobs");
});
