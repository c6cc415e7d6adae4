import { copyFileSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspectModel, loadModel } from "@k3-engine/moe-runtime";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { demo, scriptedModel, standIn } from "../models.test-support.ts";
import { chatJob, completionJob, summaryOf } from "./jobs.test-support.ts";
import { ScratchBatch } from "./scratch.test-support.ts";

const model = await loadModel(demo);
afterAll(() => model[Symbol.asyncDispose]());

const job = (id: string, max_tokens: number) => completionJob(id, "It was", { max_tokens, ignore_eos: true });
const filesOf = ({ output, journal }) => [output, journal].map((path) => readFileSync(path, "utf8"));

test.each([
  ["answers", [job("a", 2), job("b", 8)]],
  ["tokens", [job("b", 8)]],
])("%s of other weights are refused before anything changes, unless they may be mixed", async (what, lines) => {
  const batch = new ScratchBatch(model, lines.join("\n"));
  await batch.stopAfter(5, { fingerprint: "fp_other", concurrency: 1 });
  writeFileSync(batch.input, [...lines, "{oops"].join("\n"));
  const before = filesOf(batch);
  const refusal = new RegExp(`holds ${what} of other weights.*"fp_other", not "${model.fingerprint}".*mixModels`);
  await expect(batch.run()).rejects.toThrow(refusal);
  await expect(batch.run({ fingerprint: model.fingerprint })).rejects.toThrow(refusal);
  expect(batch.seen.opened).toBe(false);
  expect(filesOf(batch)).toEqual(before);

  await batch.run({ mixModels: true });
  expect(batch.seen).toMatchObject({ tokens: 8, warnings: expect.arrayContaining([expect.stringMatching(/again/)]) });
  expect(batch.records().flatMap(({ response }) => response.body.system_fingerprint ?? [])).toEqual([
    ...(what === "answers" ? ["fp_other"] : []),
    model.fingerprint,
  ]);
});

test("a finished output of other weights is not reported as this model's work", async () => {
  const batch = new ScratchBatch(model, job("a", 2));
  await batch.run();
  await expect(batch.run({ fingerprint: "fp_other" })).rejects.toThrow("answers of other weights");
  expect(await batch.run({ fingerprint: model.fingerprint, modelName: "renamed" })).toMatchObject({ earlier: 1 });
});

test("another backend goes on from the tokens of the first", async () => {
  const batch = new ScratchBatch({ ...model, identity: "gpu", formerIdentity: "old gpu" }, job("a", 8));
  await batch.stopAfter(5);
  batch.model = model;
  await batch.run();
  expect(batch.seen).toMatchObject({ tokens: 3, warnings: [] });
});

/** The demo's config with a hub tokenizer and this chat template. It notes the text of each prompt. */
async function withTemplate(template: string, prompts = new Set<string>()) {
  const folder = scratchFolder();
  cpSync(fixture("tokenizer/hub/split"), folder, { recursive: true });
  copyFileSync(join(demo, "config.json"), join(folder, "config.json"));
  writeFileSync(join(folder, "chat_template.jinja"), template);
  const info = await inspectModel(folder);
  const [token] = info.tokenizer.encode("a");
  return { ...model, info, ...standIn(info, ({ prompt }) => prompts.add(info.tokenizer.decode(prompt)) && token) };
}

test("a batch that goes on after midnight keeps its date, and only a job added since has the new one", async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: new Date(2031, 0, 31, 23, 59) });
  onTestFinished(() => void vi.useRealTimers());
  const prompts = new Set<string>();
  const dated = await withTemplate("{{ strftime_now('%d') }} {{ messages[0].content }}", prompts);
  const lines = [chatJob("a", "begun"), chatJob("b", "waiting")];
  const batch = new ScratchBatch(dated, lines.join("\n"));
  await batch.stopAfter(2, { concurrency: 1 }, { maxTokens: 4 });
  vi.setSystemTime(new Date(2031, 1, 1, 0, 1));
  writeFileSync(batch.input, [...lines, chatJob("c", "added")].join("\n"));
  await batch.run({ maxTokens: 4 });
  vi.setSystemTime(new Date(2031, 1, 2));
  await batch.run({ maxTokens: 6 });
  expect([...prompts].sort()).toEqual(["01 added", "31 begun", "31 waiting"]);
  expect(batch.seen.tokens).toBe(3 * 2);
});

