import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { bin, start } from "../cli.test-support.ts";

const tiny = fixture("tiny");
const run = (tokens) => ["run", tiny, "pi", "--ignore-eos", "--seed", "1", "--max-tokens", `${tokens}`];

test("without a terminal a run outlives a hang-up and a closed standard error", async () => {
  const { child, outcome } = start([...run(50), "--json"]);
  await once(child.stderr, "data");
  child.stderr.destroy();
  child.kill("SIGHUP");
  const { status, stdout } = await outcome;
  expect([status, JSON.parse(stdout).tokens.length]).toEqual([0, 50]);
});

test.skipIf(!existsSync("/dev/full"))("a run outlives a full standard error", async () => {
  const full = openSync("/dev/full", "w");
  const child = spawn(process.execPath, [bin, ...run(3)], { stdio: ["ignore", "ignore", full] });
  closeSync(full);
  expect(await once(child, "close")).toEqual([0, null]);
});

test.each([[[...run(300), "--json"]], [["tokenize", tiny]]])("a short write fails %j", (args) => {
  const script = `ulimit -f 1; "$0" "$@" > "${join(scratchFolder(), "out")}"`;
  const options = { input: "a b c ".repeat(200), encoding: "utf8" };
  const { status, stderr } = spawnSync("/bin/sh", ["-c", script, process.execPath, bin, ...args], options);
  expect([status, stderr]).toEqual([1, expect.stringContaining("Cannot write the output (EFBIG")]);
});

/** Closes the terminal once k3 has spoken. macOS's nohup takes the output from the terminal, and leaves it the input. */
const HANG_UP = `
import os, pty, sys
heard, spoken = os.pipe()
pid, terminal = pty.fork()
if pid == 0:
    if sys.argv[1] == "nohup":
        os.dup2(spoken, 1), os.dup2(spoken, 2)
    os.execv(sys.argv[2], sys.argv[2:])
os.read(heard if sys.argv[1] == "nohup" else terminal, 1)
os.close(terminal)
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))`;
const hasPty = spawnSync("python3", ["-c", "import os, pty; os.waitstatus_to_exitcode"]).status === 0;

test.skipIf(!hasPty).each([
  ["nohup", 50, "0"],
  ["a shell", 1_000_000, "129"],
])("when the terminal of %s closes, a run of %i tokens ends with status %s", (how, tokens, status) => {
  const command = ["-c", HANG_UP, how, process.execPath, bin, ...run(tokens), "--json"];
  expect(spawnSync("python3", command, { encoding: "utf8", timeout: 100_000 }).stdout.trim()).toBe(status);
});
