import { appendFile, cp, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspectModel } from "@k3-engine/moe-runtime";
import { createJob } from "@k3-engine/server/internal";
import { afterAll, describe, expect, test, vi } from "vitest";
import { demo } from "../../server/src/models.test-support.ts";
import {
  BATCH,
  Counter,
  expectedTexts,
  info,
  jobs,
  QUEUE,
  startBatch,
  startWorker,
  until,
} from "./cluster.test-support.ts";
import { work } from "./index.ts";
import { hasRedis, TestRedis } from "./redis.test-support.ts";

const scratch = await mkdtemp(join(tmpdir(), "k3-queue-"));
afterAll(() => rm(scratch, { recursive: true }));

async function copyOfDemo(name: string, filter = (_path: string) => true) {
  await cp(demo, join(scratch, name), { recursive: true, filter });
  return join(scratch, name);
}

/** The demo's small files and headers, with other numbers. */
async function fineTune(name: string) {
  const folder = await copyOfDemo(name);
  for (const shard of (await readdir(folder)).filter((file) => file.endsWith(".safetensors"))) {
    const bytes = await readFile(join(folder, shard));
    for (let at = 8 + bytes.readUInt32LE(0); at < bytes.length; at += 4) bytes[at] ^= 1;
    await writeFile(join(folder, shard), bytes);
  }
  return inspectModel(folder);
}

