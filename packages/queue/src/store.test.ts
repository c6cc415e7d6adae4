import { readFileSync } from "node:fs";
import { createJob } from "@k3-engine/server/internal";
import fc from "fast-check";
import { expect, test } from "vitest";
import { fixture } from "../../../tools/fixtures.ts";
import { damagedJson, fuzzing } from "../../../tools/fuzz.ts";
import { addressOf } from "./address.ts";
import { Connection } from "./connection.ts";
import { hasRedis, TestRedis } from "./redis.test-support.ts";
import { workersFor } from "./registry.ts";
import { JobStore, jobOf } from "./store.ts";

const { workers, hashes } = JSON.parse(readFileSync(fixture("formats/queue.json"), "utf8"));
const [jobKey, workKey] = Object.keys(hashes);
const stored = JSON.parse(hashes[jobKey].data);
const job = createJob({
  customId: "q1",
  url: "/v1/completions",
  body: { prompt: "It was", logprobs: 1 },
  maxTokens: 2,
});

test("a job stored by version 1 is read, and one of a later version is refused", () => {
  expect(jobOf(stored)).toEqual(job);
  expect(jobOf({ ...stored, version: 2 }).message).toMatch(/version 1, found 2. Use one version of k3/);
});

test.skipIf(!hasRedis)("a worker, draws and an answer stored by version 1 are found under their keys", async () => {
  await using redis = await TestRedis.start();
  using connection = await Connection.open(addressOf(redis.url), {});
  const spec = { version: 1, files: "0123456789abcdef", weights: "fedcba9876543210", exact: false, context: 4096 };
  const store = new JobStore(connection, spec);
  for (const key of [jobKey, workKey]) await connection.redis.hset(key, hashes[key]);
  await connection.redis.zadd("k3:workers", "+inf", workers[0]);

  expect((await workersFor(connection.redis, spec)).matching).toEqual([spec]);
  expect(jobOf((await store.queue.getJob(`job-${job.id}`)).data)).toEqual(job);
  expect(await store.resultOf(job.id)).toMatchObject({ status_code: 200, body: { choices: [{ text: " a day" }] } });
  const first = { choice: 0, token: 7, odds: { logprob: -0.5, top: [[7, -0.5]] }, cachedTokens: 0 };
  expect(await store.drawsOf(job.id, "toy", 1)).toMatchObject([[first, { token: 9, end: "length" }]]);

  await connection.redis.hset(workKey, "toy 0 1", hashes[workKey]["toy 0 1"].replace('"choice":0', '"choice":1'));
  expect(await store.drawsOf(job.id, "toy", 1)).toEqual([[first]]);
  await store.queue.close();
});

test("a damaged job is what it says, or an error", () => {
  fc.assert(
    fc.property(damagedJson(stored), (data) => {
      const read = jobOf(data);
      if (read instanceof Error) expect(read.message).toMatch(/^Expected a job /);
      else expect(data.value).toMatchObject(read);
    }),
    fuzzing(300),
  );
});
