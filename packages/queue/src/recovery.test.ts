import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { BATCH, expectedTexts, jobs, QUEUE, startBatch, startWorker, TOKENS, until } from "./cluster.test-support.ts";
import { hasRedis, TestRedis } from "./redis.test-support.ts";
import { MOST_FAILURES } from "./store.ts";

describe.skipIf(!hasRedis).concurrent("the queue", () => {
  test.each([
    ["counter", 3 * (TOKENS - 5)],
    ["another backend", 3 * (TOKENS - 5)],
  ])("hands a stopped worker's jobs on at once, to a model known as %s", async (identity, generated) => {
    await using redis = await TestRedis.start();
    // This lock outlasts the test, so only handing back can free the jobs.
    await using first = await startWorker(redis.url, { haltAt: 5 }, { lockMs: 600_000 });
    await using batch = await startBatch(redis.url);
    const texts = batch.texts(jobs(3));
    await until(() => first.counter.halted === 3);
    await first[Symbol.asyncDispose]();
    await using second = await startWorker(redis.url, { identity });
    expect(await texts).toEqual(await expectedTexts(jobs(3)));
    expect(second.counter.generated).toBe(generated);
  });

  test("leaves a long job with its worker", async () => {
    await using redis = await TestRedis.start();
    await using slow = await startWorker(redis.url, { haltAt: 1 }, { lockMs: 2000 });
    await using batch = await startBatch(redis.url);
    const texts = batch.texts(jobs(1));
    await until(() => slow.counter.halted === 1);
    await using idle = await startWorker(redis.url, {}, { lockMs: 2000 });
    await sleep(4000);
    slow.counter.haltAt = 99;
    expect(await texts).toEqual(await expectedTexts(jobs(1)));
    expect([slow.counter.generated, idle.counter.generated]).toEqual([TOKENS, 0]);
  });

  test("moves a job on however often a live worker loses its lock", async () => {
    await using redis = await TestRedis.start();
    await using worker = await startWorker(redis.url, { haltAt: 1 }, { lockMs: 500 });
    await using batch = await startBatch(redis.url);
    const texts = batch.texts(jobs(1));
    const key = `${QUEUE}:job-${BATCH}-${jobs(1)[0].id}`;
    await redis.use(async (client) => {
      while (Number(await client.hget(key, "stc")) <= MOST_FAILURES)
        await Promise.all([client.del(`${key}:lock`), sleep(50)]);
    });
    worker.counter.haltAt = 99;
    expect(await texts).toEqual(await expectedTexts(jobs(1)));
  });

  test.each([
    ["with", ["--appendonly", "yes"]],
    ["without", []],
  ])("goes on in mid-answer after Redis restarts %s its data, and warns once", async (_, settings) => {
    await using redis = await TestRedis.start(...settings);
    await using worker = await startWorker(redis.url, { haltAt: 3, room: 2 });
    await using batch = await startBatch(redis.url);
    const texts = batch.texts(jobs(4));
    await until(() => worker.counter.halted === 2);
    await redis.kill();
    worker.counter.haltAt = 5;
    await sleep(1200);
    await redis.boot();
    await until(async () => (await redis.jobKeys()).filter((key) => key.startsWith("k3:work:")).length >= 2);
    worker.counter.haltAt = 99;
    expect(await texts).toEqual(await expectedTexts(jobs(4)));
    expect(worker.counter.generated).toBe(4 * TOKENS);
    for (const { warnings } of [worker, batch])
      expect(warnings).toEqual([expect.stringContaining("Lost the connection")]);
  });

  test("removes finished jobs again when an old snapshot brings them back", async () => {
    await using redis = await TestRedis.start();
    await using _worker = await startWorker(redis.url);
    await using batch = await startBatch(redis.url);
    const [job] = jobs(1);
    await batch.runner.run(job, {});
    await redis.use((client) => client.save());
    await batch.runner.forget?.(job);
    await until(async () => (await redis.jobKeys()).length === 0);
    await redis.kill();
    await redis.boot();
    await until(async () => (await redis.jobKeys()).length === 0);
    expect(await redis.dump()).not.toContain("Secret");
  });

  test("keeps answers for a batch that was away, which then needs no worker", async () => {
    await using redis = await TestRedis.start();
    {
      await using gone = await startBatch(redis.url);
      gone.texts(jobs(3)).catch(() => {});
      await until(async () => (await redis.jobKeys()).length === 6);
    }
    {
      await using worker = await startWorker(redis.url);
      await until(() => worker.counter.generated === 3 * TOKENS);
    }
    const [answer] = (await redis.jobKeys()).filter((key) => key.startsWith("k3:work:"));
    expect((await redis.use((client) => client.ttl(answer))) / 86_400).toBeCloseTo(7, 1);
    await until(async () => !(await redis.dump()).includes("Secret"));
    await using again = await startBatch(redis.url);
    expect(await again.texts(jobs(3))).toEqual(await expectedTexts(jobs(3)));
  });

  test("lets both sides stop while Redis is away", async () => {
    await using redis = await TestRedis.start();
    await using worker = await startWorker(redis.url, { haltAt: 1 });
    await using batch = await startBatch(redis.url);
    const texts = batch.texts(jobs(1)).catch((error) => error.message);
    await until(() => worker.counter.halted === 1);
    await redis.kill();
    await until(() => worker.warnings.length > 0 && batch.warnings.length > 0);
    await Promise.all([worker[Symbol.asyncDispose](), batch[Symbol.asyncDispose]()]);
    expect(await worker.ended).toBeUndefined();
    expect(await texts).toContain("disposed of before the job ended");
  });

  test("ends a worker that keeps failing, and loses no job to it", async () => {
    await using redis = await TestRedis.start();
    await using broken = await startWorker(redis.url, { fault: new Error("The drive is gone.") }, { lockMs: 300 });
    await using batch = await startBatch(redis.url);
    const texts = batch.texts(jobs(20));
    expect(await broken.ended).toMatchObject({ message: expect.stringMatching(/4 times in a row.*The drive is gone/) });
    expect(broken.warnings).toHaveLength(3);
    await using _sound = await startWorker(redis.url);
    expect(await texts).toEqual(await expectedTexts(jobs(20)));
  });

  test("reports a job that fails everywhere, and tries it afresh in the next run", async () => {
    await using redis = await TestRedis.start();
    await using batch = await startBatch(redis.url);
    const failure = batch.texts(jobs(1)).catch((error) => error.message);
    await using cluster = {
      workers: await Promise.all(
        [1, 2, 3].map(() => startWorker(redis.url, { fault: new Error("Bad.") }, { lockMs: 300 })),
      ),
      async [Symbol.asyncDispose]() {
        await Promise.all(this.workers.map((worker) => worker[Symbol.asyncDispose]()));
      },
    };
    expect(await failure).toBe("The workers could not answer it: Bad.");
    await Promise.all([cluster[Symbol.asyncDispose](), batch[Symbol.asyncDispose]()]);
    await using _sound = await startWorker(redis.url);
    await using again = await startBatch(redis.url);
    expect(await again.texts(jobs(1))).toEqual(await expectedTexts(jobs(1)));
  });
});
