import { existsSync, lstatSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test, vi } from "vitest";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { MockHub, onFile, REPO, sendPart } from "../../../expert-store/src/hub/mock-hub.test-support.ts";
import { k3, start } from "../cli.test-support.ts";
import { resolveModel } from "../model-name.ts";

const tiny = fixture("tiny");
const FILES = Object.fromEntries(readdirSync(tiny).map((name) => [name, readFileSync(join(tiny, name))]));
const SHARD = "model-00003-of-000011.safetensors";
const GREEDY = ["--prompt-ids", "1,2,3", "--max-tokens", "3", "--temperature", "0", "--json"];

async function setUp(files = FILES) {
  const [hub, root] = [await MockHub.start(files), scratchFolder()];
  const env = { HF_ENDPOINT: hub.endpoint, HF_HOME: root, HF_HUB_CACHE: "", XDG_STATE_HOME: join(root, "state") };
  return { hub, root, env };
}

test("a pull over two drives is killed, resumes, and then runs without flags", async () => {
  const { hub, root, env } = await setUp();
  const folder = join(root, "model");
  const args = ["pull", REPO, folder, "--drive", join(root, "ssd")];
  hub.fault = onFile(SHARD, sendPart(100_000, "hang"));
  const { child, outcome } = start(args, { env });
  const paths = () => readdirSync(root, { recursive: true, encoding: "utf8" });
  const isPartial = (path: string) => path.includes(`${SHARD}.`) && statSync(join(root, path)).size === 100_000;
  await vi.waitUntil(() => paths().some(isPartial), 60_000);
  expect(await k3(args, { env })).toMatchObject({ status: 1, stderr: expect.stringContaining("Another `k3 pull`") });
  child.kill("SIGKILL");
  await outcome;
  expect(existsSync(join(folder, SHARD))).toBe(false);

  const whole = readdirSync(folder);
  hub.takeFetches();
  const STAND_IN_LOG = join(root, "awake.log");
  expect(await k3(args, { env: { ...env, STAND_IN_LOG } })).toMatchObject({ status: 0, stdout: `${folder}\n` });
  expect(readFileSync(STAND_IN_LOG, "utf8")).toMatch(/^start (caffeinate|systemd-inhibit)/);
  const fetches = hub.takeFetches();
  expect(fetches).toContain(`${SHARD} bytes=100000-`);
  expect(fetches.filter((fetch) => whole.includes(fetch.split(" ")[0]))).toEqual([]);
  for (const [name, bytes] of Object.entries(FILES)) expect(readFileSync(join(folder, name)).equals(bytes)).toBe(true);
  expect(Object.keys(FILES).filter((name) => lstatSync(join(folder, name)).isSymbolicLink()).length).toBeGreaterThan(3);

  const [pulled, original] = [await k3(["run", folder, ...GREEDY], { env }), await k3(["run", tiny, ...GREEDY])];
  expect(JSON.parse(pulled.stdout).tokens).toEqual(JSON.parse(original.stdout).tokens);
  expect((await k3(["verify", folder], { env })).stdout).toMatch(/^Checked .*\nFound no damage/);

  writeFileSync(join(folder, SHARD), Buffer.from(FILES[SHARD]).fill(7, 100_000, 100_100));
  expect((await k3(["verify", folder], { env })).status).toBe(1);
  expect((await k3(args, { env })).status).toBe(0);
  expect(readFileSync(join(folder, SHARD)).equals(FILES[SHARD])).toBe(true);
  expect((await k3(["verify", folder], { env })).status).toBe(0);
});

test("a hub name as MODEL is fetched once, and tokenize takes no weights", async () => {
  const { hub, env } = await setUp();
  expect(await k3(["tokenize", REPO], { env, input: "Hi" })).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^\[\d/),
  });
  expect(hub.takeFetches().filter((name) => name.endsWith(".safetensors"))).toEqual([]);
  const offline = await k3(["run", REPO, ...GREEDY], { env: { ...env, HF_HUB_OFFLINE: "1" } });
  expect(offline).toMatchObject({ status: 1, stderr: expect.stringContaining("HF_HUB_OFFLINE") });
  expect((await k3(["run", REPO, ...GREEDY], { env })).status).toBe(0);
  expect(hub.takeFetches()).toHaveLength(11);
  expect((await k3(["run", `${REPO}@main`, ...GREEDY], { env })).status).toBe(0);
  expect(hub.visits).toEqual([]);
});

test("a model that k3 cannot run is refused before its weights, but can be pulled", async () => {
  const { hub, env } = await setUp({ ...FILES, "config.json": Buffer.from('{"model_type":"bert"}') });
  expect(await k3(["run", REPO, "Hi"], { env })).toMatchObject({ status: 1, stderr: expect.stringContaining("bert") });
  expect(hub.takeFetches()).not.toContain(SHARD);
  const pulled = await k3(["pull", REPO], { env });
  expect(pulled).toMatchObject({ status: 0, stderr: expect.stringContaining("not be able to run") });
});

test("a very large download needs --yes", async ({ skip }) => {
  const { hub, env } = await setUp();
  hub.extraEntries.push({ type: "file", path: "model.safetensors", lfs: { oid: "a".repeat(64), size: 20.1e9 } });
  const refused = await k3(["pull", REPO], { env });
  skip(refused.stderr.includes("Not enough free space"), "the scratch folder has less than 21 GB free");
  expect(refused).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining("Add --yes") });
  expect(hub.takeFetches()).toEqual([]);
  await k3(["pull", REPO, "--yes"], { env });
  expect(hub.visits.some(({ path }) => path.endsWith("/model.safetensors"))).toBe(true);
});

test("wrong names", async () => {
  const { env } = await setUp();
  expect((await k3(["pull", "model"], { env })).status).toBe(2);
  expect((await k3(["pull", `${REPO}@a`, "--revision", "b"], { env })).status).toBe(2);
  const { status, stderr } = await k3(["run", "modles/k3", "Hi"], { env });
  expect([status, stderr]).toEqual([1, expect.stringMatching(/folder modles\/k3 does not exist.*Cannot find/)]);
});

test("a folder wins, and what is plainly a path never becomes a hub name", async () => {
  expect(await resolveModel(relative(".", tiny))).toBe(relative(".", tiny));
  expect(await resolveModel("demo")).toBe(fileURLToPath(new URL("../../demo", import.meta.url)));
  for (const path of ["./absent", "../absent", "/absent/k3", "a/b/c", "a/b/", "absent", "fixtures/tinny"])
    await expect(resolveModel(path)).rejects.toThrow(`The folder ${path} does not exist. Check the path`);
});
