import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { FsDrive, Scheduler } from "@k3-engine/io-scheduler";
import { expect, test } from "vitest";
import { repository, scratchFolder } from "../../tools/test-data.ts";
import { forward } from "./engine.ts";
import * as toy from "./toy-model.ts";

function run(...args) {
  const command = ["--import", "tsx", "examples/embed-scheduler/main.ts", ...args];
  return spawnSync(process.execPath, command, { cwd: repository, encoding: "utf8" });
}

const { bytes, checksums } = toy.buildFile();

function forwardInMemory(token) {
  let x = toy.embed(token);
  for (let layer = 0; layer < toy.LAYERS; layer++) {
    const apply = (expert) =>
      toy.applyExpert(bytes.subarray(toy.offsetOf(layer, expert)).subarray(0, toy.EXPERT_BYTES), x);
    for (const output of toy.route(layer, x).map(apply)) x = x.map((value, i) => value + output[i]);
  }
  return toy.nextToken(x);
}

test("gives the tokens of a run from memory, also when it loses a mirror, and cleans up", () => {
  const tokens = [1];
  while (tokens.length <= 16) tokens.push(forwardInMemory((tokens.at(-1) + tokens.length) % toy.VOCABULARY));
  expect(new Set(tokens).size).toBeGreaterThan(8);
  const expected = { status: 0, stdout: `${tokens.slice(1).join(" ")}\n` };

  const folders = [scratchFolder(), scratchFolder()];
  const [whole, lossy] = [run(...folders), run("--lose-mirror", ...folders)];
  expect(whole).toMatchObject(expected);
  expect(whole.stderr).not.toContain("bad copy");
  expect(Number(/([\d.]+) MB ahead/.exec(whole.stderr)[1])).toBeGreaterThan(0);
  expect(lossy).toMatchObject(expected);
  expect(lossy.stderr).toMatch(/bad copy: .*experts\.bin/);
  expect(folders.flatMap((folder) => readdirSync(folder))).toEqual([]);
});

test("losing the only mirror is an error that names the drive and the file", () => {
  const folder = scratchFolder();
  const { status, stdout, stderr } = run("--lose-mirror", folder);
  expect({ status, stdout }).toEqual({ status: 1, stdout: "" });
  expect(stderr).toMatch(new RegExp(`Drive ${folder}: .*experts\\.bin`));
});

test("the checksums keep a mirror of zeros out of the answer", async () => {
  const mirrors = [new Uint8Array(bytes.length), bytes].map((contents, i) => {
    const path = join(scratchFolder(), "experts.bin");
    writeFileSync(path, contents);
    return { path, drive: new FsDrive({ name: `${i}` }) };
  });
  const scheduler = new Scheduler({ drives: mirrors.map(({ drive }) => drive) });
  const blamed = new Set();
  scheduler.on("badCopy", ({ replica }) => blamed.add(replica.path));
  for (const token of [1, 2, 3]) {
    expect(await forward(scheduler, { mirrors, checksums }, token)).toBe(forwardInMemory(token));
  }
  scheduler.close();
  expect([...blamed]).toEqual([mirrors[0].path]);
});

test("two workers read a mirrored file into one buffer", () => {
  const paths = ["a", "b"].map((name) => join(scratchFolder(), name));
  const content = bytes.subarray(0, 5_000_001);
  for (const path of paths) writeFileSync(path, content);
  const script = join(repository, "examples/embed-scheduler/two-workers.mjs");
  expect(spawnSync(process.execPath, [script, ...paths], { encoding: "utf8" })).toMatchObject({
    status: 0,
    stdout: `${createHash("sha256").update(content).digest("hex")}\n`,
    stderr: expect.stringMatching(/^(A worker's bytes by drive: [1-9]\d*, [1-9]\d*\n){2}$/),
  });
});
