import { createHash } from "node:crypto";
import {
  appendFileSync,
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, join, relative } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { fixture, scratchFolder } from "../../../tools/test-data.ts";
import { MockHub, onFile, REPO, sendPart } from "../../expert-store/src/hub/mock-hub.test-support.ts";
import { findModel, listModels, loadModel, placeModel, pullModel, removeModel } from "./index.ts";

const tiny = fixture("tiny");
const REAL = Object.fromEntries(readdirSync(tiny).map((name) => [name, readFileSync(join(tiny, name))]));
const [A, B] = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"];
/** Only downloaded, and never run. */
const SMALL = {
  "config.json": Buffer.from('{"model_type":"bert"}'),
  "tokenizer.json": Buffer.from("{}"),
  "model.safetensors.index.json": Buffer.from(JSON.stringify({ weight_map: { a: A, b: B } })),
  [A]: Buffer.alloc(3000, 1),
  [B]: Buffer.alloc(5000, 2),
};
const sizeOf = (files) => Object.values(files).reduce((sum, bytes) => sum + bytes.length, 0);

afterEach(() => vi.unstubAllEnvs());

async function setUp(files = SMALL) {
  const [hub, root, home] = [await MockHub.start(files), realpathSync(scratchFolder()), scratchFolder()];
  const env = {
    HF_ENDPOINT: hub.endpoint,
    HF_HUB_CACHE: join(root, "hub"),
    XDG_STATE_HOME: home,
    XDG_CACHE_HOME: home,
  };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  return { hub, root, at: (...names) => join(root, ...names), cached: join(root, "hub/models--acme--model") };
}

/** Every name below a folder, with what would show a change. */
function contents(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).map((entry) => {
    const path = join(entry.parentPath, entry.name);
    const { size, mtimeMs } = lstatSync(path);
    return [
      relative(folder, path),
      entry.isSymbolicLink() ? readlinkSync(path) : entry.isFile() && `${size} ${mtimeMs}`,
    ];
  });
  return Object.fromEntries(entries);
}

async function removed(model) {
  const items = [];
  const bytes = await removeModel(model, { onPlan: (shown) => items.push(...shown) >= 0 });
  expect(bytes).toBe(items.reduce((sum, item) => sum + (item.reason ? 0 : item.bytes), 0));
  return { bytes, reasons: items.flatMap(({ reason }) => reason ?? []).join("\n") };
}

/** As `huggingface_hub` lays a file out. */
function addAsAnotherClient(cached, commit, name, bytes) {
  const hash = createHash("sha256").update(bytes).digest("hex");
  for (const folder of ["blobs", `snapshots/${commit}`]) mkdirSync(join(cached, folder), { recursive: true });
  if (!existsSync(join(cached, "blobs", hash))) writeFileSync(join(cached, "blobs", hash), bytes);
  symlinkSync(`../../blobs/${hash}`, join(cached, "snapshots", commit, name));
}

async function run(folder, options) {
  await using model = await loadModel(folder, { threads: 1, ...options });
  const prompt = Array.from({ length: 70 }, (_, at) => 1 + at);
  for await (const _ of model.generate(prompt, { maxTokens: 1 }));
}

test("a model that was pulled to two drives, placed and run is found by name, listed, and removed whole", async () => {
  const { hub, root, at } = await setUp(REAL);
  await pullModel(REPO, { folder: at("model"), drives: [at("ssd")] });
  await placeModel(at("model"), { drives: [at("mirror")] });
  hub.takeFetches();
  expect([await findModel(REPO), hub.visits]).toEqual([at("model"), []]);
  await run(REPO, { trunkCopy: at("trunks"), stateFolder: at("states") });
  writeFileSync(at("trunks/notes.txt"), "mine");

  const { models, totalBytes } = await listModels();
  expect(models).toMatchObject([{ name: REPO, folder: at("model"), totalBytes }]);
  expect(models[0].bytes.weights).toBe(sizeOf(REAL) - (REAL["README.md"]?.length ?? 0));
  for (const bytes of Object.values(models[0].bytes)) expect(bytes).toBeGreaterThan(1000);

  const before = contents(root);
  expect([await removeModel(REPO, { onPlan: () => false }), contents(root)]).toEqual([0, before]);
  expect(await removed(REPO)).toEqual({ bytes: totalBytes, reasons: "" });
  expect(Object.keys(contents(root)).sort()).toEqual([
    "mirror",
    "mirror/.metadata_never_index",
    "mirror/k3-drive.json",
    "ssd",
    "states",
    "trunks",
    "trunks/notes.txt",
  ]);
  expect(await listModels()).toEqual({ models: [], totalBytes: 0 });
  await expect(removeModel(REPO)).rejects.toThrow("Expected a model that `k3 list` shows");
});

