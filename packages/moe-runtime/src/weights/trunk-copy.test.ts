import { cpSync, readdirSync, readFileSync, renameSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { damagedBytes, damagedJson, fuzzing } from "../../../../tools/fuzz.ts";
import { editTensors } from "../../../../tools/safetensors.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { bits, feed, testEngine } from "../engine/engine.test-support.ts";

const sample = fixture("formats/trunk");
const manifestName = readdirSync(sample).find((name) => name.endsWith("output.int8.json"));
const manifest = readFileSync(join(sample, manifestName));

/** The sample was made from this checkpoint, with this time on its shard. */
function setUp() {
  const [model, trunkCopy] = [scratchFolder(), scratchFolder()];
  cpSync(fixture("architectures/granite-moe"), model, { recursive: true });
  utimesSync(join(model, "model.safetensors"), 1e9, 1e9);
  cpSync(sample, trunkCopy, { recursive: true });
  async function run(options = { trunkCopy }, passes = 1) {
    const warnings = [];
    const onWarning = (text) => text.includes("int8") && warnings.push(text);
    const engine = await testEngine(model, false, undefined, { ...options, onWarning });
    for (let pass = 1; pass < passes; pass++) await feed(engine, [[5, 6]]);
    return { rows: bits(await feed(engine, [[5, 6]])), warnings };
  }
  // A part that is made again is a new file.
  const inodes = () => readdirSync(trunkCopy).map((name) => statSync(join(trunkCopy, name)).ino);
  /** Under this version's name for the weights, which a first run gives it. */
  async function findManifest() {
    await run();
    return join(
      trunkCopy,
      readdirSync(trunkCopy).find((name) => name.endsWith("output.int8.json")),
    );
  }
  return { run, inodes, model, trunkCopy, findManifest };
}

test("the sample of version 1 is used whole, and gives the logits of a trunk that is quantised now", async () => {
  const { run, inodes } = setUp();
  const before = inodes();
  expect(await run()).toEqual(await run({}));
  expect(inodes()).toEqual(before);
});

test("parts that were saved under another identity are taken over", async () => {
  const { run, inodes, trunkCopy } = setUp();
  for (const name of readdirSync(trunkCopy)) renameSync(join(trunkCopy, name), join(trunkCopy, `0${name}`));
  const before = inodes();
  expect(await run()).toEqual(await run({}));
  expect(inodes()).toEqual(before);
  expect(readdirSync(trunkCopy).filter((name) => name.startsWith(`0${manifestName.slice(0, 16)}`))).toEqual([]);
});

test("a fine-tune with its base's headers, size and time does not take over the base's parts", async () => {
  const { run, model, trunkCopy } = setUp();
  for (const name of readdirSync(trunkCopy)) renameSync(join(trunkCopy, name), join(trunkCopy, `0${name}`));
  const base = await run({});
  const shard = join(model, "model.safetensors");
  editTensors(shard, (tensors) => {
    const { bytes } = tensors.get("model.layers.1.self_attn.o_proj.weight");
    for (let i = 1; i < bytes.length; i += 2) bytes[i] ^= 0x80;
  });
  utimesSync(shard, 1e9, 1e9);
  const tuned = await run({});
  expect(tuned).not.toEqual(base);
  expect(await run()).toEqual(tuned);
});

test("a streamed layer that is damaged is made again once, and then read from its new file", async () => {
  const { run, trunkCopy, findManifest } = setUp();
  const path = (await findManifest()).replace("output.int8.json", "layer-1.int8");
  writeFileSync(path, readFileSync(path).fill(7, 300, 304).fill(7, 5000, 5004));
  const warnings = [expect.stringMatching(/layer-1 is unusable/)];
  expect(await run({ trunkCopy, plan: { streamedLayers: [0, 1] } }, 3)).toEqual({ ...(await run({})), warnings });
});

test("a later version is refused, and left alone", async () => {
  const { run, findManifest } = setUp();
  const manifestPath = await findManifest();
  writeFileSync(manifestPath, '{"version":2}');
  const warnings = [expect.stringMatching(/expected version 1, found 2.*Update k3/)];
  expect(await run()).toEqual({ ...(await run({})), warnings });
  expect(readFileSync(manifestPath, "utf8")).toBe('{"version":2}');
});

test("a damaged manifest changes no logit", async () => {
  const { run, findManifest } = setUp();
  const manifestPath = await findManifest();
  const { rows } = await run({});
  const texts = damagedJson(JSON.parse(manifest)).map((json) => JSON.stringify(json));
  const property = fc.asyncProperty(fc.oneof(texts, damagedBytes(manifest)), async (bytes) => {
    writeFileSync(manifestPath, bytes);
    expect((await run()).rows).toEqual(rows);
  });
  await fc.assert(property, fuzzing(15));
});
