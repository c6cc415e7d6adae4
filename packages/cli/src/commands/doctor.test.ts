import { copyFileSync, existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { copyOfTiny, fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { k3, start } from "../cli.test-support.ts";

vi.setConfig({ testTimeout: 60_000 });

const isolated = () => ({ XDG_STATE_HOME: scratchFolder(), XDG_CACHE_HOME: scratchFolder(), HF_HUB_OFFLINE: "1" });
const listing = (folder) =>
  [folder, ...readdirSync(folder).map((name) => join(folder, name))].map((path) => [path, statSync(path).mtimeMs]);

async function doctor(args, env = isolated()) {
  const { status, stdout, stderr } = await k3(["doctor", ...args, "--json"], { env });
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

test("plans for K3 with nothing downloaded, counts a device once, and leaves no file", async () => {
  const [a, b] = [scratchFolder(), scratchFolder()];
  const { model, drives, memory, estimate, advice } = await doctor(["--drive", a, "--drive", b, "--memory", "1GB"]);
  expect(model.download.bytes / 1e12).toBeCloseTo(1.56, 2);
  expect(model.download.fits).toBe(drives[0].freeBytes >= model.download.bytes);
  expect(drives).toMatchObject([{ path: a, role: "download" }, { sameDeviceAs: a }]);
  expect(memory.refusal).toMatch(/needs at least [\d.]+ GB of memory, and there is/);
  expect(estimate).toBeUndefined();
  expect(advice.map(({ kind }) => kind)).toContain("memory");
  expect([a, b].flatMap((folder) => readdirSync(folder))).toEqual([]);
});

test("measures a model on its own files, and writes nothing", async () => {
  const [folder, env] = [copyOfTiny(), isolated()];
  const before = listing(folder);
  const { status, stdout } = await k3(["doctor", folder, "--drive", folder, "--threads", "1", "--backend", "cpu"], {
    env,
  });
  expect(status).toBe(0);
  for (const line of [
    /All checksums are missing/,
    /holds the trunk and 100% of the experts\n.*B\/s on the model's files/,
    /1 thread\)\. No GPU was tried/,
    /4 of 4 checks agree/,
    /an estimate.*\n {2}Decode: about [\d.]+ tokens/,
  ]) {
    expect(stdout).toMatch(line);
  }
  expect(stdout).not.toMatch(/NaN|undefined|Infinity/);
  expect(listing(folder)).toEqual(before);
  expect(readdirSync(env.XDG_STATE_HOME)).toEqual([]);
});

test("sees checksums, and a remembered drive that is gone", async () => {
  const [folder, drive, env] = [copyOfTiny(), join(scratchFolder(), "k3"), isolated()];
  expect((await k3(["place", folder, "--drive", drive], { env })).status).toBe(0);
  rmSync(drive, { recursive: true });
  const { model, warnings } = await doctor([folder], env);
  expect(model.checksummedShare).toBe(1);
  expect(warnings).toEqual([expect.stringContaining(`${drive} is absent`)]);
});

test.each(["tiny", "architectures/llama-3"])("plans from the config of %s alone", async (name) => {
  const folder = scratchFolder();
  copyFileSync(fixture(`${name}/config.json`), join(folder, "config.json"));
  const { model, drives, memory } = await doctor([folder, "--drive", folder]);
  expect(model.download.fits).toBe(true);
  expect(memory.plan.bytes.trunk).toBe(model.trunkBytes);
  expect(drives[0].whyNotMeasured).toMatch(/in the checkpoint/);
  expect(readdirSync(folder)).toEqual(["config.json"]);
});

test("a missing shard comes before any other advice", async () => {
  const folder = copyOfTiny();
  rmSync(join(folder, "model-00003-of-000011.safetensors"));
  const { advice } = await doctor([folder, "--drive", scratchFolder()]);
  expect(advice[0]).toEqual({ kind: "checkpoint", text: expect.stringContaining("model-00003") });
});

test("Ctrl-C removes the scratch file", async () => {
  const folder = scratchFolder();
  const { child, outcome } = start(["doctor", "--drive", folder], { env: isolated() });
  await vi.waitUntil(() => readdirSync(folder).length > 0, { timeout: 30_000, interval: 5 });
  child.kill("SIGINT");
  expect((await outcome).status).toBe(130);
  expect(readdirSync(folder)).toEqual([]);
});

test("refuses a drive that is not there", async () => {
  const absent = join(scratchFolder(), "absent");
  expect(await k3(["doctor", "--drive", absent])).toMatchObject({ status: 1, stderr: expect.stringContaining(absent) });
  expect(existsSync(absent)).toBe(false);
});