describe.skipIf(!hasRedis).concurrent("the queue", () => {
  test("spreads a small batch over the workers, and keeps no prompt or answer afterwards", async () => {
    await using redis = await TestRedis.start();
    await using first = await startWorker(redis.url, { haltAt: 4 });
    await using second = await startWorker(redis.url, { haltAt: 4 });
    await using batch = await startBatch(redis.url);
    const texts = batch.texts(jobs(6));
    await until(() => first.counter.halted + second.counter.halted === 6);
    expect([first.counter.halted, second.counter.halted]).toEqual([3, 3]);
    expect(await redis.dump()).toContain("Secret ledger");

    first.counter.haltAt = second.counter.haltAt = 99;
    expect(await texts).toEqual(await expectedTexts(jobs(6)));
    await batch[Symbol.asyncDispose]();
    expect(await redis.jobKeys()).toEqual([]);
    expect(await redis.dump()).not.toMatch(new RegExp(["Secret", ...(await texts)].join("|")));
  });

  test("gives each worker what it has room for, also beyond an even share", async () => {
    await using redis = await TestRedis.start();
    await using small = await startWorker(redis.url, { haltAt: 0, room: 2 });
    await using large = await startWorker(redis.url, { haltAt: 0, room: 9 });
    await using batch = await startBatch(redis.url);
    const texts = batch.texts(jobs(12));
    await until(() => small.counter.halted + large.counter.halted >= 11);
    expect([small.counter.halted, large.counter.halted]).toEqual([2, 9]);
    small.counter.haltAt = large.counter.haltAt = 99;
    expect(await texts).toEqual(await expectedTexts(jobs(12)));
  });

  test("answers a good request with 200, and a bad request with 400", async () => {
    await using redis = await TestRedis.start();
    await using _worker = await startWorker(redis.url);
    await using batch = await startBatch(redis.url);
    const bad = createJob({ customId: "bad", url: "/v1/completions", body: { prompt: "a", max_tokens: -1 } });
    expect(await batch.runner.run(jobs(1)[0], {})).toMatchObject({
      status_code: 200,
      body: { object: "text_completion" },
    });
    expect(await batch.runner.run(bad, {})).toMatchObject({
      status_code: 400,
      body: { error: { param: "max_tokens" } },
    });
  });

  test("serves two batches that hold the same jobs", async () => {
    await using redis = await TestRedis.start();
    await using one = await startBatch(redis.url);
    await using other = await startBatch(redis.url, {}, info, "fedcba9876543210");
    const both = Promise.all([one.texts(jobs(5)), other.texts(jobs(5))]);
    await using _worker = await startWorker(redis.url, { room: 1 });
    const expected = await expectedTexts(jobs(5));
    expect(await both).toEqual([expected, expected]);
  });

  test("keeps jobs from workers with another spec, and says why the batch waits", async () => {
    await using redis = await TestRedis.start();
    const retold = await copyOfDemo("retold");
    await appendFile(join(retold, "tokenizer_config.json"), "\n");
    await using exact = await startWorker(redis.url, {}, { exact: true });
    await using short = await startWorker(redis.url, {}, { modelInfo: await inspectModel(demo, { context: 64 }) });
    await using tuned = await startWorker(redis.url, {}, { modelInfo: await fineTune("tuned") });
    await using other = await startWorker(redis.url, {}, { modelInfo: await inspectModel(retold) });
    await using batch = await startBatch(redis.url);
    const texts = batch.texts(jobs(2));
    await until(() => batch.warnings.length > 0);
    expect(batch.warnings[0]).toMatch(/^No worker.*`context` 64.*another model.*other weights.*runs with `exact`/);

    await using _right = await startWorker(redis.url, {}, { modelInfo: await inspectModel(await copyOfDemo("same")) });
    expect(await texts).toEqual(await expectedTexts(jobs(2)));
    expect([exact, short, tuned, other].map(({ counter }) => counter.generated)).toEqual([0, 0, 0, 0]);
    expect(batch.warnings).toHaveLength(1);
  });

  test("lets a machine without weights start a batch, unless the workers' weights differ", async () => {
    await using redis = await TestRedis.start();
    using bare = await inspectModel(await copyOfDemo("bare", (path) => !path.endsWith(".safetensors")));
    await using _worker = await startWorker(redis.url);
    await using batch = await startBatch(redis.url, {}, bare);
    expect(batch.warnings).toEqual([expect.stringContaining("no weights to compare")]);
    await using tuned = await startWorker(redis.url, {}, { modelInfo: await fineTune("tuned again") });
    expect(await batch.texts(jobs(4))).toEqual(await expectedTexts(jobs(4)));
    expect(tuned.counter.generated).toBe(0);
    await expect(startBatch(redis.url, {}, bare)).rejects.toThrow("found 2 sets");
  });

  test("refuses a worker whose loaded model is not the one that it announces", async () => {
    await using redis = await TestRedis.start();
    const load = async () => new Counter().model(info, "fp_exact_0");
    await expect(work(redis.url, info, { load })).rejects.toThrow(/found fp_exact_0.*same `exact`/);
    await expect(work(redis.url, info, { load, Exact: true })).rejects.toThrow("Write `exact`");
    await expect(startBatch(redis.url, { exact: "yes" })).rejects.toThrow("Expected `exact` to be true or false");
  });

  test("refuses a job or an answer of a newer version", async () => {
    await using redis = await TestRedis.start();
    await using batch = await startBatch(redis.url);
    const [job, answered] = jobs(2);
    batch.runner.begin(BATCH, new Set([job.id, answered.id]));
    const results = Promise.allSettled([batch.runner.run(job, {}), batch.runner.run(answered, {})]);
    await until(async () => (await redis.jobKeys()).length === 4);
    await redis.use(async (client) => {
      await client.hset(`k3:work:job-${BATCH}-${job.id}`, "request", '{"version":3}');
      await client.lrem(`${QUEUE}:wait`, 0, `job-${BATCH}-${answered.id}`);
      await client.hset(`k3:work:job-${BATCH}-${answered.id}`, "outcome", '{"version":3}');
      await client.zadd(`${QUEUE}:completed`, 1, `job-${BATCH}-${answered.id}`);
    });
    await using _worker = await startWorker(redis.url);
    expect(await results).toMatchObject([
      { reason: { message: expect.stringContaining("Expected a job of version 2, found 3") } },
      { reason: { message: expect.stringContaining("Expected an answer of version 2, found 3") } },
    ]);
  });

  test("takes a password and a database, and refuses wrong ones before the model loads", async () => {
    await using redis = await TestRedis.start("--requirepass", "p/w hunter2");
    const url = (password: string, db = 3) => `redis://:${password}@127.0.0.1:${redis.port}/${db}`;
    const right = "p%2Fw%20hunter2";
    {
      await using _worker = await startWorker(url(right));
      await using batch = await startBatch(url(right));
      await using elsewhere = await startBatch(url(right, 4));
      expect(await batch.texts(jobs(1))).toEqual(await expectedTexts(jobs(1)));
      elsewhere.texts(jobs(1)).catch(() => {});
      await until(() => elsewhere.warnings.some((warning) => warning.startsWith("No worker")));
    }
    const load = vi.fn();
    await expect(work(url("hunter3"), info, { load })).rejects.toThrow(/^(?!.*hunter).*Give the right password/);
    await expect(work(redis.url, info, { load })).rejects.toThrow(/NOAUTH.*right password/);
    await expect(work(url(right, 99), info, { load })).rejects.toThrow("Use a lower database number");
    await redis.kill();
    await expect(work(url(right), info, { load })).rejects.toThrow(/^(?!.*hunter).*ECONNREFUSED/);
    expect(load).not.toHaveBeenCalled();
  });
});
