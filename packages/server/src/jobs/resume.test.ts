import { readFileSync, statSync, writeFileSync } from "node:fs";
import { loadModel } from "@k3-engine/moe-runtime";
import { afterAll, expect, test } from "vitest";
import { demo, scriptedModel } from "../models.test-support.ts";
import { comparable, completionJob, mixedJobs, seeded } from "./jobs.test-support.ts";
import { Journal } from "./journal.ts";
import { ScratchBatch } from "./scratch.test-support.ts";

const model = await loadModel(demo);
afterAll(() => model[Symbol.asyncDispose]());

/** What a kill, a power cut or a failing drive can leave of a file. */
function damaged(bytes: Buffer, from: number, random): Buffer {
  const cut = from + random(bytes.length - from + 1);
  const zeroed = Buffer.from(bytes).fill(0, cut, Math.min(bytes.length, cut + 1 + random(200)));
  return [bytes.subarray(0, cut), Buffer.from(bytes).fill(0, cut), zeroed][random(3)];
}

test("wherever output and journal are cut, the answers are those of an undisturbed run", async () => {
  const batch = new ScratchBatch(model, `{oops\n${mixedJobs(6, 8)}`);
  await batch.run();
  const [want, allTokens] = [comparable(batch.output), batch.seen.tokens];
  const random = seeded(1);
  writeFileSync(batch.output, "");
  await batch.stopAfter(allTokens - 2);
  const [lines, journal] = [readFileSync(batch.output, "utf8").split(/(?<=\n)/), readFileSync(batch.journal)];
  expect(statSync(batch.journal).mode & 0o777).toBe(0o600);

  await batch.run();
  expect(batch.seen.tokens).toBeLessThanOrEqual(2);
  expect(comparable(batch.output)).toEqual(want);
  for (let round = 0; round < 30; round++) {
    const kept = lines.slice(0, 1 + random(lines.length));
    const lastStart = Buffer.byteLength(kept.slice(0, -1).join(""));
    writeFileSync(batch.output, damaged(Buffer.from(kept.join("")), lastStart, random));
    writeFileSync(batch.journal, damaged(journal, 0, random));
    await batch.run();
    expect(comparable(batch.output), `round ${round}`).toEqual(want);
  }
});

test("jobs share a prefix, and progress moves within a prompt and an answer", async () => {
  const ledger = "The ledger of the month lists rent, wages and the sales of each day. ".repeat(8);
  const jobs = ["Sum it.", "Check it.", "Find the rent."].map((ask) => completionJob(ask, ledger + ask));
  const batch = new ScratchBatch(model, jobs.join("\n"));
  const told = [];
  await batch.run({ maxTokens: 4, onProgress: (progress) => told.push(progress) });
  const cached = batch.records().map(({ response }) => response.body.usage.prompt_tokens_details.cached_tokens);
  expect(cached.filter((tokens) => tokens >= model.info.encodePrompt(ledger).length - 2)).toHaveLength(2);
  const shares = told.map(({ share }) => share);
  expect(shares).toEqual(shares.toSorted((x, y) => x - y));
  expect(shares.at(-1)).toBeCloseTo(1);
  expect(told.some(({ share, tokens }) => share > 0 && tokens === 0)).toBe(true);
});

test("the journal does not grow with the batch, and its rewriting loses no token", async () => {
  const endless = await scriptedModel(() => Array(100).fill(300));
  const jobs = Array.from({ length: 120 }, (_, at) => completionJob(`${at}`, "x", { max_tokens: 50 + (at % 2) * 50 }));
  const batch = new ScratchBatch(endless, jobs.join("\n"));
  await batch.stopAfter(7000, { concurrency: 4 });
  const { tokens } = batch.seen;
  expect(readFileSync(batch.journal, "utf8").split("\n").length).toBeLessThan(5000);
  await batch.run();
  expect(tokens + batch.seen.tokens).toBe(9000);

  const journal = new Journal(batch.output);
  journal.start("model", new Map(["slow", "quick"].map((id) => [id, { now: "", tokens: [] }])));
  journal.add("slow", { choice: 0, token: 7 });
  for (let token = 0; token < 5000; token++) journal.add("quick", { choice: 0, token });
  journal.finish("quick");
  journal.add("slow", { choice: 0, token: 8 });
  journal[Symbol.dispose]();
  expect(statSync(batch.journal).size).toBeLessThan(300);
  expect(new Journal(batch.output).jobs.get("slow").tokens.map(({ token }) => token)).toEqual([7, 8]);
});
