// The tiny checkpoints cannot show size bugs. These are the releases' own configs and tensors, over sparse files.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { shardsOf, writeSparseRelease } from "../../../../tools/sparse-release.ts";
import { externalData, scratchFolder } from "../../../../tools/test-data.ts";
import { openCheckpoint } from "../engine/load-engine.ts";
import { inspectModel, readArchitecture } from "../model-info.ts";
import { previewModel } from "../preview.ts";
import { deepseekConfig } from "./deepseek-config.ts";
import { multipliersOf, primesOf } from "./engram.ts";

const releases = externalData("models");

test.skipIf(!releases).each([
  ["kimi-k3.1-pro", 25.83, "int8", "mxfp4"],
  ["gpt-oss", 1.9, "int8", "mxfp4"],
  ["deepseek-v4.1-flash", 4.51, "fp8x32", "mxfp4"],
  ["glm-5.3-flash", 8.46, "int8", "fp8x128"],
  ["glm-5.3", 22.65, "fp8x128", "fp8x128"],
])("%s's first layers open, and its config alone tells all its tensors", async (name, tokenGB, trunk, experts) => {
  const folder = scratchFolder();
  writeSparseRelease(join(releases, name), folder, 4);
  const architecture = await readArchitecture(folder);
  await using store = (await openCheckpoint(folder, architecture, { trunkCopy: false })).store;

  using info = await inspectModel(join(releases, name));
  const preview = await previewModel(info);
  const { layers, perToken, bytesEach } = preview.experts;
  expect(preview.formats).toEqual({ trunk, experts });
  expect(bytesEach).toBe(store.expertBytes);
  expect((layers * perToken * bytesEach) / 1e9).toBeCloseTo(tokenGB, 2);
  const listed = new Map([...shardsOf(join(releases, name), 0).values()].flat().map((tensor) => [tensor.name, tensor]));
  const misfits = info.layout.tensors.filter(({ name, dtypes, shape }) => {
    const found = listed.get(name);
    return !dtypes.includes(found?.dtype) || (Array.isArray(shape) && `${shape}` !== `${found.shape}`);
  });
  expect(misfits).toEqual([]);
});

test.skipIf(!releases)("gpt-oss-120b holds its whole trunk and a cache in what a 16 GB machine can spare", async () => {
  using info = await inspectModel(join(releases, "gpt-oss"));
  const preview = await previewModel(info);
  // The plan never takes more than this machine has, so the test asks for little.
  const plan = await preview.plan({ memory: 6e9, expectedTokens: { prompt: 2048, total: 4096 } });
  expect(plan.streamedLayers).toEqual([]);
  expect(plan.cachedExperts).toBeGreaterThan(0);
});

test.skipIf(!releases)("DeepSeek's primes and multipliers are the release's", () => {
  const read = (file) => JSON.parse(readFileSync(join(releases, "deepseek-v4.1-flash", file), "utf8"));
  const config = deepseekConfig.parse(read("config.json"));
  const derived = primesOf(config).map((primes, i) => ({ primes, multipliers: multipliersOf(config)[i].map(String) }));
  expect(derived).toEqual(Object.values(read("engram.json")));
});
