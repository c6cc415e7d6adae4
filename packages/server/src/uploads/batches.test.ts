// Through OpenAI's own client. A script stands in for the model's logits.
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { paced, send, started, untilAborted } from "../http/client.test-support.ts";
import { OpenAI } from "../http/openai.test-support.ts";
import { scriptedModel } from "../models.test-support.ts";
import { LIMITS } from "./files.ts";
import { UPKEEP_MS } from "./uploads.ts";

const model = await scriptedModel((prompt) => `Secret about ${prompt}`);
const job = (custom_id, body, url = "/v1/completions") => JSON.stringify({ custom_id, method: "POST", url, body });
const jobs = [job("a", { prompt: [5] }), job("b", { prompt: Array(20).fill(5) })].join("\n");
/** Holds the second job after some of its tokens. */
const holding = paced(model, (position, signal) => position === 23 && untilAborted(signal));

async function connect(served = model, options: object = { uploadFolder: scratchFolder() }) {
  const { url, server, log } = await started(served, options);
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: options.apiKey ?? "none", maxRetries: 0 });
  const upload = (text, more = {}) =>
    client.files.create({ file: new File([text], "März.jsonl"), purpose: "batch", ...more });
  return {
    ...{ url, server, log, client, upload },
    submit: async (text) =>
      client.batches.create({
        input_file_id: (await upload(text)).id,
        endpoint: "/v1/completions",
        completion_window: "24h",
      }),
    until: (id, expected) =>
      vi.waitFor(async () => {
        const batch = await client.batches.retrieve(id);
        expect(batch).toMatchObject(expected);
        return batch;
      }, 30_000),
    linesOf: async (id) =>
      (await (await client.files.content(id)).text())
        .trimEnd()
        .split("\n")
        .map((line) => JSON.parse(line)),
  };
}

const pathsIn = (folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name));

test("a batch goes from upload to download, privately, and deleting its files leaves none of its text", async () => {
  const uploadFolder = scratchFolder();
  const { client, submit, until, linesOf, log } = await connect(model, { uploadFolder });
  const chat = job("c", { input: "Secret", max_output_tokens: 2 }, "/v1/responses");
  const { id } = await submit(`${jobs}\r\n${chat}\r\n${job("bad", { prompt: "Secret", n: 0 })}\r\n`);
  const batch = await until(id, { status: "completed", request_counts: { total: 4, completed: 3, failed: 1 } });
  const answers = await linesOf(batch.output_file_id);
  expect(answers.map((line) => line.custom_id).sort()).toEqual(["a", "b", "c"]);
  expect(batch.usage.total_tokens).toBe(answers.reduce((sum, line) => sum + line.response.body.usage.total_tokens, 0));
  expect(await linesOf(batch.error_file_id)).toMatchObject([{ custom_id: "bad", error: { line: 4 } }]);
  await expect(client.batches.cancel(id)).rejects.toMatchObject({ status: 409 });
  expect((await client.files.list({ purpose: "batch" })).data).toMatchObject([{ filename: "März.jsonl" }]);
  const kept = () => pathsIn(uploadFolder).filter((path) => !path.endsWith(".lock"));
  expect(kept().filter((path) => statSync(path).mode & 0o077)).toEqual([]);

  for await (const file of client.files.list({ limit: 2 })) await client.files.delete(file.id);
  expect(kept()).toEqual([join(uploadFolder, id), join(uploadFolder, id, "batch.json")]);
  expect(readFileSync(kept()[1]) + log.join()).not.toContain("Secret");
  await expect(client.files.content(batch.output_file_id)).rejects.toMatchObject({ status: 404 });
});

test("with no options it goes on from its tokens after a restart, and only under the same key", async () => {
  const first = await connect(holding, { apiKey: "key" });
  const { id } = await first.submit(jobs);
  await first.until(id, { status: "in_progress", request_counts: { completed: 1 } });
  const rival = await connect(model, { apiKey: "key" });
  await expect(rival.client.files.list()).rejects.toThrow("Another server");
  expect((await (await connect(model, {})).client.batches.list()).data).toEqual([]);
  await first.server[Symbol.asyncDispose]();

  const positions = [];
  const second = await connect(
    paced(model, (position) => positions.push(position)),
    { apiKey: "key" },
  );
  const lines = await second.linesOf((await second.until(id, { status: "completed" })).output_file_id);
  expect(lines[1].response.body.choices[0].text).toBe(`Secret about ${model.info.tokenizer.decode(Array(20).fill(5))}`);
  expect([lines.length, positions[0]]).toEqual([2, 23]);
});

