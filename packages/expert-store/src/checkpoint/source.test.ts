import * as fs from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { copyOfTiny, fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { moveFiles, tinyInstall, tinyTensors } from "../../../../tools/test-layouts.ts";
import { CheckpointError } from "../checkpoint-error.ts";
import { metadataFolder } from "./deltafin.ts";
import { openSource } from "./source.ts";

// A drive that hangs: nothing under a folder of this name ever answers.
vi.mock("node:fs/promises", async (load) => {
  const real = await load();
  const hanging =
    (call) =>
    (path, ...rest) =>
      path.includes("/hung") ? new Promise(() => globalThis.onHang()) : call(path, ...rest);
  return { ...real, stat: hanging(real.stat), readdir: hanging(real.readdir) };
});

function hungFolder() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  globalThis.onHang = vi.fn(() => setImmediate(() => vi.advanceTimersByTime(4000)));
  return join(scratchFolder(), "hung");
}

const truth = tinyTensors();
const config = JSON.parse(fs.readFileSync(fixture("tiny/config.json"))).text_config;
const [EMBEDDING, A_LOG, DT_BIAS] = [
  "embed_tokens.weight",
  "layers.0.self_attn.A_log",
  "layers.0.self_attn.dt_bias",
].map((name) => `language_model.model.${name}`);
const dtypes = ["BF16", "F32"];
const heads = config.linear_attn_config.num_heads;
const layout = {
  tensors: [
    { name: EMBEDDING, dtypes, shape: [config.vocab_size, config.hidden_size] },
    { name: A_LOG, dtypes, shape: ([length]) => length >= heads },
    { name: DT_BIAS, dtypes, shape: [heads * config.linear_attn_config.head_dim] },
  ],
  experts: {
    layers: [7, 1, 3],
    count: 28,
    // Not in the order of the file.
    parts: (layer, expert) =>
      ["w3", "w1", "w2"].flatMap((matrix) => {
        const sides = [config.moe_intermediate_size, config.routed_expert_hidden_size];
        const [rows, columns] = matrix === "w2" ? sides.reverse() : sides;
        const name = `language_model.model.layers.${layer}.block_sparse_moe.experts.${expert}.${matrix}.weight`;
        return [
          { name: `${name}_scale`, dtypes: ["U8"], shape: [rows, columns / 32] },
          { name: `${name}_packed`, dtypes: ["U8"], shape: [rows, columns / 2] },
        ];
      }),
  },
};

function expectTrueBytes({ tensors, experts }) {
  const holds = (name, path, offset, byteLength) =>
    expect(truth.get(name).equals(fs.readFileSync(path).subarray(offset, offset + byteLength)), name).toBe(true);
  expect([...tensors.values()].map(({ dtype }) => dtype)).toEqual(["BF16", "F32", "F32"]);
  for (const { name, path, offset, byteLength } of tensors.values()) holds(name, path, offset, byteLength);
  expect(experts.largestBytes).toBe(9792);
  for (const layer of layout.experts.layers) {
    for (const expert of [0, 10, 27]) {
      const [{ path, offset, parts }] = experts.runs(layer, expert);
      const needs = layout.experts.parts(layer, expert);
      expect(parts).toHaveLength(6);
      for (const { index, start, byteLength } of parts) holds(needs[index].name, path, offset + start, byteLength);
    }
  }
}

async function expectRefusal(opening, ...texts) {
  const error = await opening.catch((error) => error);
  expect(error).toBeInstanceOf(CheckpointError);
  for (const text of texts) expect(error.message).toContain(text);
}

