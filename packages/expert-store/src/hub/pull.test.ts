import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { UncachedFile } from "@k3-engine/io-scheduler";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { noteDamage } from "../system/damage-notes.ts";
import { type Fault, onFile, REPO, sendPart } from "./mock-hub.test-support.ts";
import { parseHubName } from "./name.ts";
import type { PullOptions } from "./options.ts";
import { A, answer, B, C, expectWhole, NEEDED, noise, SMALL, setUp } from "./pull.test-support.ts";
import { hubSettings } from "./settings.ts";

/** Leaves the first 40,000 bytes of shard B on disk. */
async function interrupt({ hub, pull }: Awaited<ReturnType<typeof setUp>>, options: PullOptions = {}) {
  const [first, later] = [onFile(B, sendPart(40_000, "hang")), onFile(B, answer(400), Infinity)];
  hub.fault = (...args) => first(...args) || later(...args);
  await expect(pull(options, { silenceMs: 1000 })).rejects.toThrow("400");
  hub.fault = undefined;
  hub.takeFetches();
}

test("names", () => {
  expect(parseHubName("a/b.c-1@refs/pr/1")).toEqual({ repo: "a/b.c-1", revision: "refs/pr/1" });
  for (const text of ["a", "./a", "../a", "/a/b", "~/a", "a/b/", "a/b/c", "a/b@", "a/b@../c", "a--b/c", "a/b c"])
    expect(parseHubName(text), text).toBeUndefined();
});

test("settings follow the hub's conventions", async () => {
  const home = scratchFolder();
  writeFileSync(join(home, "token"), "stored\n");
  expect(await hubSettings({ HF_HOME: home })).toMatchObject({ token: "stored", cache: join(home, "hub") });
  const env = { HF_HOME: home, HF_TOKEN: "t", HF_HUB_CACHE: "~/c", HF_ENDPOINT: "http://m/", HF_HUB_OFFLINE: "Yes" };
  const expected = { token: "t", cache: join(homedir(), "c"), endpoint: "http://m", isOffline: true };
  expect(await hubSettings(env)).toMatchObject(expected);
  for (const HF_TOKEN of ["", "t"]) {
    expect((await hubSettings({ HF_HOME: home, HF_TOKEN, HF_HUB_DISABLE_IMPLICIT_TOKEN: "1" })).token).toBeUndefined();
  }
  expect((await hubSettings(env)).patienceMs).toBeGreaterThanOrEqual(12 * 3_600_000);
  const plain = { token: undefined, cache: join(home, "huggingface/hub"), isOffline: false };
  expect(await hubSettings({ XDG_CACHE_HOME: home, HF_HUB_OFFLINE: "0" })).toMatchObject(plain);
});

test("takes only what the engine needs from a paged listing, and the paging and the token stay with the hub", async () => {
  const { hub, folder, pull } = await setUp();
  hub.token = "secret";
  const onProgress = vi.fn();
  expect(await pull({ onProgress }, { token: "secret" })).toMatchObject({ folder, hasNewWeights: true });
  expectWhole(folder);
  const totalBytes = Buffer.concat(Object.values(NEEDED)).length;
  expect(onProgress).toHaveBeenLastCalledWith({ phase: "fetch", bytesDone: totalBytes, totalBytes });
  const elsewhere = hub.visits.filter(({ host }) => host === "storage");
  expect(elsewhere.map(({ file }) => file ?? "page").sort()).toEqual([A, B, C]);
  for (const { host, authorization } of hub.visits.splice(0))
    expect(authorization).toBe(host === "hub" ? "Bearer secret" : undefined);

  onProgress.mockClear();
  expect(await pull({ onProgress })).toMatchObject({ hasNewWeights: false });
  expect([hub.visits, onProgress.mock.calls]).toEqual([[], []]);
});

test.each<[string, Fault, number, string[]]>([
  ["a dropped connection", sendPart(40_000, "drop"), 1, [B, `${B} bytes=40000-`]],
  ["a silent connection", sendPart(40_000, "hang"), 1, [B, `${B} bytes=40000-`]],
  ["a server that never answers", () => true, 1, [B, B]],
  ["server errors", answer(503), 3, [B, B, B, B]],
  ["an expired link to storage", answer(403), 1, [B, B]],
  ["one wrong transfer", answer(200, {}, noise("wrong")), 1, [B, B]],
  ["too many bytes", answer(200, {}, Buffer.concat([NEEDED[B], NEEDED[B]])), 1, [B, B]],
])("gets past %s", async (_, fault, times, fetches) => {
  const { hub, folder, pull } = await setUp();
  hub.fault = onFile(B, fault, times);
  await pull({}, { silenceMs: 1000 });
  expectWhole(folder);
  expect(hub.takeFetches().filter((fetch) => fetch.startsWith(B))).toEqual(fetches);
});

