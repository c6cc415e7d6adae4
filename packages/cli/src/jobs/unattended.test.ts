// Before, during and after a batch.
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { completionJob } from "../../../server/src/jobs/jobs.test-support.ts";
import { k3, start } from "../cli.test-support.ts";

const ENGINE = ["--backend", "cpu", "--threads", "1"];

function batchOf(...jobs: string[]) {
  const folder = scratchFolder();
  const [input, output, told] = ["in.jsonl", "out $(touch hacked).jsonl", "told"].map((name) => join(folder, name));
  writeFileSync(input, jobs.join("\n"));
  const env = { XDG_STATE_HOME: join(folder, "state"), XDG_CACHE_HOME: join(folder, "cache"), TOLD: told };
  const onDone = ["--on-done", 'env | grep "^K3_" >> "$TOLD"'];
  const variables = () =>
    Object.fromEntries(Array.from(readFileSync(told, "utf8").matchAll(/^(\w+)=(.*)/gm), (m) => m.slice(1)));
  const files = () =>
    readdirSync(folder, { recursive: true }).map((name) => [name, statSync(join(folder, name)).mtimeMs]);
  return {
    folder,
    output,
    told,
    env,
    onDone,
    variables,
    files,
    args: ["batch", "demo", input, "--out", output, ...ENGINE],
  };
}

test("a dry run names bad lines and writes nothing, and after a run it goes by that", async () => {
  const job = (id) => completionJob(id, "It was", { max_tokens: 40, ignore_eos: true });
  const { output, env, args, files, onDone, variables } = batchOf(job("a"), "{oops", job("b"));
  const before = files();
  const dry = await k3([...args, "--dry-run", ...onDone], { env });
  expect(dry).toMatchObject({ status: 1, stderr: expect.stringMatching(/Line 2: .*--on-done did not run/s) });
  expect(dry.stdout).toMatch(
    /To answer: 2. Faulty: 1.*\nTokens: \d+ to read, and 16 to 80 to.*\nMemory: .*\nTime: .* to .*doctor/,
  );
  expect([dry.stderr.includes("Loading"), files()]).toEqual([false, before]);

  const run = await k3([...args, ...onDone], { env });
  expect(run).toMatchObject({ status: 1, stderr: expect.stringMatching(/Cache hits: \d+%\.\n$/) });
  expect(variables()).toMatchObject({
    ...{ K3_OUTCOME: "incomplete", K3_EXIT_STATUS: "1", K3_OUTPUT: output },
    ...{ K3_JOBS: "3", K3_SUCCEEDED: "0", K3_FAILED: "1", K3_CUT: "2", K3_MESSAGE: run.stderr.split("\n").at(-2) },
  });
  expect(existsSync("hacked")).toBe(false);

  const after = files();
  const next = await k3([...args, "--out", `${output}.2`, "--dry-run"], { env });
  expect(next.stdout).toMatch(/going by the last run of this file.*pace of an earlier run/s);
  expect(files()).toEqual(after);
});

test("status shows a running batch and server, and the command hears of Ctrl-C", async () => {
  const { env, args, onDone, variables, output } = batchOf(
    completionJob("a", "It", { max_tokens: 4000, ignore_eos: true, n: 8 }),
  );
  const batch = start([...args, ...onDone], { env });
  const server = start(["serve", "demo", "--port", "0", ...ENGINE], { env });
  const tasks = async () => JSON.parse((await k3(["status", "--json"], { env })).stdout);
  try {
    await vi.waitFor(
      async () =>
        expect((await tasks()).sort((a, b) => a.kind.localeCompare(b.kind))).toMatchObject([
          {
            kind: "batch",
            pid: batch.child.pid,
            jobs: { done: 0, total: 1 },
            tokensPerSecond: expect.any(Number),
            secondsLeft: {},
          },
          { kind: "server", pid: server.child.pid, step: "idle", requests: 0, subject: expect.stringMatching(/^http/) },
        ]),
      { timeout: 60_000, interval: 700 },
    );
    expect((await k3(["status"], { env })).stdout).toMatch(
      /hacked\).jsonl .*\n {2}answering, 0 of 1 jobs done, .* tokens a second, .* left/,
    );
  } finally {
    batch.child.kill("SIGINT");
    server.child.kill("SIGKILL");
  }
  await Promise.all([batch.outcome, server.outcome]);
  expect(variables()).toMatchObject({
    K3_OUTCOME: "interrupted",
    K3_EXIT_STATUS: "130",
    K3_OUTPUT: output,
    K3_JOBS: "",
  });
  expect(await tasks()).toEqual([]);
});

test("the command hears of a wrong flag and of a failure before the start", async () => {
  const { env, args, onDone, variables, output } = batchOf(completionJob("a", "It"));
  expect((await k3([...args, "--memory", "lots", ...onDone], { env })).status).toBe(2);
  expect(variables()).toMatchObject({ K3_OUTCOME: "failed", K3_MESSAGE: expect.stringContaining("--memory") });
  mkdirSync(output);
  expect((await k3([...args, ...onDone], { env })).status).toBe(1);
  expect(variables()).toMatchObject({ K3_EXIT_STATUS: "1", K3_MESSAGE: expect.stringContaining("found a folder") });
});

test("a command that fails is a failure, and a cache too small to help says so", async () => {
  const { env, args } = batchOf(completionJob("a", "It was", { max_tokens: 3 }));
  const { status, stdout, stderr } = await k3([...args, "--cache", "0", "--on-done", 'echo "$K3_OUTCOME"; exit 7'], {
    env,
  });
  expect([status, stdout]).toEqual([1, ""]);
  expect(stderr).toMatch(
    /Cache hits: 0%. There is no cache: .*--memory.*\ndone\n.*--on-done to succeed, found status 7/,
  );
});
