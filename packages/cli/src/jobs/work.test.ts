import { existsSync } from "node:fs";
import { cp, mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { Journal } from "@k3-engine/server/internal";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { fixture } from "../../../../tools/fixtures.ts";
import { hasRedis, TestRedis } from "../../../queue/src/redis.test-support.ts";
import { k3, start } from "../cli.test-support.ts";

const scratch = await mkdtemp(join(tmpdir(), "k3-work-"));
afterAll(() => rm(scratch, { recursive: true }));

const JOBS = 8;
const input = join(scratch, "in.jsonl");
const lines = Array.from({ length: JOBS }, (_, at) => {
  const prompt = `Secret ledger ${at}`;
  const settings = { max_tokens: 60, ignore_eos: true, ...(at === 1 && { n: 2, logprobs: true }) };
  const [url, body] =
    at % 2
      ? ["/v1/chat/completions", { messages: [{ role: "user", content: prompt }] }]
      : ["/v1/completions", { prompt }];
  return JSON.stringify({ custom_id: `job-${at}`, method: "POST", url, body: { ...body, ...settings } });
});
await writeFile(input, lines.join("\n"));

const engine = ["--backend", "cpu", "--threads", "1", "--drafter", "none"];
const until = (condition: () => unknown) => vi.waitUntil(condition, { timeout: 90_000, interval: 10 });

function launch(args: string[], env = {}) {
  const { child, outcome } = start(args, { env });
  const running = { child, outcome, log: "", [Symbol.dispose]: () => void child.kill("SIGKILL") };
  child.stderr.on("data", (text) => {
    running.log += text;
  });
  return running;
}

/** All but the time and the count of reused prompt tokens, which differ between any two runs. */
async function answersIn(path: string) {
  const rows = (await readFile(path, "utf8")).trimEnd().split("\n");
  return rows
    .map((row) => JSON.parse(row, (key, value) => (key === "created" || key === "cached_tokens" ? undefined : value)))
    .sort((a, b) => a.custom_id.localeCompare(b.custom_id));
}

describe.skipIf(!hasRedis).concurrent("with a real Redis", () => {
  let expected: unknown[];
  beforeAll(async () => {
    const out = join(scratch, "local.jsonl");
    // K3_QUEUE alone leaves a batch on its own machine.
    const local = await k3(["batch", "demo", input, "--out", out, ...engine], { env: { K3_QUEUE: "unused" } });
    expect(local).toMatchObject({ status: 0 });
    expected = await answersIn(out);
    expect(expected).toHaveLength(JOBS);
  });

  test.each([
    ["with", ["--appendonly", "yes", "--appendfsync", "always"]],
    ["without", []],
  ])(
    "one of two workers is killed and Redis restarts %s its data: the local answers, each once",
    async (kind, settings) => {
      await using redis = await TestRedis.start(...settings);
      using victim = launch(["work", "demo", "--queue", redis.url, ...engine]);
      using survivor = launch(["work", "demo", ...engine], { K3_QUEUE: redis.url });
      await until(() => [victim, survivor].every(({ log }) => log.includes("Waiting for jobs")));
      const out = join(scratch, `${kind}.jsonl`);
      using batch = launch(["batch", "demo", input, "--out", out, "--queue"], { K3_QUEUE: redis.url });

      const hasSavedToken = async ({ log }: { log: string }) => {
        const [, id] = /Job (\w+): taken/.exec(log) ?? [];
        const key = id && (await redis.jobKeys()).find((each) => each.startsWith("k3:work:") && each.endsWith(id));
        return key && (await redis.use((client) => client.hkeys(key))).some((field) => field.startsWith("0 0 "));
      };
      await until(() => hasSavedToken(victim));
      victim.child.kill("SIGKILL");
      await until(() => survivor.log.includes("taken"));
      await redis.kill();
      await until(() => batch.log.includes("Lost the connection"));
      await redis.boot();

      expect(await batch.outcome).toMatchObject({ status: 0, stdout: "" });
      expect(await answersIn(out)).toEqual(expected);
      const [, orphan] = /Job (\w+): taken/.exec(victim.log) ?? [];
      expect(survivor.log).toContain(`Job ${orphan}: ${kind === "with" ? "going on after token" : "answered"}`);
      expect(await redis.jobKeys()).toEqual([]);
      survivor.child.kill("SIGTERM");
      expect(await survivor.outcome).toMatchObject({ status: 0, stdout: "" });
      expect(survivor.log).not.toContain("Secret");
      expect(survivor.log.match(/Lost the connection/g)).toHaveLength(1);
    },
  );

  test("--cancel removes a killed batch's jobs, and a worker outlives a hang-up and its standard error", async () => {
    await using redis = await TestRedis.start();
    const out = join(scratch, "cancelled.jsonl");
    const args = ["batch", "demo", input, "--out", out, "--queue", redis.url];
    const unusable = await k3([...args, "--memory", "1GB", "--state", scratch], { env: { K3_TRUNK_COPY: "none" } });
    expect(unusable).toMatchObject({ status: 2, stderr: expect.stringContaining("Give --memory, --state to k3 work") });
    using killed = launch(args);
    await until(async () => (await redis.jobKeys()).length === 2 * JOBS);
    killed.child.kill("SIGKILL");
    await killed.outcome;
    expect(await k3([...args, "--cancel"])).toMatchObject({
      status: 0,
      stderr: `Jobs removed from the queue: ${JOBS}.\n`,
    });
    expect(await redis.jobKeys()).toEqual([]);

    using worker = launch(["work", "demo", "--queue", redis.url, ...engine]);
    await until(() => worker.log.includes("Waiting for jobs"));
    worker.child.stderr.destroy();
    worker.child.kill("SIGHUP");
    expect(await k3(args)).toMatchObject({ status: 0 });
    expect(await answersIn(out)).toEqual(expected);

    // What a kill just after the last answer leaves.
    const { batchId } = new Journal(await realpath(out));
    await redis.use((client) => client.hset(`k3:work:job-${batchId}-${"0".repeat(24)}`, "outcome", "Secret"));
    expect(await k3(args)).toMatchObject({ status: 0, stderr: expect.stringContaining("Nothing was left") });
    expect(await redis.jobKeys()).toEqual([]);
  });

  test("a model without a tokenizer is refused before it loads", async () => {
    await using redis = await TestRedis.start();
    const folder = join(scratch, "no tokenizer");
    await cp(fixture("tiny"), folder, { recursive: true, filter: (path) => !basename(path).includes("token") });
    const { status, stderr } = await k3(["work", folder, "--queue", redis.url]);
    expect([status, stderr]).toEqual([1, expect.stringMatching(/^k3: Expected a tokenizer in [^\n]*\n$/)]);
  });

  test("a wrong password is refused before the trunk loads, and is not printed", async () => {
    await using redis = await TestRedis.start("--requirepass", "right");
    const { status, stderr } = await k3(["work", "demo", "--queue", redis.url.replace("//", "//:hunter2@"), ...engine]);
    expect(status).toBe(1);
    expect(stderr).toContain(`Cannot use the queue at ${redis.url} `);
    expect(stderr).not.toMatch(/hunter2|Loading/);
  });
});

test.concurrent("a malformed URL is wrong usage, and is not printed", async () => {
  const out = join(scratch, "never.jsonl");
  for (const command of [
    ["work", "demo"],
    ["batch", "demo", input, "--out", out],
  ]) {
    const { status, stderr } = await k3([...command, "--queue", "ann:hunter2"]);
    expect(status).toBe(2);
    expect(stderr).toMatch(/^k3: Expected a queue URL(?!.*hunter2)/);
  }
  expect(await k3(["batch", "demo", input, "--out", out, "--queue"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("K3_QUEUE"),
  });
  expect(existsSync(out)).toBe(false);
});
