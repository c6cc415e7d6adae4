// Faults of real block devices in the middle of `k3 run`. Skipped where tools/drive-rig cannot run.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Rig } from "../../../benchmarks/drives/rig.ts";
import { scratchFolder } from "../../../tools/test-data.ts";
import { counterOf, deliveredBytes } from "../../io-scheduler/src/instruments/harness-evidence.ts";
import { k3, start } from "./cli.test-support.ts";

/** A run is slow up to its fault, so that the fault comes early in it, and need not be after that. */
const [RATE_MB, QUICK_RATE_MB] = [40, 160];
const TOKENS = 40;
const TOKENS_BEFORE_FAULT = 5;
const ROW_BYTES = 640 * 4;
const SIZES = ["layers=3", "experts=16", "expertsPerToken=8", "expertInput=512", "expertWidth=512"];
const DRIVES = [0, 1, 2, 3];

let rig: Rig | undefined;
let model: string;
let expected: { tokens: number[]; logits: Buffer };

const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 5 });

async function succeed(args) {
  const outcome = await k3(args);
  expect(outcome.status, outcome.stderr).toBe(0);
  return outcome;
}

function runArgs(folder, logits, tokens) {
  const sampling = ["--prompt-ids", "1,2,3", "--max-tokens", `${tokens}`, "--seed", "1", "--ignore-eos"];
  return ["run", folder, ...sampling, "--json", "--logits", logits, "--cache", "0"];
}

/** Holds the process still while the fault is made, so that it comes mid-run however busy the machine is. */
async function runInto(fault, { folder = model, tokens = TOKENS, laterRateMb = QUICK_RATE_MB } = {}) {
  const logits = join(scratchFolder(), "logits");
  const { child, outcome } = start(runArgs(folder, logits, tokens));
  const seen = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) child[stream].on("data", (text) => (seen[stream] += text));
  onTestFinished(async () => {
    child.kill("SIGKILL");
    for (const drive of DRIVES) {
      rig.rate(drive, RATE_MB);
      rig.set(drive, "heal");
    }
    await outcome;
  });
  const rows = () => (existsSync(logits) ? statSync(logits).size / ROW_BYTES : 0);
  await until(() => rows() >= TOKENS_BEFORE_FAULT || child.exitCode !== null);
  child.kill("SIGSTOP");
  expect(child.exitCode, seen.stderr).toBeNull();
  expect(rows()).toBeLessThan(tokens / 2);
  for (const drive of DRIVES) rig.rate(drive, laterRateMb);
  fault();
  child.kill("SIGCONT");
  return { child, outcome, seen, rows, logits: () => readFileSync(logits) };
}

function warnsOf(stderr, drive) {
  return stderr.split("\n").some((line) => line.startsWith("k3: warning:") && line.includes(rig.paths[drive]));
}

async function expectUnharmed(run, drive) {
  const { status, stdout, stderr } = await run.outcome;
  expect(status, stderr).toBe(0);
  expect(JSON.parse(stdout).tokens).toEqual(expected.tokens);
  expect(run.logits().equals(expected.logits), "the logits are the same bits").toBe(true);
  expect(warnsOf(stderr, drive), `a warning names drive ${drive} in:\n${stderr}`).toBe(true);
}

/** Keeps the size and the time of each file, as a failing drive would. Returns a function that undoes it. */
function zeroWeights(folder) {
  const stamp = join(scratchFolder(), "stamp");
  const overwrite = (path, bytes) => {
    execFileSync("touch", ["-r", path, stamp]);
    writeFileSync(path, bytes, { flag: "r+", flush: true });
    execFileSync("touch", ["-r", stamp, path]);
  };
  const files = readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path).isFile() && statSync(path).size > 100_000 && !path.endsWith(".json"))
    .map((path) => ({ path, bytes: readFileSync(path) }));
  for (const { path, bytes } of files) overwrite(path, Buffer.alloc(bytes.length));
  return () => {
    for (const { path, bytes } of files) overwrite(path, bytes);
  };
}

beforeAll(() => {
  rig = Rig.up(DRIVES.map(() => RATE_MB));
});
afterAll(() => rig?.[Symbol.dispose]());

