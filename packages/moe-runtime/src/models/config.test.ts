import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { damagedBytes, damagedJson, fuzzing } from "../../../../tools/fuzz.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { readAdvice } from "../advice.ts";
import { ModelError, RequestError } from "../errors.ts";
import { footprintOf } from "../memory/footprint.ts";
import { readArchitecture } from "../model-info.ts";
import { partsOf } from "../weights/part.ts";
import { architectureOf } from "./index.ts";
import { configOf } from "./kimi-sizes.ts";

const others = ["llama-3", "qwen3", "qwen3-moe", "olmoe", "granite-moe", "kimi-linear", "kimi-linear-saved"];
const folders = ["tiny", ...others.map((name) => `architectures/${name}`)];
const bytesOf = (folder) => readFileSync(fixture(`${folder}/config.json`));
const parse = (config) => architectureOf(config, "config.json", async () => []);

function changed(folder, changes) {
  const config = JSON.parse(bytesOf(folder));
  Object.assign(config.text_config ?? config, changes);
  return config;
}

/** Undefined for one of our own errors with a remedy. */
async function unlessRefused(parsing) {
  try {
    return await parsing;
  } catch (error) {
    expect(error.name, error.stack).toMatch(/^(Model|Checkpoint)Error$/);
    expect(error.message).toMatch(/\b(Use|Download) /);
    return undefined;
  }
}

test.each(folders)("a damaged config of %s is refused, or gives a model that can be planned", async (folder) => {
  const outcomes = new Set();
  const property = fc.asyncProperty(damagedJson(JSON.parse(bytesOf(folder))), async (config) => {
    const architecture = await unlessRefused(parse(config));
    outcomes.add(architecture !== undefined);
    if (!architecture) return;
    const footprint = await footprintOf(
      architecture,
      partsOf(architecture, false, () => "BF16"),
    );
    expect(
      Object.values(footprint)
        .flat()
        .filter((size) => !(size >= 0 && size < Infinity)),
    ).toEqual([]);
  });
  await fc.assert(property, fuzzing(100));
  expect(outcomes.size).toBe(2);
});

test("damaged bytes of a config are refused or read", async () => {
  const folder = scratchFolder();
  const property = fc.asyncProperty(damagedBytes(bytesOf("tiny")), async (bytes) => {
    writeFileSync(join(folder, "config.json"), bytes);
    await unlessRefused(readArchitecture(folder));
  });
  await fc.assert(property, fuzzing(60));
});

test.each(folders)("no size of %s may be absurd", async (folder) => {
  const keys = ["num_hidden_layers", "num_experts", "vocab_size", "hidden_size", "num_attention_heads"];
  for (const key of keys) {
    const parsing = parse(changed(folder, { [key]: 2 ** 31 }));
    await expect(parsing).rejects.toThrow(
      new RegExp(`${key}: expected a whole number from . to \\d+, found 2147483648`),
    );
  }
});

const deep = JSON.parse(`${"[".repeat(20_000)}${"]".repeat(20_000)}`);

test.each([
  ["too many experts in all", "tiny", { num_hidden_layers: 100, num_experts: 16_000 }, "1048576 experts in all"],
  ["a huge head", "architectures/qwen3", { head_dim: 2 ** 31 }, "head_dim: expected"],
  ["a value nested deeply", "architectures/qwen3", { hidden_act: deep }, "hidden_act: expected"],
  [
    "a size that cannot be a number",
    "architectures/llama-3",
    { hidden_size: { valueOf: 0, toString: 0 } },
    "hidden_size",
  ],
  ["a scaling that is no object", "architectures/llama-3", { rope_scaling: "yarn" }, 'found "yarn"'],
])("%s is refused", async (_, folder, changes, message) => {
  const error = await parse(changed(folder, changes)).catch((error) => error);
  expect(error).toBeInstanceOf(ModelError);
  expect(error.message).toContain(message);
});

test("a synthetic shape has the same limit of layers", () => {
  expect(() => configOf({ preset: "tiny", layers: 2 ** 31 })).toThrow(RequestError);
});

test("a damaged generation_config.json is refused, or gives advice that can be followed", async () => {
  const folder = scratchFolder();
  const read = (bytes) => {
    writeFileSync(join(folder, "generation_config.json"), bytes);
    return readAdvice(folder, { temperature: 0, topP: 1 });
  };
  const sample = { eos_token_id: [2, 7], do_sample: true, temperature: 0.6, top_p: 0.9 };
  const texts = damagedJson(sample).map((json) => JSON.stringify(json));
  const property = fc.asyncProperty(
    fc.oneof(texts, damagedBytes(Buffer.from(JSON.stringify(sample)))),
    async (bytes) => {
      const { temperature = 0, topP = 0, stopTokens = [] } = (await unlessRefused(read(bytes))) ?? {};
      expect([temperature >= 0, topP >= 0 && topP <= 1, stopTokens.every(Number.isInteger)]).toEqual([
        true,
        true,
        true,
      ]);
    },
  );
  await fc.assert(property, fuzzing(100));
  await expect(read(JSON.stringify({ eos_token_id: Array(257).fill(2) }))).rejects.toThrow(/eos_token_id.*256/);
});
