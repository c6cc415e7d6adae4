import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { k3, start } from "../cli.test-support.ts";

const TINY = ["bench", "rehearsal", "--preset", "tiny", "--backend", "cpu", "--threads", "1"];

test("runs each prompt and then decode on simulated drives, and leaves only a trace for k3 report", async () => {
  const [trace, folder] = [join(scratchFolder(), "trace"), scratchFolder()];
  const flags = ["--paced", "2GB,1GB", "--prompt", "3,20", "--tokens", "4", "--cache", "0", "--trace", trace, "--json"];
  const { outcome } = start([...TINY, ...flags], { env: { TMPDIR: folder } });
  const { status, stdout, stderr } = await outcome;
  expect(status, stderr).toBe(0);
  const results = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(results).toMatchObject([
    { result: "drives", paced: [2e9, 1e9] },
    { result: "prompt", tokens: 3 },
    { result: "prompt", tokens: 20 },
    { result: "decode", tokens: 4, warmUpTokens: 1, expertReads: 4 * 16, hitRate: 0 },
  ]);
  for (const { label } of results) expect(label).toMatch(/rehearsal.*synthetic weights, replayed routes and simulated/);
  expect(results[3].boundSeconds).toBe(results[3].bytesRead / 3e9);
  expect(readdirSync(folder)).toEqual([]);

  const report = await k3(["report", trace]);
  expect(report.status, report.stderr).toBe(0);
  expect(report.stdout).toContain("simulated 1 (2 GB/s)");
});

test("runs on a real drive, and removes its file", async () => {
  const folder = scratchFolder();
  const { status, stdout, stderr } = await k3([...TINY, "--drive", folder, "--prompt", "0", "--tokens", "2"]);
  expect(status, stderr).toBe(0);
  expect(stdout).toMatch(/and real drives.*The drives alone.*Decode, 2 tokens after \d+ to warm up/s);
  expect(stdout).not.toContain("First token");
  expect(readdirSync(folder)).toEqual([]);
});

test("Ctrl-C removes the file", async () => {
  const folder = scratchFolder();
  const { child, outcome } = start([...TINY, "--drive", folder, "--prompt", "0", "--tokens", "60000"]);
  await once(child.stdout, "data");
  expect(readdirSync(folder)).toHaveLength(1);
  child.kill("SIGINT");
  expect((await outcome).status).toBe(130);
  expect(readdirSync(folder)).toEqual([]);
});

test.each([
  [[], /Expected --drive with/],
  [["--paced", "7GB,0"], /rates of 10MB or more/],
  [["--drive", ".", "--drive", "."], /are on one drive/],
])("%j is wrong usage", async (flags, message) => {
  expect(await k3([...TINY, ...flags])).toMatchObject({ status: 2, stderr: expect.stringMatching(message) });
});

test("--sequences times conversations that share passes, up to as many as fit", async () => {
  const flags = [...TINY, "--paced", "2GB", "--prompt", "0", "--tokens", "0", "--cache", "0", "--sequence-tokens", "2"];
  const { status, stdout, stderr } = await k3([...flags, "--sequences", "3,max", "--sequence-prompt", "2", "--json"]);
  expect(status, stderr).toBe(0);
  const [, three, most] = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(three).toMatchObject({ result: "sequences", tokens: 6, passes: [{ sequences: 3, rows: 6 }, { rows: 3 }] });
  expect(most.passes.map(({ sequences }) => sequences)).toEqual([most.fitting, most.fitting]);
  expect(most.sequenceBytes).toBe((most.fitting * three.sequenceBytes) / 3);
});