test("goes on for as long as each connection brings something", async () => {
  const { hub, folder, pull } = await setUp();
  hub.fault = onFile(B, sendPart(10_000, "drop"), 9);
  await pull();
  expectWhole(folder);
});

test("once bytes have arrived it outlasts an outage, and before that it does not", async () => {
  const { hub, folder, pull } = await setUp();
  const patient = { retryMs: 0.01, patienceMs: 1000 };
  hub.fault = answer(503);
  await expect(pull({}, patient)).rejects.toThrow("answered 503");
  expect(hub.visits).toHaveLength(7);
  hub.fault = onFile(B, (_, response) => Boolean(response.destroy()), 40);
  await pull({}, patient);
  expectWhole(folder);
});

test("takes further chat templates, and a lone file of weights rather than an index's", async () => {
  const { hub, folder, pull } = await setUp();
  const { "model.safetensors.index.json": _, ...small } = SMALL;
  const wanted = { ...small, "model.safetensors": noise(""), "additional_chat_templates/tool_use.jinja": noise("t") };
  hub.commit({ ...NEEDED, ...wanted, "additional_chat_templates/run.py": noise("") });
  await pull();
  expectWhole(folder, wanted);
  expectWhole((await pull({ folder: undefined })).folder, wanted);
});

test("a folder copies what the cache holds, and fetches what is wrong there", async () => {
  const { hub, folder, pull } = await setUp();
  const snapshot = (await pull({ folder: undefined })).folder;
  writeFileSync(join(snapshot, B), noise("wrong"));
  hub.takeFetches();
  const onPlan = vi.fn();
  await pull({ onPlan });
  expectWhole(folder);
  expect(hub.takeFetches()).toEqual([B, "model.safetensors.index.json"]);
  expect(onPlan).toHaveBeenCalledWith(expect.objectContaining({ bytesToFetch: 0 }));
  expect(statSync(join(folder, A)).ino).not.toBe(statSync(join(snapshot, A)).ino);
});

test.each(["a folder", "the cache"])("in %s, files that verify called damaged are fetched again", async (where) => {
  const { hub, root, pull } = await setUp();
  const options = { drives: [join(root, "ssd")], ...(where === "the cache" && { folder: undefined }) };
  const { folder } = await pull(options);
  const [decayed, edited, right] = [A, B, C].map((name) => realpathSync(join(folder, name)));
  utimesSync(decayed, 1, 1);
  await pull(options);
  for (const path of [decayed, edited]) writeFileSync(path, noise("wrong"));
  utimesSync(decayed, 1, 1);
  await noteDamage([decayed, edited, right], () => true);

  await expect(pull({ ...options, revision: hub.refs.get("main") }, { isOffline: true })).rejects.toThrow("OFFLINE");
  expect(readFileSync(decayed).equals(noise("wrong"))).toBe(true);
  hub.takeFetches();
  expect(await pull(options)).toMatchObject({ hasNewWeights: true });
  expect(hub.takeFetches()).toEqual([A, B]);
  const kept = readdirSync(root, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".damaged"));
  expect(kept.map((name) => join(root, name).startsWith(edited))).toEqual([true]);
  rmSync(join(root, kept[0]));
  expectWhole(folder);
  expect([A, B].map((name) => realpathSync(join(folder, name)))).toEqual([decayed, edited]);
});

test.each([{ "retry-after": "1" }, { ratelimit: '"resolvers";r=0;t=1' }])("waits as %o asks", async (headers) => {
  const { hub, folder, pull } = await setUp();
  hub.fault = onFile(B, answer(429, headers));
  await pull({}, { patienceMs: 2000 });
  expectWhole(folder);
  const [refused, served] = hub.visits.filter(({ file }) => file === B);
  expect(served.atMs - refused.atMs).toBeGreaterThanOrEqual(1000);
});

test.each<[string, Fault | undefined, string[]]>([
  ["resumes inside a file", undefined, [`${B} bytes=40000-`]],
  ["copes with an ignored range", answer(200, {}, NEEDED[B]), [`${B} bytes=40000-`]],
  ["copes with another range", answer(206, { "content-range": "bytes 7-9/100000" }, "abc"), [B, `${B} bytes=40000-`]],
  ["copes with a refused range", answer(416), [B, `${B} bytes=40000-`]],
])("a rerun %s, at the commit that it began with", async (_, fault, fetches) => {
  const scene = await setUp();
  const { hub, folder, pull } = scene;
  await interrupt(scene);
  expect(existsSync(join(folder, B))).toBe(false);
  hub.commit({ ...NEEDED, [B]: noise("newer") });
  hub.fault = fault && onFile(B, fault);
  await pull();
  expectWhole(folder);
  expect(hub.takeFetches()).toEqual(fetches);
});

