import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { copyOfTiny, fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { createEmulatedBackend } from "../../../gpu-kernels/src/emulated.test-support.ts";
import { clearStates, loadModel, RequestError, savedStates } from "../index.ts";
import * as trunkCopy from "../weights/trunk-copy.ts";

const tiny = fixture("tiny");
const attention = fixture("architectures/qwen3-moe");
const promptOf = (seed, length = 40) => Array.from({ length }, (_, i) => 3 + ((seed + i * 7) % 70));
const pathsIn = (folder) => fs.readdirSync(folder).map((name) => join(folder, name));

/** One request to a model that is loaded for it, as after a restart. */
async function ask(source, options, prompt = promptOf(0), maxTokens = 1) {
  const warnings = [];
  const onWarning = (message) => warnings.push(message);
  await using model = await loadModel(source, { ...options, onWarning });
  const generation = model.generate(prompt, { maxTokens, seed: 1, ignoreEos: true });
  const bits = [];
  for await (const { logits } of generation.steps()) bits.push(createHash("sha256").update(logits).digest("hex"));
  return { bits, warnings, cached: generation.stats.cachedTokens };
}

/** Leaves only the file that a repeated `ask` starts from: the one with the fewest tokens. */
async function saveOne(source, stateFolder, options = {}) {
  const { bits } = await ask(source, { stateFolder, ...options });
  const [path, ...others] = pathsIn(stateFolder).sort((a, b) => fs.statSync(a).size - fs.statSync(b).size);
  for (const other of others) fs.rmSync(other);
  return { path, bits };
}

function edit(path, change) {
  const bytes = fs.readFileSync(path);
  change(bytes);
  fs.writeFileSync(path, bytes);
}

const flip = (at) => (path) =>
  edit(path, (bytes) => bytes.writeUInt8(bytes.at(at) ^ 1, (at + bytes.length) % bytes.length));

describe.each([
  { name: "recurrent", source: tiny, other: attention },
  { name: "attention-only", source: attention, other: tiny },
])("a $name model", ({ source, other }) => {
  let saved: { name: string; bytes: Buffer; bits: string[] };
  beforeAll(async () => {
    const { path, bits } = await saveOne(source, fs.mkdtempSync(join(tmpdir(), "saved-")));
    saved = { name: basename(path), bytes: fs.readFileSync(path), bits };
  });

  test.each([false, true])("computes one token of a repeated request after a restart (exact: %s)", async (exact) => {
    const options = { stateFolder: scratchFolder(), exact };
    const fresh = await ask(source, { exact, reuseState: false }, promptOf(0), 5);
    expect(await ask(source, options, promptOf(0), 5)).toEqual({ ...fresh, cached: 0, warnings: [] });
    const paths = pathsIn(options.stateFolder);
    expect(await ask(source, options, promptOf(0), 5)).toEqual({ ...fresh, cached: 39 });
    expect(pathsIn(options.stateFolder)).toEqual(paths);
  });

  test.each([
    ["empty", (path) => fs.truncateSync(path, 0), "cut short"],
    ["cut in its header", (path) => fs.truncateSync(path, 60), "cut short"],
    ["cut in its body", (path) => fs.truncateSync(path, fs.statSync(path).size - 1), "bytes, found"],
    ["too long", (path) => fs.appendFileSync(path, "x"), "bytes, found"],
    ["garbage", (path) => edit(path, (bytes) => bytes.fill("garbage")), "not a state file"],
    ["wrong in a token", flip(60), "header fails its checksum"],
    ["wrong in a value", flip(-100), "piece at byte"],
    ["wrong in a checksum", flip(-1), "piece at byte"],
    ["said to have a huge header", (path) => edit(path, (bytes) => bytes.writeUInt32LE(2 ** 31, 12)), "impossible"],
    ["of an earlier version", (path) => edit(path, (bytes) => bytes.writeUInt32LE(0, 8)), "version 2, found 0"],
    ["another model's", async (path) => fs.renameSync((await saveOne(other, scratchFolder())).path, path), "another"],
  ])("ignores a file that is %s, with one warning, and replaces it", async (_, damage, reason) => {
    const stateFolder = scratchFolder();
    const [path, { bits }] = [join(stateFolder, saved.name), saved];
    fs.writeFileSync(path, saved.bytes);
    await damage(path);
    const warnings = [expect.stringMatching(`${basename(path)}: .*${reason}`)];
    expect(await ask(source, { stateFolder })).toEqual({ bits, cached: 0, warnings });
    expect(await ask(source, { stateFolder })).toEqual({ bits, cached: 39, warnings: [] });
  });

  test("keeps the finished sweeps of a cancelled prompt", async () => {
    const options = { stateFolder: scratchFolder(), expectedTokens: { prompt: 32, total: 256 } };
    const prompt = promptOf(0, 250);
    let passRows = 0;
    {
      await using model = await loadModel(source, options);
      passRows = model.plan.passRows;
      const cancel = new AbortController();
      const onPromptProgress = (share) => share * prompt.length > passRows + 1 && cancel.abort();
      const steps = model.generate(prompt, { signal: cancel.signal, onPromptProgress }).steps();
      await expect(steps[Symbol.asyncIterator]().next()).rejects.toThrow("aborted");
    }
    const { bits } = await ask(source, { reuseState: false }, prompt);
    expect(await ask(source, options, prompt)).toEqual({ bits, cached: passRows, warnings: [] });
  });
});

test("an emulated GPU resumes from its own files, and not from the CPU's", { timeout: 120_000 }, async () => {
  const [stateFolder, prompt] = [scratchFolder(), promptOf(0, 3)];
  await using backend = await createEmulatedBackend({ memoryLimitBytes: 2e9 });
  await ask(tiny, { stateFolder }, prompt);
  const first = await ask(tiny, { stateFolder, backend }, prompt);
  expect(first).toMatchObject({ cached: 0, warnings: [] });
  expect(await ask(tiny, { stateFolder, backend }, prompt)).toEqual({ ...first, cached: 2 });
});

describe.each(["kimi-linear", "qwen3-moe"])("a file that the first release saved for %s", (name) => {
  /** A key covers the shards' times and the CPU's instructions, so these are as they were. */
  function setUp() {
    const [source, stateFolder] = [scratchFolder(), scratchFolder()];
    fs.cpSync(fixture(`architectures/${name}`), source, { recursive: true });
    for (const path of pathsIn(source)) fs.utimesSync(path, 1000, 1000);
    fs.cpSync(fixture("formats/states/saved"), stateFolder, { recursive: true });
    const backend = createCpuBackend({ threads: 1, instructions: "portable" });
    onTestFinished(() => backend[Symbol.asyncDispose]());
    return { source, stateFolder, backend };
  }

  test("is resumed from, with the same bits", async () => {
    const { source, stateFolder, backend } = setUp();
    const prompt = [3, 14, 15, 9, 26];
    const fresh = await ask(source, { backend }, prompt, 3);
    expect(await ask(source, { stateFolder, backend }, prompt, 3)).toEqual({ ...fresh, cached: 4 });
  });

  test("is not looked for if that release misread the config", async () => {
    const { source, backend } = setUp();
    const path = join(source, "config.json");
    const misread = { norm_topk_prob: false, residual_multiplier: name === "qwen3-moe" ? 0.5 : undefined };
    fs.writeFileSync(path, JSON.stringify({ ...JSON.parse(fs.readFileSync(path, "utf8")), ...misread }));
    await using model = await loadModel(source, { backend });
    expect(model.formerIdentity).toBeUndefined();
  });
});

test("a later version's file is ignored and kept", async () => {
  const stateFolder = scratchFolder();
  const { path, bits } = await saveOne(tiny, stateFolder);
  edit(path, (bytes) => bytes.writeUInt32LE(3, 8));
  expect(await ask(tiny, { stateFolder })).toEqual({ bits, cached: 0, warnings: [expect.stringContaining("found 3")] });
  expect(fs.existsSync(path)).toBe(true);
});

test("states are tied to the model, precision and arithmetic, and not to the threads", async () => {
  const [stateFolder, source] = [scratchFolder(), copyOfTiny()];
  await using one = createCpuBackend({ threads: 1, instructions: "portable" });
  await using two = createCpuBackend({ threads: 2, instructions: "portable" });
  const cachedWith = async (options = {}, from = source) => {
    const { cached, warnings } = await ask(from, { stateFolder, backend: one, ...options });
    expect(warnings).toEqual([]);
    return cached;
  };
  expect(await cachedWith()).toBe(0);
  expect(await cachedWith({}, attention)).toBe(0);
  expect(await cachedWith({ exact: true })).toBe(0);
  expect(await cachedWith({ backend: two })).toBe(39);
  expect(await cachedWith({ backend: Object.assign(two, { arithmetic: "another" }) })).toBe(0);
  fs.utimesSync(join(source, "model-00003-of-000011.safetensors"), 1, 1);
  expect(await cachedWith()).toBe(0);
  expect(await cachedWith()).toBe(39);
  const config = fs.readFileSync(join(source, "config.json"), "utf8");
  fs.writeFileSync(join(source, "config.json"), config.replace(/("rms_norm_eps": )[^,]+/g, "$10.01"));
  expect(await cachedWith()).toBe(0);
});

test("the least recently used file goes first, whichever model's it is", async () => {
  const stateFolder = scratchFolder();
  const { path } = await saveOne(attention, stateFolder, { exact: true });
  const options = { stateFolder, stateBytes: 3.5 * fs.statSync(path).size };
  const cached = [];
  for (const seed of [1, 2, 3, 1, 4, 1, 3, 2]) {
    cached.push((await ask(attention, options, promptOf(seed))).cached);
    expect((await savedStates(stateFolder)).bytes).toBeLessThanOrEqual(options.stateBytes);
  }
  expect(cached).toEqual([0, 0, 0, 39, 0, 39, 39, 0]);
  expect(fs.existsSync(path)).toBe(false);
});

test("a state beyond the bound is not written, with one warning", async () => {
  const stateFolder = scratchFolder();
  const { warnings } = await ask(tiny, { stateFolder, stateBytes: 1000 });
  expect(warnings).toEqual([expect.stringContaining("the limit of 1000")]);
  expect(pathsIn(stateFolder)).toEqual([]);
  await expect(loadModel(tiny, { stateBytes: Number.NaN })).rejects.toThrow(RequestError);
});

test("a longer state replaces its prefixes, if the model can be rewound", async () => {
  const stateFolder = scratchFolder();
  for (const length of [20, 40, 60]) await ask(attention, { stateFolder }, promptOf(0, length));
  expect(pathsIn(stateFolder)).toHaveLength(1);
  const edited = [...promptOf(0, 30), 1, 2];
  expect(await ask(attention, { stateFolder }, edited)).toEqual({ ...(await ask(attention, {}, edited)), cached: 30 });
});

test("files are private, and their names say nothing of the prompt", async () => {
  const [made, empty, used] = [join(scratchFolder(), "a", "b"), scratchFolder(), scratchFolder()];
  fs.writeFileSync(join(used, "notes.txt"), "");
  for (const folder of [empty, used]) fs.chmodSync(folder, 0o755);
  for (const stateFolder of [made, empty, used]) await ask(attention, { stateFolder });
  const modeOf = (path) => fs.statSync(path).mode & 0o777;
  expect([made, empty, used].map(modeOf)).toEqual([0o700, 0o700, 0o755]);
  const paths = [made, empty, used].flatMap(pathsIn).filter((path) => path.endsWith(".k3state"));
  expect(paths.map(modeOf)).toEqual([0o600, 0o600, 0o600]);
  expect(new Set(paths.map((path) => basename(path))).size).toBe(3);
});

test("nothing is read or written unless a folder is named, however large the model", async () => {
  const cache = scratchFolder();
  vi.stubEnv("XDG_CACHE_HOME", cache);
  onTestFinished(() => void vi.unstubAllEnvs());
  const old = join(cache, "k3", "states");
  await saveOne(tiny, old);
  const paths = pathsIn(old);
  const isLarge = vi.spyOn(trunkCopy, "hasLargeTrunk").mockReturnValue(true);
  onTestFinished(() => isLarge.mockRestore());
  expect(await ask(tiny, {})).toMatchObject({ cached: 0, warnings: [] });
  expect((await ask(tiny, { stateBytes: 1e9 })).warnings).toEqual([expect.stringContaining("needs `stateFolder`")]);
  expect(pathsIn(old)).toEqual(paths);
  expect(await clearStates()).toMatchObject({ folder: old, files: 1 });
});

test("nothing is written when switched off", async () => {
  const stateFolder = scratchFolder();
  for (const options of [
    { stateFolder, reuseState: false },
    { stateFolder, stateBytes: 0 },
  ]) {
    expect((await ask(tiny, options)).warnings).toEqual([]);
  }
  expect(pathsIn(stateFolder)).toEqual([]);
});

test("a folder that cannot be used costs one warning", async () => {
  const stateFolder = join(scratchFolder(), "file");
  fs.writeFileSync(stateFolder, "");
  const warnings = [expect.stringContaining("Cannot keep")];
  expect(await ask(tiny, { stateFolder })).toEqual({ ...(await ask(tiny, {})), warnings });
});

test("what a dead writer left is removed, and a live one's file is left alone", async () => {
  const stateFolder = scratchFolder();
  const { path, bits } = await saveOne(attention, stateFolder);
  const [dead, live] = [999_999_999, process.pid].map((writer) => `${path}.${writer}.part`);
  for (const part of [dead, live]) fs.writeFileSync(part, "half");
  expect(await ask(attention, { stateFolder })).toEqual({ bits, cached: 39, warnings: [] });
  expect([dead, live].map(fs.existsSync)).toEqual([false, true]);
});

test("clearing removes only states, and a running model carries on silently", async () => {
  const stateFolder = scratchFolder();
  const { path } = await saveOne(attention, stateFolder);
  const { size } = fs.statSync(path);
  fs.writeFileSync(join(stateFolder, "mine.k3state"), "");
  const onWarning = vi.fn();
  await using model = await loadModel(attention, { stateFolder, onWarning });
  onWarning.mockClear();
  expect(await clearStates(stateFolder)).toEqual({ folder: stateFolder, files: 1, bytes: size });
  expect(fs.readdirSync(stateFolder)).toEqual(["mine.k3state"]);
  const generation = model.generate(promptOf(0), { maxTokens: 1 });
  for await (const _ of generation.steps());
  expect(generation.stats.cachedTokens).toBe(0);
  expect(onWarning).not.toHaveBeenCalled();
});
