import { cpSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { damagedBytes, damagedJson, fuzzing } from "../../../../tools/fuzz.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { bits, feed, testEngine } from "../pass/engine.test-support.ts";

const sample = fixture("formats/trunk");
const manifestName = readdirSync(sample).find((name) => name.endsWith("output.int8.json"));
const manifest = readFileSync(join(sample, manifestName));

/** The sample was made from this checkpoint, with this time on its shard. */
function setUp() {
  const [model, trunkCopy] = [scratchFolder(), scratchFolder()];
  cpSync(fixture("architectures/granite-moe"), model, { recursive: true });
  utimesSync(join(model, "model.safetensors"), 1e9, 1e9);
  cpSync(sample, trunkCopy, { recursive: true });
  async function run(options = { trunkCopy }) {
    const warnings = [];
    const onWarning = (text) => text.includes("int8") && warnings.push(text);
    const engine = await testEngine(model, false, undefined, { ...options, onWarning });
    return { rows: bits(await feed(engine, [[5, 6]])), warnings };
  }
  // A part that is made again is a new file.
  const inodes = () => readdirSync(trunkCopy).map((name) => statSync(join(trunkCopy, name)).ino);
  return { run, inodes, manifestPath: join(trunkCopy, manifestName) };
}

test("the sample of version 1 is used whole, and gives the logits of a trunk that is quantised now", async () => {
  const { run, inodes } = setUp();
  const before = inodes();
  expect(await run()).toEqual(await run({}));
  expect(inodes()).toEqual(before);
});

test("a later version is refused, and left alone", async () => {
  const { run, manifestPath } = setUp();
  writeFileSync(manifestPath, '{"version":2}');
  const warnings = [expect.stringMatching(/expected version 1, found 2.*Update k3/)];
  expect(await run()).toEqual({ ...(await run({})), warnings });
  expect(readFileSync(manifestPath, "utf8")).toBe('{"version":2}');
});

test("a damaged manifest changes no logit", async () => {
  const { run, manifestPath } = setUp();
  const { rows } = await run({});
  const texts = damagedJson(JSON.parse(manifest)).map((json) => JSON.stringify(json));
  const property = fc.asyncProperty(fc.oneof(texts, damagedBytes(manifest)), async (bytes) => {
    writeFileSync(manifestPath, bytes);
    expect((await run()).rows).toEqual(rows);
  });
  await fc.assert(property, fuzzing(15));
});