test("a damaged partial file is fetched again", async () => {
  const scene = await setUp();
  await interrupt(scene);
  const partial = readdirSync(scene.folder).find((name) => name.endsWith(".incomplete")) as string;
  writeFileSync(join(scene.folder, partial), "garbage");
  await scene.pull();
  expectWhole(scene.folder);
});

test.each<[string, string, Fault, RegExp]>([
  ["a wrong SHA-256", B, answer(200, {}, noise("wrong")), /with the hash \w{64}.*discarded/],
  ["a wrong blob id", "config.json", answer(200, {}, "[]"), /with the hash \w{40},.*discarded/],
  ["lasting server errors", B, answer(500), /answered 500.*again: it resumes/],
  ["a limit of an hour", B, answer(429, { "retry-after": "3600" }), /again in 3600 s.*HF_TOKEN/],
  ["endless redirects", B, answer(302, { location: B }), /redirected more than/],
])("stops at %s, and a rerun completes", async (_, name, fault, message) => {
  const { hub, folder, pull } = await setUp();
  hub.fault = onFile(name, fault, Infinity);
  await expect(pull()).rejects.toThrow(message);
  const missing = Object.keys(NEEDED).filter((file) => !existsSync(join(folder, file)));
  expect(missing).toContain(name);
  hub.fault = undefined;
  hub.takeFetches();
  await pull();
  expectWhole(folder);
  expect(missing).toEqual(expect.arrayContaining(hub.takeFetches().map((fetch) => fetch.split(" ")[0])));
});

test("says why a repository cannot be had", async () => {
  const { hub, folder, pull } = await setUp();
  await expect(pull({}, {}, "acme/other")).rejects.toThrow(/Cannot find acme\/other.*set HF_TOKEN/);
  await expect(pull({ revision: "v9" })).rejects.toThrow("no such revision");
  await expect(pull({}, { isOffline: true })).rejects.toThrow("HF_HUB_OFFLINE");
  await expect(pull({}, { token: "two\nlines" })).rejects.toThrow(/^Expected the hub token to be one word/);
  await expect(pull({}, { endpoint: "mirror" })).rejects.toThrow("https://");
  hub.commit({ "config.json": SMALL["config.json"], "pytorch_model.bin": noise("") }, "pickles");
  await expect(pull({ revision: "pickles" })).rejects.toThrow("safetensors weights");
  hub.fault = answer(200, {}, "<html>Log in");
  await expect(pull()).rejects.toThrow("Expected a listing");
  expect(existsSync(folder)).toBe(false);

  hub.fault = undefined;
  hub.commit({ ...SMALL, [A]: NEEDED[A] }, "unfinished");
  await expect(pull({ revision: "unfinished", folder: undefined })).rejects.toThrow(`names ${B}, ${C}`);
  hub.token = "secret";
  await expect(pull()).rejects.toThrow(/gated. Accept its terms.*set HF_TOKEN/);
  await expect(pull({}, { token: "other" })).rejects.toThrow("check that your token");
  hub.extraEntries.push({ type: "file", path: "tiktoken.model", lfs: { oid: "*".repeat(64), size: 1 } });
  await expect(pull({ folder: undefined })).rejects.toThrow("is gated");
});

test.each(["../x.safetensors", "a/../../config.json", "ROOT/x.safetensors"])("refuses the name %s", async (name) => {
  const { hub, root, pull } = await setUp();
  hub.commit({ ...NEEDED, [name.replace("ROOT", root)]: noise("") });
  await expect(pull()).rejects.toThrow("inside its folder");
  expect([readdirSync(root), hub.takeFetches()]).toEqual([[], []]);
});

test("checks the free space before it fetches anything", async () => {
  const { hub, pull } = await setUp();
  hub.extraEntries.push({ type: "file", path: "model.safetensors", lfs: { oid: "a".repeat(64), size: 5e15 } });
  await expect(pull()).rejects.toThrow(/needs 5 PB.*--drive/);
  expect(hub.takeFetches()).toEqual([]);
});

test("a disk that fills up is named, and a rerun resumes", async () => {
  const scene = await setUp();
  await interrupt(scene);
  const full = Object.assign(new Error("ENOSPC: no space left on device"), { code: "ENOSPC", syscall: "write" });
  const write = vi.spyOn(UncachedFile.prototype, "write").mockRejectedValue(full);
  onTestFinished(() => write.mockRestore());
  await expect(scene.pull()).rejects.toThrow(new RegExp(`${B}.*The drive is full`));
  write.mockRestore();
  scene.hub.takeFetches();
  await scene.pull();
  expectWhole(scene.folder);
  expect(scene.hub.takeFetches()).toEqual([`${B} bytes=40000-`]);
});

