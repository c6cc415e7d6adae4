import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Rig } from "../../../../benchmarks/drives/rig.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { takeDigest } from "../../../diagnostics/src/drives/scratch.ts";
import { k3, start } from "../cli.test-support.ts";

const quick = ["--size", "36MB", "--rounds", "1"];

async function json(args) {
  const { status, stdout, stderr } = await k3(["bench", ...args, "--json"]);
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

test("two folders on one device are one drive, and only scratch files are removed", async () => {
  const [first, second] = [scratchFolder(), scratchFolder()];
  writeFileSync(join(first, `.k3-bench-${spawnSync("true").pid}.tmp`), "left by a killed run");
  writeFileSync(join(first, "mine"), "");
  const { status, stdout, stderr } = await k3(["bench", "drives", first, second, ...quick]);
  expect(status, stderr).toBe(0);
  expect(stderr).toContain(`${second} is on the same drive as ${first}`);
  expect(stdout).toContain(first);
  expect(stdout).not.toContain(second);
  expect([readdirSync(first), readdirSync(second)]).toEqual([["mine"], []]);
});

test("the ladder adds the fastest drive first", async ({ skip }) => {
  const rig = Rig.up([60, 600]);
  skip(!rig, "the drive rig cannot run here");
  onTestFinished(() => rig[Symbol.dispose]());
  const { rungs, evidence } = await json(["ladder", ...rig.paths, ...quick, "--barriers", "1"]);
  expect(rungs.map(({ paths }) => paths)).toEqual([[rig.paths[1]], rig.paths.toReversed()]);
  expect(rungs[1].shareOfFullSet).toBe(1);
  expect(evidence).toEqual(rig.paths.map((path) => ({ path, kind: "block counters" })));
  expect(rig.paths.flatMap((path) => readdirSync(path))).toEqual([]);
});

test.each([
  ["writing", "2GB", "Writing"],
  ["reading", "36MB", "Reading"],
])("Ctrl-C while %s removes the scratch file", async (_, size, step) => {
  const folder = scratchFolder();
  const { child, outcome } = start(["bench", "drives", folder, "--rounds", "1000", "--size", size]);
  let stderr = "";
  child.stderr.on("data", (text) => (stderr += text));
  await vi.waitUntil(() => stderr.includes(step) && readdirSync(folder).length > 0, { timeout: 30_000 });
  child.kill("SIGINT");
  expect((await outcome).status, stderr).toBe(130);
  expect(readdirSync(folder)).toEqual([]);
});

test("a missing folder, a size too small and a size too large are refused", async () => {
  const folder = scratchFolder();
  const refusal = (...args) => k3(["bench", "drives", ...args]).then(({ status, stderr }) => `${status} ${stderr}`);
  expect(await refusal(join(folder, "absent"))).toMatch(/^1 .*Expected a folder at .*absent/s);
  expect(await refusal(folder, "--size", "1MB")).toMatch(/^2 .*at least one expert/s);
  expect(await refusal(folder, "--size", "900000GB")).toMatch(/^1 .*needs 900 TB.*Lower --size/s);
  expect(readdirSync(folder)).toEqual([]);
});

test.skipIf(!existsSync("/dev/shm"))("a folder in memory gives no figure", async () => {
  const folder = `/dev/shm/k3-test-${process.pid}`;
  mkdirSync(folder);
  onTestFinished(() => void spawnSync("rmdir", [folder]));
  const { status, stdout, stderr } = await k3(["bench", "drives", folder, ...quick]);
  expect({ status, stdout }).toEqual({ status: 1, stdout: "" });
  // Older kernels refuse the uncached write already.
  expect(stderr).toMatch(/is in memory/);
  expect(readdirSync(folder)).toEqual([]);
});

test("decode and prefill count the bytes that k3 run reads for the same tokens", async () => {
  const read = async (ids, tokens) => {
    const flags = [
      "--prompt-ids",
      ids,
      "--max-tokens",
      tokens,
      "--seed",
      "1",
      "--ignore-eos",
      "--json",
      "--cache",
      "0",
    ];
    return JSON.parse((await k3(["run", fixture("tiny"), ...flags])).stdout).stats.expertBytesRead;
  };
  const bench = (phase) => json([phase, fixture("tiny"), "--tokens", "2", "--rounds", "2"]);
  expect(2 * (await bench("decode")).expertBytesPerToken.median).toBe((await read("0", "3")) - (await read("0", "1")));
  expect(2 * (await bench("prefill")).expertBytesPerToken.median).toBe(await read(`0,${7919 % 640}`, "1"));
});

test("a digest sees a swapped block, and a buffer that was not read into again", () => {
  const blocks = (...values) => Buffer.concat(values.map((value) => Buffer.alloc(4096, value)));
  const reused = blocks(1, 2, 3);
  const digest = takeDigest(reused);
  expect(takeDigest(blocks(1, 2, 3))).toBe(digest);
  expect(takeDigest(blocks(1, 3, 2))).not.toBe(digest);
  expect(takeDigest(reused)).not.toBe(digest);
});
