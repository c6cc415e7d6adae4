// Damaged checkpoints open with tensors that lie inside their files, or are refused with a CheckpointError.
import { mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { damagedBytes, damagedJson, fuzzing } from "../../../../tools/fuzz.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { CheckpointError } from "../checkpoint-error.ts";
import { safetensors } from "../placement/placement.test-support.ts";
import { readConfig } from "./files.ts";
import { readShardHeader } from "./shard-header.ts";
import { openSource } from "./source.ts";

const header = {
  __metadata__: { format: "pt" },
  head: { dtype: "BF16", shape: [2, 3], data_offsets: [0, 12] },
  e0: { dtype: "U8", shape: [4], data_offsets: [12, 16] },
  e1: { dtype: "U8", shape: [4], data_offsets: [16, 20] },
};
const shard = safetensors(JSON.stringify(header), 20);
const layout = {
  tensors: [{ name: "head", dtypes: ["BF16", "F32"], shape: [2, 3] }],
  experts: { layers: [1], count: 2, parts: (_, expert) => [{ name: `e${expert}`, dtypes: ["U8"], shape: [4] }] },
};
const NESTED = "[".repeat(100_000) + "]".repeat(100_000);

const damagedText = (sample) =>
  fc.oneof(
    damagedBytes(Buffer.from(JSON.stringify(sample))),
    damagedJson(sample).map((json) => JSON.stringify(json)),
  );

function refused(error) {
  if (!(error instanceof CheckpointError)) throw error;
}

function expectInside({ path, offset, byteLength }) {
  expect([offset, byteLength].every((size) => Number.isInteger(size) && size >= 0)).toBe(true);
  expect(offset + byteLength).toBeLessThanOrEqual(statSync(path).size);
}

async function expectSoundOrRefused(folder) {
  const source = await openSource(folder, layout, []).catch(refused);
  if (!source) return;
  const runs = [0, 1].flatMap((expert) => source.experts.runs(1, expert));
  expect(runs.map(({ byteLength }) => byteLength)).toEqual([4, 4]);
  for (const span of [source.tensors.get("head"), ...runs]) expectInside(span);
}

test("a shard's header", async () => {
  const path = join(scratchFolder(), "model.safetensors");
  const shards = fc.oneof(
    damagedBytes(shard),
    damagedJson(header).map((json) => safetensors(JSON.stringify(json), 20)),
  );
  const property = fc.asyncProperty(shards, async (bytes) => {
    writeFileSync(path, bytes);
    for (const tensor of (await readShardHeader(path).catch(refused)) ?? []) expectInside(tensor);
    await expectSoundOrRefused(dirname(path));
  });
  await fc.assert(property, { ...fuzzing(300), examples: [[shard], [safetensors(NESTED, 0)]] });
});

test("the index", async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, "a"), shard);
  const index = { metadata: { total_size: 20 }, weight_map: { head: "a", e0: "a", e1: "a", unused: "b" } };
  const property = fc.asyncProperty(damagedText(index), async (text) => {
    writeFileSync(join(folder, "model.safetensors.index.json"), text);
    await expectSoundOrRefused(folder);
  });
  await fc.assert(property, { ...fuzzing(200), examples: [[`{"weight_map":${NESTED}}`]] });
});

test("a config", async () => {
  const folder = scratchFolder();
  const property = fc.asyncProperty(damagedBytes(readFileSync(fixture("tiny/config.json"))), async (bytes) => {
    writeFileSync(join(folder, "config.json"), bytes);
    const config = await readConfig(folder).catch(refused);
    if (config !== undefined) expect(config).toEqual(JSON.parse(bytes.toString()));
  });
  await fc.assert(property, fuzzing(100));
  writeFileSync(join(folder, "config.json"), `${" ".repeat(2 ** 24)}1`);
  await expect(readConfig(folder)).rejects.toThrow("at most 16777216 bytes");
});

test("a deltafin install, whose only headers are the sizes of its files", async () => {
  const folder = scratchFolder();
  mkdirSync(join(folder, "k3-meta"));
  const files = { "k3-resident/tensors/head": 12, "k3-experts/L1-E0.bin": 4, "k3-experts/L1-E1.bin": 4 };
  const stateOf = (size) =>
    fc.oneof({ arbitrary: fc.constant(size), weight: 3 }, fc.nat(25), fc.constantFrom("absent", "folder"));
  const property = fc.asyncProperty(fc.tuple(...Object.values(files).map(stateOf)), async (states) => {
    for (const [rank, name] of Object.keys(files).entries()) {
      const [path, state] = [join(folder, name), states[rank]];
      rmSync(path, { recursive: true, force: true });
      mkdirSync(state === "folder" ? path : dirname(path), { recursive: true });
      if (typeof state === "number") writeFileSync(path, Buffer.alloc(state));
    }
    await expectSoundOrRefused(folder);
  });
  await fc.assert(property, fuzzing(60));
});