test("a cancelled batch gives its answers so far, and frees its file", async () => {
  const { url, client, submit, until, linesOf } = await connect(holding);
  const [running, waiting] = [await submit(jobs), await submit(jobs)];
  await until(running.id, { request_counts: { completed: 1 } });
  const { tasks } = await (await fetch(`${url}/page/status`)).json();
  expect(tasks).toMatchObject([{ name: running.id }, { name: waiting.id, step: "waiting" }]);
  expect(await (await fetch(`${url}/metrics`)).text()).toMatch(/^k3_generated_tokens_total [1-9]/m);
  await expect(client.files.delete(running.input_file_id)).rejects.toMatchObject({ status: 409 });
  expect(await client.batches.cancel(waiting.id)).toMatchObject({ status: "cancelled", output_file_id: null });
  const batch = await client.batches.cancel(running.id);
  expect(batch).toMatchObject({ status: "cancelled", request_counts: { total: 2, completed: 1 } });
  expect(await linesOf(batch.output_file_id)).toMatchObject([{ custom_id: "a" }]);
  expect(await client.files.delete(running.input_file_id)).toMatchObject({ deleted: true });
});

test("a failure of the machine only delays a batch, a wrong file fails it, and files expire", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "Date"] });
  onTestFinished(() => void vi.useRealTimers());
  let isBroken = true;
  const flaky = paced(model, () => isBroken && Promise.reject(new Error("The drive is gone.")));
  const { client, upload, submit, until } = await connect(flaky);
  const [sound, wrong] = [await submit(jobs), await submit("[\n]")];
  const message = expect.stringContaining(`at ${wrong.input_file_id}, found a JSON array`);
  await until(wrong.id, { status: "failed", errors: { data: [{ message }] } });
  await until(sound.id, { status: "in_progress", errors: { data: [{ message: "The drive is gone." }] } });
  const brief = await upload(jobs, { expires_after: { anchor: "created_at", seconds: 3600 } });
  isBroken = false;
  vi.advanceTimersByTime(60 * UPKEEP_MS + UPKEEP_MS);
  await until(sound.id, { status: "completed", errors: null });
  await vi.waitFor(() => expect(client.files.retrieve(brief.id)).rejects.toMatchObject({ status: 404 }));
});

test("uploads that are wrong or too large are refused, and leave nothing", async () => {
  const [uploadFolder, limits] = [scratchFolder(), { ...LIMITS }];
  onTestFinished(() => void Object.assign(LIMITS, limits));
  Object.assign(LIMITS, { fileBytes: 1000, totalBytes: 1500, files: 2 });
  const { client, upload, url } = await connect(model, { uploadFolder });
  await expect(upload("a", { purpose: "vision" })).rejects.toThrow('`purpose` to be "batch"');
  await expect(upload("a".repeat(1e6))).rejects.toThrow("at most 1000 bytes");
  const start = '--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\nabc';
  for (const [type, body] of [
    ["application/json", "{}"],
    ...[start, "--x--", ""].map((body) => ["multipart/form-data; boundary=x", body]),
  ]) {
    expect((await send(`${url}/v1/files`, { headers: { "content-type": type }, body })).status).toBe(400);
  }
  await expect(client.files.delete("../x")).rejects.toMatchObject({ status: 404 });
  expect(pathsIn(uploadFolder)).toEqual([expect.stringMatching(/lock$/)]);
  await upload("a".repeat(1000));
  await expect(upload("a".repeat(501))).rejects.toThrow("Delete some");
  await upload("a");
  await expect(upload("a")).rejects.toThrow("Delete some");
});

test("the stored sample goes on, beside a damaged record that stays", async () => {
  const [uploadFolder, warnings] = [scratchFolder(), []];
  cpSync(fixture("formats/uploads"), uploadFolder, { recursive: true });
  const [id, fileId] = readdirSync(uploadFolder).sort();
  const damaged = join(uploadFolder, `file-${"0".repeat(24)}`);
  cpSync(join(uploadFolder, fileId), damaged, { recursive: true });
  writeFileSync(join(damaged, "upload.json"), "{");
  const { until } = await connect(model, { uploadFolder, onWarning: (message) => warnings.push(message) });
  await until(id, { status: "completed", request_counts: { completed: 2 } });
  expect([warnings, readdirSync(damaged).length]).toEqual([[expect.stringContaining("is damaged")], 2]);
});
