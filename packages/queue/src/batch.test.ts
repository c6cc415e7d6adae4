// The queue under `runBatch`, with its files.
import { readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MemoryError } from "@k3-engine/moe-runtime";
import { localRunner, runBatch } from "@k3-engine/server";
import { Journal } from "@k3-engine/server/internal";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../../../tools/test-data.ts";
import { completionJob } from "../../server/src/jobs/jobs.test-support.ts";
import { Counter, expectedTexts, info, jobs, startBatch, startWorker, TOKENS, until } from "./cluster.test-support.ts";
import { cancelBatch, openQueue } from "./index.ts";
import { hasRedis, TestRedis } from "./redis.test-support.ts";

const lineOf = ({ customId, body }) => completionJob(customId, body.prompt, body);

function batchOf(redis: TestRedis, lines: string[]) {
  const folder = scratchFolder();
  const [input, output] = [join(folder, "in.jsonl"), join(folder, "out.jsonl")];
  writeFileSync(input, lines.join("\n"));
  writeFileSync(output, "");
  const warnings: string[] = [];
  const openRunner = () => openQueue(redis.url, info);
  const run = (options = {}) =>
    runBatch({ input, output, info, openRunner, onWarning: (m) => warnings.push(m), ...options });
  const records = () =>
    readFileSync(output, "utf8")
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
  const texts = () =>
    records()
      .sort((a, b) => a.custom_id.localeCompare(b.custom_id))
      .map(({ response }) => response.body.choices[0].text);
  /** Leaves these jobs in Redis, as a run that is killed does. */
  async function abandon(all) {
    const before = (await redis.jobKeys()).length;
    await using killed = await startBatch(redis.url, {}, info, new Journal(realpathSync(output)).batchId);
    killed.texts(all).catch(() => {});
    await until(async () => (await redis.jobKeys()).length >= before + 2 * all.length);
  }
  return { output, warnings, run, records, texts, abandon };
}

describe.skipIf(!hasRedis)("a queued batch", () => {
  test("takes its jobs back when it is interrupted, and keeps their tokens", async () => {
    await using redis = await TestRedis.start();
    await using worker = await startWorker(redis.url, { haltAt: 3, room: 2 }, { lockMs: 1000 });
    const batch = batchOf(redis, jobs(5).map(lineOf));
    const stop = new AbortController();
    const stopped = batch.run({ signal: stop.signal });
    await until(() => worker.counter.halted === 2);
    await until(async () => (await redis.dump()).match(/"0 2 \d+"/g)?.length === 2);
    stop.abort(new Error("Ctrl-C"));
    await expect(stopped).rejects.toThrow("Ctrl-C");
    expect(await redis.dump()).not.toContain("Secret");
    await until(async () => (await redis.jobKeys()).length === 0);

    worker.counter.haltAt = 99;
    await batch.run();
    expect(batch.texts()).toEqual(await expectedTexts(jobs(5)));
    expect(worker.counter.generated).toBe(5 * TOKENS);
  });

  test("that was killed expires, can be cancelled alone, and loses to a rerun what is no longer wanted", async () => {
    await using redis = await TestRedis.start();
    const [corrected, other] = [batchOf(redis, [lineOf(jobs(1)[0])]), batchOf(redis, [])];
    await corrected.abandon(jobs(3));
    await other.abandon(jobs(4));
    const hashes = (await redis.jobKeys()).filter((key) => key.startsWith("k3:work:"));
    const days = await redis.use((client) =>
      Promise.all(hashes.map(async (key) => Math.round((await client.ttl(key)) / 86_400))),
    );
    expect(days).toEqual(Array(7).fill(7));

    expect(await cancelBatch(redis.url, other.output)).toBe(4);
    expect(await redis.jobKeys()).toHaveLength(2 * 3);
    const running = corrected.run();
    await until(async () => (await redis.jobKeys()).length === 2);
    await expect(cancelBatch(redis.url, corrected.output)).rejects.toThrow("Another batch");
    await using worker = await startWorker(redis.url);
    await running;
    expect(worker.counter.generated).toBe(TOKENS);
    expect(await redis.jobKeys()).toEqual([]);
  });

  test("has its prompts only in what expires, and a worker drops the ticket that is left", async () => {
    await using redis = await TestRedis.start();
    await batchOf(redis, []).abandon(jobs(2));
    await redis.use(async (client) => client.del(await client.keys("k3:work:*")));
    expect(await redis.dump()).not.toContain("Secret");
    await using worker = await startWorker(redis.url);
    await until(async () => (await redis.jobKeys()).length === 0);
    expect([worker.counter.generated, worker.warnings]).toEqual([0, []]);
  });

  test("sends its date along, and continues cut answers on the workers or at home", async () => {
    await using redis = await TestRedis.start();
    const lines = [completionJob("a", "It was"), completionJob("b", "It is", { n: 2 })];
    const [batch, calm] = [batchOf(redis, lines), batchOf(redis, lines)];
    const first = batch.run({ maxTokens: 3 });
    await until(async () => /\\"now\\":\\"\d{4}-\d\d-\d\dT/.test(await redis.dump()));
    await using worker = await startWorker(redis.url);
    expect(await first).toMatchObject({ cut: 2, cutByDefault: 0 });
    await batch.run({ maxTokens: 5 });
    expect(worker.counter.generated).toBe(3 * 5);

    const home = new Counter();
    const model = home.model(info, batch.records()[0].response.body.system_fingerprint);
    const local = { maxTokens: 7, openRunner: async (workload) => localRunner(model, workload) };
    await batch.run(local);
    expect(home.generated).toBe(3 * 2);
    await calm.run(local);
    expect(batch.texts()).toEqual(calm.texts());
  });

  test("leaves a job that is too large for one worker to another, or to the next run", async () => {
    await using redis = await TestRedis.start();
    const onToken = (prompt: string, position: number) => {
      if (prompt.endsWith("0") && position === 5) throw new MemoryError("Too little memory.");
    };
    await using small = await startWorker(redis.url, { onToken }, { lockMs: 1000 });
    const batch = batchOf(redis, jobs(2).map(lineOf));
    expect(await batch.run()).toMatchObject({ failed: 1, unfinished: 1 });
    expect(batch.warnings).toEqual([expect.stringMatching(/^Line 1 is left for the next run.*Too little memory/)]);

    await using large = await startWorker(redis.url, {}, { lockMs: 1000 });
    expect(await batch.run()).toMatchObject({ failed: 0 });
    expect(batch.texts()).toEqual(await expectedTexts(jobs(2)));
    expect([large.counter.generated, small.warnings]).toEqual([TOKENS - 5, []]);
  });
});