test("of folders that the user brought only k3's own files go, and those only once no other folder needs them", async () => {
  const { at } = await setUp();
  for (const name of ["one", "two"]) cpSync(tiny, at("mine", name), { recursive: true });
  const before = contents(at("mine"));
  await placeModel(at("mine/one"), { drives: [at("mirror")] });
  for (const name of ["one", "two"]) await run(at("mine", name), { trunkCopy: at("trunks") });
  const { models, totalBytes } = await listModels();
  expect(totalBytes).toBe(models[0].totalBytes + models[1].bytes.weights);

  expect(await removed(at("mine/one"))).toMatchObject({ bytes: 0, reasons: expect.stringContaining("two needs them") });
  renameSync(at("mirror"), join(scratchFolder(), "unplugged"));
  expect((await removed(at("mine/two"))).reasons).toContain("its drive is missing");
  expect([readdirSync(at("trunks")), contents(at("mine"))]).toEqual([[], before]);
  await expect(removeModel(at("mine"))).rejects.toThrow("Expected a model");
  expect(contents(at("mine"))).toEqual(before);
});

test("a model in use is refused, also if it is loaded while the question is open", async () => {
  const { root, at } = await setUp(REAL);
  symlinkSync(await pullModel(REPO), at("link"));
  const before = contents(root);
  const models = [];
  const onPlan = async () => models.push(await loadModel(at("link"), { threads: 1 })) > 0;
  await expect(removeModel(REPO, { onPlan })).rejects.toThrow(`in use by process ${process.pid} (model)`);
  await expect(removeModel(at("link"))).rejects.toThrow("in use");
  expect(contents(root)).toEqual(before);
  await models[0][Symbol.asyncDispose]();
  await removed(at("link"));
  expect(Object.keys(contents(root)).sort()).toEqual(["hub", "link"]);
});

test("a folder that a pull only completed, and a copied or moved download, are the user's", async () => {
  const { root, at } = await setUp();
  mkdirSync(at("completed"));
  writeFileSync(at("completed", A), SMALL[A]);
  await pullModel(REPO, { folder: at("completed") });
  await pullModel(REPO, { folder: at("model"), drives: [at("ssd")] });
  await expect(removeModel(REPO)).rejects.toThrow(/lies in .*completed and in .*model. Name one/);
  cpSync(at("model"), at("copy"), { recursive: true, preserveTimestamps: true, verbatimSymlinks: true });
  renameSync(at("model"), at("moved"));
  symlinkSync("moved", at("model"));
  const before = contents(root);
  for (const name of ["completed", "copy", "moved", "model"]) expect((await removed(at(name))).bytes, name).toBe(0);
  expect(contents(root)).toEqual(before);
});

test("the user's files, edits and links in a download stay, and no link is followed", async () => {
  const { root, at } = await setUp();
  await pullModel(REPO, { folder: at("model") });
  mkdirSync(at("elsewhere"));
  renameSync(at("model", A), at("elsewhere", A));
  symlinkSync(at("elsewhere", A), at("model", A));
  symlinkSync(at("elsewhere"), at("model/folder"));
  symlinkSync("tokenizer.json", at("model/my-tokenizer.json"));
  appendFileSync(at("model/config.json"), "\n");
  writeFileSync(at("model/notes.txt"), "mine");
  const { [`model/${B}`]: _, "model/model.safetensors.index.json": __, ...others } = contents(root);
  expect((await removed(REPO)).reasons).toMatch(/have changed/);
  expect(contents(root)).toEqual(others);
});

