import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { demo } from "../../server/src/models.test-support.ts";
import { expectedTexts, jobs, startBatch, startWorker, textOf } from "./cluster.test-support.ts";
import { hasRedis, TestRedis } from "./redis.test-support.ts";
import { MOST_LOSSES } from "./worker.ts";

/** A worker of the built package, in its own process. It answers nothing, and dies once it holds any job. */
const DOOMED = `
  import { identifyModel, inspectModel } from "@k3-engine/moe-runtime";
  import { work } from "@k3-engine/queue";
  const [url, folder] = process.argv.slice(1);
  const info = await inspectModel(folder);
  function generate() {
    setTimeout(() => process.kill(process.pid, "SIGKILL"), 300);
    return { async *events() { await new Promise(() => {}); } };
  }
  const model = { info, ...(await identifyModel(info)), generate, roomFor: () => 16, [Symbol.asyncDispose]() {} };
  await work(url, info, { load: async () => model, lockMs: 1000 });`;

test.skipIf(!hasRedis)("a job that kills its workers is given up, and the jobs beside it are answered", async () => {
  await using redis = await TestRedis.start();
  await using batch = await startBatch(redis.url);
  const results = Promise.allSettled(jobs(3).map((job) => batch.runner.run(job, {})));
  for (let deaths = 0; deaths < MOST_LOSSES.inARow; deaths++) {
    const cwd = fileURLToPath(new URL("..", import.meta.url));
    const child = spawn(process.execPath, ["--input-type=module", "-e", DOOMED, redis.url, demo], {
      cwd,
      stdio: "inherit",
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    expect(await new Promise((resolve) => child.on("exit", (_, signal) => resolve(signal)))).toBe("SIGKILL");
  }
  await using survivor = await startWorker(redis.url, {}, { lockMs: 1000 });
  // The first worker held all three, and the second one of them alone.
  const outcomes = await results;
  const poison = outcomes.findIndex(({ reason }) => reason);
  const others = outcomes.toSpliced(poison, 1);
  expect(outcomes[poison].reason).toMatchObject({
    name: "UnfinishedJobError",
    message: expect.stringMatching(/2 workers crashed/),
  });
  expect(others.map(({ value }) => textOf(value))).toEqual(await expectedTexts(jobs(3).toSpliced(poison, 1)));
  expect(survivor.counter.generated).toBe(2 * 8);
});