test("refuses a second pull, and stops on a signal", async () => {
  const { hub, folder, pull } = await setUp();
  hub.fault = onFile(B, () => true);
  const stop = new AbortController();
  const first = pull({ signal: stop.signal });
  await vi.waitUntil(() => hub.visits.some(({ file }) => file === B), 20_000);
  await expect(pull()).rejects.toThrow("Another `k3 pull`");
  stop.abort(new Error("Enough"));
  await expect(first).rejects.toThrow("Enough");
  await pull();
  expectWhole(folder);
});

test("keeps the user's files: a right one is used, and a differing one is an error", async () => {
  const { hub, folder, pull } = await setUp();
  mkdirSync(folder);
  writeFileSync(join(folder, A), NEEDED[A]);
  await pull();
  expect(hub.takeFetches()).not.toContain(A);
  writeFileSync(join(folder, "config.json"), "[]");
  await expect(pull()).rejects.toThrow(/config.json differs.*Move or delete it/);
  expect(readFileSync(join(folder, "config.json"), "utf8")).toBe("[]");

  hub.commit(NEEDED, "v2");
  await expect(pull({ revision: "v2" })).rejects.toThrow(`holds ${REPO} at commit ${hub.refs.get("main")}`);
  await expect(pull({}, {}, "acme/other")).rejects.toThrow("not acme/other");
});

test.each(["a folder", "the cache"])("spreads the shards of %s over drives, and remembers them", async (where) => {
  const scene = await setUp();
  const { hub, root, pull } = scene;
  const options = where === "the cache" ? { folder: undefined } : {};
  await expect(pull({ drives: [join(root, "unmounted/k3")] })).rejects.toThrow("mounted");
  await interrupt(scene, { ...options, drives: [join(root, "ssd1"), join(root, "ssd2")] });
  const { folder } = await pull(options);
  expectWhole(folder);
  expect(hub.takeFetches()).toEqual([`${B} bytes=40000-`]);
  const homes = [A, B, C].map((name) => realpathSync(join(folder, name)).slice(root.length).split("/")[1]);
  expect(new Set(homes).size).toBe(3);

  renameSync(join(root, "ssd1"), join(root, "unplugged"));
  await expect(pull(options)).rejects.toThrow("Mount its drive");
  expect(existsSync(join(root, "ssd1"))).toBe(false);
});

test("the cache has the hub's layout, needs no network once whole, and shares blobs between commits", async () => {
  const { hub, cached, pull } = await setUp();
  const use = { folder: undefined, preferCache: true };
  const { folder, commit } = await pull({ ...use, skipWeights: true });
  expectWhole(folder, SMALL);
  await expect(pull(use, { isOffline: true })).rejects.toThrow("HF_HUB_OFFLINE");
  await pull(use);
  expect(folder).toBe(join(cached, "snapshots", commit));
  expect(readFileSync(join(cached, "refs/main"), "utf8")).toBe(commit);
  // As `git hash-object` gives it.
  expect(readlinkSync(join(folder, "config.json"))).toBe("../../blobs/9e26dfeeb6e641a33dae4961196235bdb965b21b");

  const newer = { ...NEEDED, [B]: noise("twin"), [C]: noise("twin") };
  hub.commit(newer);
  hub.takeFetches();
  expect((await pull(use)).folder).toBe(folder);
  expect(hub.visits).toEqual([]);
  const updated = await pull({ folder: undefined });
  expect(hub.takeFetches().filter((name) => !name.includes("index"))).toHaveLength(1);
  expectWhole(updated.folder, newer);
  expectWhole(folder);
  expect((await pull(use)).folder).toBe(updated.folder);
});

test("another client's snapshot is used offline, and completed online", async () => {
  const { hub, cached, pull } = await setUp();
  const use = { folder: undefined, preferCache: true };
  const { folder } = await pull(use);
  for (const path of [join(cached, "k3-pull.json"), realpathSync(join(folder, "LICENSE"))]) rmSync(path);
  const before = statSync(join(folder, A));
  expect((await pull(use, { isOffline: true })).folder).toBe(folder);
  const onWarning = vi.fn();
  hub.fault = (_, response) => Boolean(response.destroy());
  expect((await pull({ ...use, onWarning })).folder).toBe(folder);
  expect(onWarning).toHaveBeenCalledWith(expect.stringContaining("without comparing"));

  hub.fault = undefined;
  hub.commit({ ...NEEDED, [A]: noise("newer") });
  hub.takeFetches();
  await pull(use);
  expectWhole(folder);
  expect(hub.takeFetches()).toEqual(["LICENSE", "model.safetensors.index.json"]);
  expect(statSync(join(folder, A)).ino).toBe(before.ino);
});