test("a folder that was there before the pull stays, empty", async () => {
  const { at } = await setUp();
  mkdirSync(at("mount"));
  await pullModel(REPO, { folder: at("mount") });
  expect([(await removed(REPO)).bytes, readdirSync(at("mount"))]).toEqual([sizeOf(SMALL), []]);
});

test("in the hub's cache, what another client downloaded or links to stays", async () => {
  const { hub, root, at, cached } = await setUp();
  const commit = hub.refs.get("main");
  addAsAnotherClient(cached, commit, A, SMALL[A]);
  addAsAnotherClient(cached, commit, "pytorch_model.bin", Buffer.from("pickle"));
  addAsAnotherClient(at("hub/models--acme--other"), commit, B, SMALL[B]);
  const theirs = contents(root);
  await pullModel(REPO);
  addAsAnotherClient(cached, "f".repeat(40), B, SMALL[B]);
  writeFileSync(join(cached, "refs/old"), "f".repeat(40));

  expect((await listModels()).models).toMatchObject([{ name: REPO, folder: cached }]);
  const { bytes, reasons } = await removed(REPO);
  expect([bytes, reasons]).toEqual([sizeOf(SMALL) - 8000, expect.stringContaining("another program's snapshot")]);
  expect(contents(root)).toMatchObject(theirs);
  expect(readFileSync(join(cached, "snapshots", "f".repeat(40), B))).toEqual(SMALL[B]);
  expect(readdirSync(join(cached, "refs"))).toEqual(["main", "old"]);
  for (const path of Object.keys(contents(cached))) expect(existsSync(join(cached, path)), path).toBe(true);
});

test("all revisions in the cache go together, with half-fetched files, and one alone is refused", async () => {
  const { hub, root, at } = await setUp();
  const first = await pullModel(REPO, { drives: [at("ssd")] });
  hub.commit({ ...SMALL, [B]: Buffer.alloc(5000, 3) }, "next");
  hub.fault = onFile(B, sendPart(1000, "hang"));
  const stop = new AbortController();
  const pulling = pullModel(REPO, { revision: "next", signal: stop.signal }).catch(() => {});
  await vi.waitUntil(
    () => Object.entries(contents(root)).some(([name, s]) => name.endsWith(".incomplete") && s.startsWith("1000 ")),
    20_000,
  );
  await expect(removeModel(REPO)).rejects.toThrow("(download)");
  stop.abort();
  await pulling;
  for (const one of [first, `${REPO}@${basename(first)}`])
    await expect(removeModel(one)).rejects.toThrow("one revision");
  expect((await removed(REPO)).bytes).toBe(sizeOf(SMALL) + 1000);
  expect(Object.keys(contents(root)).sort()).toEqual(["hub", "ssd"]);
});

test("shards on a missing drive are removed once it is back", async () => {
  const { root, at } = await setUp();
  await pullModel(REPO, { folder: at("model"), drives: [at("ssd")] });
  renameSync(at("ssd"), at("away"));
  expect((await removed(REPO)).reasons).toBe("its drive is missing");
  renameSync(at("away"), at("ssd"));
  await removed(REPO);
  expect(Object.keys(contents(root))).toEqual(["ssd"]);
});

test("a name means a folder only at its revision, an unfinished one resumes, and a missing one is named", async () => {
  const { hub, at, cached } = await setUp({ ...REAL });
  hub.commit({ ...REAL, LICENSE: Buffer.from("Terms") }, "next");
  await pullModel(REPO, { folder: at("model"), skipWeights: true });
  expect(await findModel(`${REPO}@next`, { skipWeights: true })).toContain(cached);
  expect(await findModel(REPO)).toBe(at("model"));
  expect(readdirSync(at("model")).some((name) => name.endsWith(".safetensors"))).toBe(true);
  rmSync(at("model"), { recursive: true });
  const onWarning = vi.fn();
  expect(await findModel(REPO, { skipWeights: true, onWarning })).toContain(cached);
  expect(onWarning.mock.calls).toEqual([[expect.stringContaining("model, which is missing")]]);
});