describe("on the rig", () => {
  const onRig = test.extend({
    skipWithoutRig: [async ({ skip }, use) => use(skip(!rig, "the drive rig cannot run here")), { auto: true }],
  });

  beforeAll(async () => {
    if (!rig) return;
    model = join(rig.paths[0], "model");
    await succeed(["bench", "checkpoint", model, ...SIZES]);
    // From the checkpoint alone, before any copy exists.
    const logits = join(rig.paths[0], "expected");
    rig.rate(0, DRIVES.length * QUICK_RATE_MB);
    const { stdout } = await succeed(runArgs(model, logits, TOKENS));
    rig.rate(0, RATE_MB);
    expected = { tokens: JSON.parse(stdout).tokens, logits: readFileSync(logits) };
    expect(expected.logits.length).toBe(TOKENS * ROW_BYTES);
    await succeed(["place", model, ...rig.paths.slice(1).flatMap((path) => ["--drive", path])]);
  });

  onRig("without a fault every drive serves, and none is warned of", async () => {
    const run = await runInto(() => {}, { laterRateMb: RATE_MB });
    const { stdout, stderr } = await run.outcome;
    const bytes = JSON.parse(stdout).stats.drives.map(({ bytesRead }) => bytesRead);
    expect(bytes).toHaveLength(DRIVES.length);
    // The drives are alike, so each has at least half its fair share. A drive left idle would dodge every fault below.
    expect(Math.min(...bytes), `bytes by drive: ${bytes}`).toBeGreaterThan(bytes.reduce((sum, n) => sum + n) / 8);
    expect(run.logits().equals(expected.logits)).toBe(true);
    expect(DRIVES.filter((drive) => warnsOf(stderr, drive))).toEqual([]);
  });

  for (const drive of DRIVES) {
    for (const fault of ["fail", "unplug"] as const) {
      onRig(`${fault} of drive ${drive} changes no logit`, async () => {
        await expectUnharmed(await runInto(() => rig.set(drive, fault)), drive);
      });
    }

    onRig(`the output is complete while drive ${drive} is still stalled`, async () => {
      const run = await runInto(() => rig.rate(drive, 0));
      await until(() => run.seen.stdout.endsWith("\n") || run.child.exitCode !== null);
      expect(JSON.parse(run.seen.stdout).tokens).toEqual(expected.tokens);
      expect(run.logits().equals(expected.logits)).toBe(true);
      // The kernel keeps a process until its stalled reads end.
      rig.rate(drive, RATE_MB);
      await expectUnharmed(run, drive);
    });
  }

  for (const drive of [0, 1]) {
    onRig(`zeros from drive ${drive} change no logit`, async () => {
      const run = await runInto(() => onTestFinished(zeroWeights(rig.paths[drive])));
      await expectUnharmed(run, drive);
    });
  }

  onRig("a drive that is plugged in again is used again", async () => {
    const run = await runInto(() => rig.set(1, "unplug"), { tokens: 5000, laterRateMb: RATE_MB });
    await until(() => warnsOf(run.seen.stderr, 1) && run.rows() > 2 * TOKENS_BEFORE_FAULT);
    rig.set(1, "heal");
    const counters = rig.paths.map((path) => counterOf(path));
    const delivered = () => counters.map((counter) => deliveredBytes(counter));
    // Probes alone come nowhere near an eighth of the reads of twenty tokens.
    await until(async () => {
      const [before, rows] = [delivered(), run.rows()];
      await until(() => run.rows() >= rows + 20);
      const bytes = delivered().map((total, drive) => total - before[drive]);
      return bytes[1] > bytes.reduce((sum, n) => sum + n) / 8;
    });
    await until(() => run.rows() >= TOKENS);
    expect(run.logits().subarray(0, expected.logits.length).equals(expected.logits)).toBe(true);
  });

  onRig("without a copy the run fails, and names the drive and the file", async () => {
    const folder = join(rig.paths[2], "lone");
    await succeed(["bench", "checkpoint", folder, "--seed", "2", ...SIZES]);
    const { status, stdout, stderr } = await (await runInto(() => rig.set(2, "fail"), { folder })).outcome;
    expect({ status, stdout }).toEqual({ status: 1, stdout: "" });
    const error = stderr.slice(stderr.search(/^k3: (?!warning)/m));
    expect(error).toContain(`Drive ${rig.paths[2]}`);
    expect(error).toMatch(/lone\/model-\d+-of-\d+\.safetensors/);
  });
});