test("tokens are not continued on another prompt", async () => {
  const batch = new ScratchBatch(await withTemplate("Old {{ messages[0].content }}"), chatJob("a", "x"));
  await batch.stopAfter(2, {}, { maxTokens: 4 });
  batch.model = await withTemplate("New {{ messages[0].content }}");
  await batch.run({ maxTokens: 4 });
  expect(batch.seen).toMatchObject({ tokens: 4, warnings: [expect.stringMatching(/^Line 1 starts again/)] });
});

function storedBatch(answerer, folder: string) {
  const batch = new ScratchBatch(answerer, readFileSync(fixture(`${folder}/jobs.jsonl`)));
  copyFileSync(fixture(`${folder}/results.jsonl`), batch.output);
  copyFileSync(fixture(`${folder}/results.jsonl.k3-journal`), batch.journal);
  return batch;
}

test("a batch stored by version 1 goes on with its own model, and a later version's journal is refused", async () => {
  const batch = storedBatch(await scriptedModel(() => "one two and so on"), "formats");
  const before = filesOf(batch);
  await expect(batch.run({}, { formerIdentity: "another" })).rejects.toThrow("an earlier k3 began with other weights");
  await expect(batch.run({ modelName: "other" })).rejects.toThrow('answers of the model "toy", not "other"');
  writeFileSync(batch.journal, before[1].replace('"version":1', '"version":3'));
  await expect(batch.run()).rejects.toThrow(/version 2 of .*found version 3. Update k3/);
  writeFileSync(batch.journal, before[1]);
  expect(filesOf(batch)).toEqual(before);

  expect(await batch.run({}, { formerIdentity: "scripted" })).toEqual(summaryOf({ jobs: 3, failed: 1, earlier: 2 }));
  const { choices, usage } = batch.records()[2].response.body;
  expect([choices[0].text, usage.completion_tokens - batch.seen.tokens]).toEqual(["one two and so on", 2]);
});

test.each([6, 9])("a batch that version 1 began with a limit of 6 goes on with one of %i", async (maxTokens) => {
  const batch = storedBatch(model, "formats/batch-v1-limit");
  const textsOf = (each) => each.records().map(({ custom_id, response }) => [custom_id, response.body.choices[0].text]);
  const formerIdentity = JSON.parse(filesOf(batch)[1].split("\n")[0]).identity;
  await batch.run({ maxTokens, modelName: "demo" }, { formerIdentity, concurrency: 1 });
  expect(batch.seen.tokens).toBe(maxTokens - 6 + (maxTokens - 4));

  await batch.run({ maxTokens: 12, modelName: "demo" }, { concurrency: 1 });
  expect(batch.seen.tokens).toBe(2 * (12 - maxTokens));
  const fresh = new ScratchBatch(model, readFileSync(batch.input));
  await fresh.run({ maxTokens: 12 }, { concurrency: 1 });
  expect(textsOf(batch)).toEqual(textsOf(fresh));
});

test("a batch stored by version 2 goes on", async () => {
  const scripted = { ...(await scriptedModel(() => "one two three four")), fingerprint: "fp_sample" };
  const batch = storedBatch(scripted, "formats/batch-v2");
  expect(await batch.run()).toEqual(summaryOf({ jobs: 3, cut: 1, earlier: 1 }));
  const texts = batch.records().map(({ response }) => response.body.choices[0].text);
  expect(texts).toEqual(["one two three", "one two three four", "one two three four"]);
  expect(batch.seen.tokens).toBe(2 * 5 - 2);
});
