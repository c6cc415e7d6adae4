import { cpSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createReferenceBackend } from "@k3-engine/kernels";
import { expect, test } from "vitest";
import { editTensors } from "../../../../tools/safetensors.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { bits, feed, testEngine } from "../engine/engine.test-support.ts";
import { footprintOf } from "../memory/footprint.ts";
import { planPlainOrPacked, trunkBytesOf, withTrunk } from "../memory/trunk-plan.ts";
import { kimi } from "../models/kimi.ts";
import { configOf } from "../models/kimi-sizes.ts";
import { partsOf } from "./part.ts";

const WIDTH = 512;

/** The small Llama, with MLPs that are wide enough to pack. Half of each `pruned` matrix is zeros, so it will not. */
function wideModel(pruned = []) {
  const folder = scratchFolder();
  cpSync(fixture("architectures/llama-3"), folder, { recursive: true });
  const config = JSON.parse(readFileSync(join(folder, "config.json"), "utf8"));
  writeFileSync(join(folder, "config.json"), JSON.stringify({ ...config, intermediate_size: WIDTH }));
  let seed = 1;
  const weight = (zeros) => {
    seed = (seed * 48271) % 0x7fffffff;
    return seed % zeros === 0 ? 0 : 0x3c00 + ((seed >> 8) & 0x81ff);
  };
  editTensors(join(folder, "model.safetensors"), (tensors) => {
    for (const name of [...tensors.keys()].filter((name) => name.includes(".mlp."))) {
      const shape = name.includes("down") ? [config.hidden_size, WIDTH] : [WIDTH, config.hidden_size];
      const values = new Uint16Array(shape[0] * shape[1]).map(() => weight(pruned.includes(name) ? 2 : 3000));
      tensors.set(name, { dtype: "BF16", shape, bytes: new Uint8Array(values.buffer) });
    }
  });
  utimesSync(join(folder, "model.safetensors"), 1e9, 1e9);
  return folder;
}

async function run(model, options = {}, backend = undefined) {
  const [plans, warnings] = [[], []];
  const listeners = {
    onPlan: (plan) => plans.push(plan),
    onWarning: (text) => /packed/.test(text) && warnings.push(text),
  };
  const engine = await testEngine(model, true, backend, { ...options, ...listeners });
  const rows = bits(await feed(engine, [[5, 6, 7, 8, 9, 10], [11]]));
  return { rows, loads: plans.length, warnings, layerBytes: engine.footprint.layerBytes };
}

const packed = { isPacked: true };
const inodes = (folder) => readdirSync(folder).map((name) => statSync(join(folder, name)).ino);

test.each([
  ["cpu", () => undefined],
  ["reference", createReferenceBackend],
])("a packed trunk is smaller and gives the same bits on the %s backend, streamed or not", async (_, backend) => {
  const model = wideModel();
  const plain = await run(model, {}, backend());
  for (const streamedLayers of [[], [0, 1]]) {
    const { rows, loads, layerBytes } = await run(model, { plan: { ...packed, streamedLayers } }, backend());
    expect([rows, loads]).toEqual([plain.rows, 1]);
    expect(plain.layerBytes[0] - layerBytes[0]).toBe((64 * WIDTH * (16 - 12.25)) / 8);
  }
});

test.each([[[]], [[0, 1]]])(
  "what will not pack stays plain, and a copy remembers it, streaming %j",
  async (streamedLayers) => {
    const model = wideModel(["model.layers.1.mlp.down_proj.weight"]);
    const plain = await run(model);
    const options = { plan: { ...packed, streamedLayers }, trunkCopy: scratchFolder() };
    const first = await run(model, options);
    expect(first).toMatchObject({ rows: plain.rows, loads: 2, warnings: [] });
    expect(first.layerBytes.map((bytes, i) => bytes < plain.layerBytes[i])).toEqual([true, false]);
    expect(await run(model, { plan: options.plan })).toEqual(first);
    const before = inodes(options.trunkCopy);
    expect(await run(model, options)).toEqual({ ...first, loads: 1 });
    expect(inodes(options.trunkCopy)).toEqual(before);
  },
);

test("the stored sample is used as it is, and made again once it is damaged", async () => {
  const [model, trunkCopy] = [wideModel(), scratchFolder()];
  const plain = await run(model, { trunkCopy });
  expect(readdirSync(trunkCopy)).toEqual([]);
  cpSync(fixture("formats/trunk-packed"), trunkCopy, { recursive: true });
  const [path, before] = [join(trunkCopy, readdirSync(trunkCopy)[0]), inodes(trunkCopy)];
  expect(await run(model, { plan: packed, trunkCopy })).toMatchObject({ rows: plain.rows, warnings: [] });
  expect(inodes(trunkCopy).slice(0, 2)).toEqual(before);

  writeFileSync(path, readFileSync(path).fill(7, 5000, 5004));
  const warnings = [expect.stringMatching(/packed layer-0 is unusable/)];
  expect(await run(model, { plan: packed, trunkCopy })).toMatchObject({ rows: plain.rows, warnings });
});

test("K3's exact trunk is packed wherever the plain one would not leave room", async () => {
  const k3 = kimi({ ...configOf({ preset: "release" }), isK3: true });
  const plain = await footprintOf(
    k3,
    partsOf(k3, true, () => "BF16"),
  );
  const smaller = withTrunk(
    plain,
    partsOf(k3, true, () => "BF16", new Set()),
  );
  const request = { budgetSource: "", processBytes: 2e8, promptTokens: 512, totalTokens: 1024 };
  const plan = (budgetBytes, more = {}) => planPlainOrPacked(plain, smaller, { ...request, budgetBytes, ...more });
  expect(trunkBytesOf(smaller) / trunkBytesOf(plain)).toBeLessThan(0.77);
  expect(plan(92e9)).toMatchObject({ isPacked: true, streamedLayers: [] });
  expect(plan(24e9).bytes.trunk + plan(24e9).streamedBytes).toBeLessThan(89e9);
  expect(plan(128e9, { gpuBytes: 92e9, cacheBytes: 0 })).toMatchObject({ isPacked: true, card: { hostLayers: [] } });
  expect(plan(200e9).isPacked).toBe(true);
  expect(plan(200e9, { cacheBytes: 0 }).isPacked).toBeUndefined();
  expect(plan(2e12).isPacked).toBeUndefined();
});
