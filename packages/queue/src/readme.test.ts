import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { repository, scratchFolder } from "../../../tools/test-data.ts";
import { demo } from "../../server/src/models.test-support.ts";
import { hasRedis, TestRedis } from "./redis.test-support.ts";

async function runExample(url: string) {
  const cwd = scratchFolder();
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(join(repository, "packages"), join(cwd, "node_modules/@k3-engine"));
  const readme = readFileSync(join(repository, "packages/queue/README.md"), "utf8");
  writeFileSync(join(cwd, "example.mjs"), /^```js\n(.*?)^```$/ms.exec(readme)[1]);
  const env = { ...process.env, K3_QUEUE: url };
  return (await promisify(execFile)(process.execPath, ["example.mjs", demo], { cwd, env })).stdout;
}

// scripts/check-packages runs it too, but has no Redis.
test.skipIf(!hasRedis)("the README's example gives the same answer through Redis as without it", async () => {
  await using redis = await TestRedis.start();
  const [queued, local] = await Promise.all([runExample(redis.url), runExample("")]);
  expect(queued).toMatch(/\w/);
  expect(queued).toBe(local);
  expect(await redis.dump()).toContain("completed");
});
