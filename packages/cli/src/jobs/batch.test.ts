import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, openSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { repository, scratchFolder } from "../../../../tools/test-data.ts";
import { comparable, completionJob, mixedJobs, seeded } from "../../../server/src/jobs/jobs.test-support.ts";
import { k3, start } from "../cli.test-support.ts";

const textOf = (path) => (existsSync(path) ? readFileSync(path, "utf8") : "");
const until = (holds) => vi.waitUntil(holds, { timeout: 60_000, interval: 2 });

function batchOf(jobs: string) {
  const folder = scratchFolder();
  const [input, output, log] = [join(folder, "in.jsonl"), join(folder, "out.jsonl"), join(scratchFolder(), "log")];
  writeFileSync(input, jobs);
  const args = ["batch", "demo", input, "--out", output, "--backend", "cpu", "--threads", "1"];
  return { folder, output, log, args, options: { env: { STAND_IN_LOG: log } } };
}

test("after kills and a full disk, the answers are those of an undisturbed run", async () => {
  const jobs = mixedJobs(8, 100);
  const [calm, { folder, output, log, args, options }] = [batchOf(jobs), batchOf(jobs)];
  const calmOutcome = k3(calm.args, calm.options);

  const limited = ["-c", 'ulimit -f 4; exec "$@"', "sh", process.execPath, join(repository, "packages/cli/bin/k3.js")];
  const full = spawnSync("sh", [...limited, ...args], { encoding: "utf8" });
  expect(full).toMatchObject({ status: 1, stderr: expect.stringMatching(/no space is left.*same command/) });

  const random = seeded(4);
  const tokens = () => textOf(`${output}.k3-journal`).split("\n").length;
  for (let kills = 1; kills <= 3; kills++) {
    const goal = tokens() + 1 + random(40);
    const { child, outcome } = start(args, options);
    await until(() => tokens() >= goal);
    child.kill("SIGKILL");
    expect((await outcome).status).toBe(null);
    // Nothing is left to keep the machine awake.
    await until(() => textOf(log).match(/^end$/gm)?.length === kills);
  }
  expect(textOf(log)).toMatch(/^start (systemd-inhibit --what=sleep|caffeinate -i)/);
  expect((await k3(args, options)).status).toBe(0);
  expect(await calmOutcome).toMatchObject({ status: 0, stdout: "" });
  expect(comparable(output)).toEqual(comparable(calm.output));
  expect(readdirSync(folder)).toEqual(["in.jsonl", "out.jsonl"]);

  const again = await k3(args, options);
  expect(again).toMatchObject({ status: 0, stderr: expect.stringContaining("Nothing was left to do") });
  expect(again.stderr).not.toContain("Loading");
});

test("a second run is refused, and Ctrl-C says how to go on", async () => {
  const { output, args, options } = batchOf(completionJob("a", "It", { max_tokens: 4000, ignore_eos: true, n: 32 }));
  const { child, outcome } = start(args, options);
  await until(() => existsSync(`${output}.k3-journal`));
  const second = await k3(args, options);
  child.kill("SIGINT");
  expect(second).toMatchObject({ status: 1, stderr: expect.stringContaining(`Another batch (process ${child.pid})`) });
  expect(await outcome).toMatchObject({ status: 130, stderr: expect.stringContaining("same command to go on") });
});

test("a bad line fails the batch but not the other jobs, also with nothing to keep the machine awake", async () => {
  const { folder, output, args } = batchOf(`{oops\n${completionJob("a", "It was", { ignore_eos: true })}`);
  const outcome = await k3([...args, "--max-tokens", "3"], { env: { PATH: folder } });
  expect(outcome).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/Line 1: .*Succeeded: 0. Failed: 1. Cut at a token limit: 1/s),
  });
  expect(textOf(output)).toContain('"completion_tokens":3');
});

test("the default limit's cut is a failure until a limit is given, and another precision is refused", async () => {
  const { output, args } = batchOf(completionJob("a", "It was", { ignore_eos: true }));
  const summary = /Succeeded: 0. Failed: 0. Cut at a token limit: 1.*--max-tokens/;
  expect(await k3(args)).toMatchObject({ status: 1, stderr: expect.stringMatching(summary) });
  const before = textOf(output);
  const exact = await k3([...args, "--exact", "--max-tokens", "260"]);
  expect(exact).toMatchObject({ status: 1, stderr: expect.stringMatching(/another precision.*--mix-models/) });
  expect([exact.stderr.includes("Loading"), textOf(output)]).toEqual([false, before]);
  expect(await k3([...args, "--max-tokens", "260"])).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(summary),
  });
  expect(textOf(output)).toContain('"completion_tokens":260');
});

test.each(["closed", ...(existsSync("/dev/full") ? ["full"] : [])])(
  "under nohup a batch outlives a hang-up, and a standard error that is %s",
  async (kind) => {
    const { output, args } = batchOf(completionJob("a", "It was", { max_tokens: 100, ignore_eos: true }));
    const command = [process.execPath, join(repository, "packages/cli/bin/k3.js"), ...args];
    const child = spawn("nohup", command, {
      stdio: ["ignore", "ignore", kind === "full" ? openSync("/dev/full", "w") : "pipe"],
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    const ended = once(child, "exit");
    child.stderr?.destroy();
    await until(() => existsSync(output));
    expect(child.kill("SIGHUP")).toBe(true);
    expect(await ended).toEqual([0, null]);
    expect(textOf(output)).toContain('"completion_tokens":100');
  },
);
