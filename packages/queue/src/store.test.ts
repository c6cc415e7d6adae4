import { readFileSync } from "node:fs";
import { createJob } from "@k3-engine/server/internal";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fixture } from "../../../tools/fixtures.ts";
import { damagedJson, fuzzing } from "../../../tools/fuzz.ts";
import { addressOf } from "./address.ts";
import { BATCH, info, startBatch, startWorker } from "./cluster.test-support.ts";
import { Connection } from "./connection.ts";
import { hasRedis, TestRedis } from "./redis.test-support.ts";
import { workersFor } from "./registry.ts";
import { specOf } from "./spec.ts";
import { JobStore } from "./store.ts";
import { encode } from "./stored.ts";
import { TokenFields } from "./token-fields.ts";

const sample = (name: string) => JSON.parse(readFileSync(fixture(`formats/${name}`), "utf8"));
const job = createJob({
  customId: "q1",
  url: "/v1/completions",
  body: { prompt: "It was", logprobs: 1 },
  maxTokens: 2,
});
const first = { choice: 0, token: 7, odds: { logprob: -0.5, top: [[7, -0.5]] }, cachedTokens: 0 };

test("tokens are read as one consistent answer, even where two workers wrote different ones", () => {
  const fields = {};
  for (const tokens of [
    [1, 2, 3, 4],
    [1, 5],
  ]) {
    const names = new TokenFields("model", []);
    for (const token of tokens) fields[names.add({ choice: 0, token })] = encode({ choice: 0, token });
  }
  const tokensAfter = (earlier, origin = "model") =>
    new TokenFields(
      origin,
      earlier.map((token) => ({ choice: 0, token })),
    )
      .read(fields)
      .map(({ token }) => token);
  expect([tokensAfter([]), tokensAfter([1, 2]), tokensAfter([9]), tokensAfter([], "other")]).toEqual([
    [1, 5],
    [3, 4],
    [],
    [],
  ]);
});

describe.skipIf(!hasRedis)("in Redis", () => {
  test("a job of version 1 goes on from its tokens and is removed, and the others expire", async () => {
    await using redis = await TestRedis.start();
    const { formerName } = await specOf(info, {});
    const hashes = Object.entries(sample("queue.json").hashes);
    await redis.use(async (client) => {
      for (const [key, fields] of hashes) {
        await client.hset(key, fields);
        await client.hset(key.replace(/v1-[^:]*/, formerName), fields);
      }
    });
    await using worker = await startWorker(redis.url);
    await using batch = await startBatch(redis.url);
    expect(await batch.texts([job])).toEqual([info.tokenizer.decode([7, 9])]);
    expect(worker.counter.generated).toBe(0);
    await batch[Symbol.asyncDispose]();
    const left = hashes.map(([key]) => key);
    expect((await redis.jobKeys()).sort()).toEqual(left);
    for (const key of left) expect((await redis.use((client) => client.ttl(key))) / 86_400).toBeCloseTo(7, 1);
  });

  test("a worker, a request, tokens and an answer of version 2 are read, and damaged requests are errors", async () => {
    await using redis = await TestRedis.start();
    using connection = await Connection.open(addressOf(redis.url), {});
    const spec = { version: 2, files: "0123456789abcdef", fingerprint: "fp_sample", exact: false, context: 4096 };
    const store = new JobStore(connection, spec);
    const { workers, hashes } = sample("queue-v2.json");
    const [[key, fields]] = Object.entries(hashes);
    await connection.redis.hset(key, fields);
    await connection.redis.zadd("k3:workers", "+inf", workers[0]);

    expect((await workersFor(connection.redis, spec)).matching).toMatchObject([spec]);
    const request = { job: { ...job, now: "2031-01-31T23:59:00" }, earlier: [first] };
    const submission = store.submissionOf(BATCH, request);
    expect(await store.read(submission.ticket)).toMatchObject({
      ...submission,
      generated: [{ token: 9, end: "length" }],
    });
    expect(await store.resultOf(submission)).toMatchObject({
      status_code: 200,
      body: { choices: [{ text: " a day" }] },
    });

    await fc.assert(
      fc.asyncProperty(damagedJson(JSON.parse(fields.request)), async (data) => {
        await connection.redis.hset(key, "request", JSON.stringify(data));
        const read = await store.read(submission.ticket);
        if (read instanceof Error) expect(read.message).toMatch(/^Expected a job /);
        else expect(data.value).toMatchObject({ job: read.job, earlier: read.earlier });
      }),
      fuzzing(300),
    );
    await store.queue.close();
  });
});