describe("a checkpoint spread over folders", () => {
  test("opens from flat folders and named subfolders, past those that are absent, idle or files", async () => {
    const folder = copyOfTiny();
    const [flat, nested] = [moveFiles(folder, /0000[12]-of/), scratchFolder()];
    moveFiles(folder, /00008-of/, join(nested, basename(folder)));
    const useless = [join(flat, "none"), scratchFolder(), join(folder, "config.json")];
    const source = await openSource(folder, layout, [...useless, nested, flat, flat]);
    expectTrueBytes(source);
    expect(source.folders).toEqual([nested, flat]);
    expect(source.otherCopies(1, 0)).toEqual([]);
    await expectRefusal(openSource(folder, layout, [flat]), "00008-of", "`drives`", `Also looked in ${flat}`);
  });

  test("a damaged shard in a further folder is an error only if no other has it whole", async () => {
    const folder = copyOfTiny();
    const cut = moveFiles(folder, /00002-of/);
    fs.truncateSync(join(cut, fs.readdirSync(cut)[0]), 100_000);
    await expectRefusal(openSource(folder, layout, [cut]), cut, "cut short");
    expect((await openSource(folder, layout, [cut, fixture("tiny")])).folders).toEqual([fixture("tiny")]);
  });

  test("a folder that hangs is waited for once, and only if a shard is missing", async () => {
    const [folder, hung, warn] = [copyOfTiny(), hungFolder(), vi.fn()];
    await openSource(folder, layout, [hung], warn);
    const other = moveFiles(folder, /0000[124]-of/);
    expectTrueBytes(await openSource(folder, layout, [hung, other], warn));
    expect(globalThis.onHang).toHaveBeenCalledTimes(1);
    expect(warn.mock.calls).toEqual([[`${hung} did not answer within 4 s. Going on without it.`]]);
    await expectRefusal(openSource(folder, layout, [hung]), "3 of the", `${hung} did not answer`);
  });
});

describe("a deltafin install", () => {
  test("opens in place", async () => {
    const root = tinyInstall();
    expectTrueBytes(await openSource(root, layout, []));
    expect(await metadataFolder(root)).toBe(join(root, "k3-meta"));
    for (const other of [fixture("tiny"), join(root, "none")]) expect(await metadataFolder(other)).toBe(other);
  });

  test("further folders supply missing experts and other copies, each once", async () => {
    const root = tinyInstall();
    const own = join(root, "k3-experts");
    const [only, mirror, hung] = [moveFiles(own, /^L3-/), scratchFolder(), hungFolder()];
    fs.cpSync(own, join(mirror, "k3-experts"), { recursive: true });
    const source = await openSource(root, layout, [own, hung, only, join(only, "none"), mirror, `${mirror}/`]);
    expectTrueBytes(source);
    expect(source.folders).toEqual([only, mirror]);
    expect(source.experts.runs(1, 10)[0].path).toBe(join(own, "L1-E10.bin"));
    expect(source.otherCopies(1, 10)).toEqual([{ path: join(mirror, "k3-experts/L1-E10.bin"), offset: 0 }]);
    expect(source.otherCopies(3, 10)).toEqual([]);
    expect(() => source.otherCopies(2, 0)).toThrow(RangeError);
  });

  test("an expert file of another size is never used", async () => {
    const root = tinyInstall();
    const [own, spare, warn] = [join(root, "k3-experts"), scratchFolder(), vi.fn()];
    fs.cpSync(own, spare, { recursive: true });
    fs.truncateSync(join(own, "L1-E0.bin"), 9360);
    fs.appendFileSync(join(own, "L3-E10.bin"), "x");
    const finding = `Expected 9792 bytes in ${join(own, "L1-E0.bin")}, found 9360. 2 experts in all`;
    await expectRefusal(openSource(root, layout, []), finding, "recoded");
    const source = await openSource(root, layout, [spare], warn);
    expectTrueBytes(source);
    expect(source.otherCopies(3, 10)).toEqual([]);
    expect(warn.mock.calls).toEqual([[expect.stringContaining(finding)]]);
  });

  const trunk = (name) => `k3-resident/tensors/${name}`;
  test.each([
    ["k3-experts/L7-E3.bin", (path) => fs.renameSync(path, `${path}.part`), ["1 of its 84", "L7-E3.bin", "`drives`"]],
    ["k3-experts", (path) => fs.rmSync(path, { recursive: true }), ["incomplete: 84 of its 84 experts"]],
    [trunk(DT_BIAS), fs.rmSync, ["incomplete: 1 of the 3 trunk tensors", DT_BIAS]],
    [trunk(EMBEDDING), (path) => fs.truncateSync(path, 100), [EMBEDDING, "(F32) or", "(BF16)", "found 100"]],
    // Just long enough, were it BF16.
    [trunk(A_LOG), (path) => fs.truncateSync(path, 2 * heads), [A_LOG, "F32 values", `found ${2 * heads} bytes`]],
  ])("damage to %s is named", async (file, damage, texts) => {
    const root = tinyInstall();
    damage(join(root, file));
    await expectRefusal(openSource(root, layout, []), ...texts);
  });
});
