import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { configOf, k3Config } from "@k3-engine/moe-runtime/internal";
import { expect, test, vi } from "vitest";
import { externalData, scratchFolder } from "../../../../tools/test-data.ts";
import { writeSyntheticCheckpoint } from "./checkpoint.ts";

vi.mock("node:fs/promises", async (original) => {
  const real = await original();
  return { ...real, stat: vi.fn(real.stat) };
});

async function shardOf(seed, sparse) {
  const folder = scratchFolder();
  await writeSyntheticCheckpoint(folder, { preset: "tiny", layers: 2 }, { seed, sparse });
  return readFileSync(join(folder, "model-00002-of-000003.safetensors"));
}

test("the seed decides the bytes", async () => {
  const [first, again, other] = [await shardOf(1), await shardOf(1), await shardOf(2)];
  expect(first.equals(again)).toBe(true);
  expect(first.equals(other)).toBe(false);
});

test.skipIf(!externalData("k3/release"))("the release preset has the release's sizes", () => {
  const { text_config } = JSON.parse(readFileSync(externalData("k3/release/config.json"), "utf8"));
  expect(k3Config.parse(text_config)).toMatchObject(k3Config.parse(configOf({ preset: "release" })));
});

test("a folder with files in it is left alone", async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, "config.json"), "mine");
  await expect(writeSyntheticCheckpoint(folder, { preset: "tiny" })).rejects.toThrow(/not empty/);
  expect(readdirSync(folder)).toEqual(["config.json"]);
  expect(readFileSync(join(folder, "config.json"), "utf8")).toBe("mine");
});

test("a shape that the drive cannot hold is refused before anything is written", async () => {
  const folder = scratchFolder();
  const shape = { preset: "release", layers: 2, expertWidth: 2 ** 20, expertInput: 2 ** 20 };
  await expect(writeSyntheticCheckpoint(folder, shape)).rejects.toThrow(/needs .* GB, and .* has .* GB free/);
  expect(readdirSync(folder)).toEqual([]);
});

test("a sparse shard has the same header, and zeros for its weights", async () => {
  const [expected, sparse] = [await shardOf(1), await shardOf(1, true)];
  expect(sparse.equals(expected.fill(0, 8 + expected.readUInt32LE(0)))).toBe(true);
});

test("sparse weights take no space, so the drive need not hold them", async () => {
  const folder = scratchFolder();
  await writeSyntheticCheckpoint(
    folder,
    { preset: "tiny", layers: 2, expertWidth: 2 ** 20, expertInput: 2 ** 16 },
    { sparse: true },
  );
  const { size, blocks } = statSync(join(folder, "model-00002-of-000003.safetensors"));
  expect(size).toBeGreaterThan(8e11);
  expect(blocks * 512).toBeLessThan(1e6);
});

test("a file system without holes is refused, and nothing is left", async () => {
  const folder = scratchFolder();
  stat.mockImplementationOnce(async (path) => ({ blocks: statSync(path).size / 512 }));
  await expect(writeSyntheticCheckpoint(folder, { preset: "tiny" }, { sparse: true })).rejects.toThrow(
    /no sparse files/,
  );
  expect(readdirSync(folder)).toEqual([]);
});
