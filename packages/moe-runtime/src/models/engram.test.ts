import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { editTensors } from "../../../../tools/safetensors.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { loadModel } from "../model.ts";
import { classesOf } from "./engram.ts";

test.each([
  ["case, accents, widths and outer spaces", ["Ete", " été", "ＥＴＥ\n", "e\u0301te\u3000"], [0, 0, 0, 0]],
  ["runs of spaces", ["a b", "a \t\r\n b", " ", "\n\n", "ab"], [0, 0, 1, 1, 2]],
  ["a final sigma", ["ΑΣ", "ασ", "ας"], [0, 0, 1]],
  ["texts of which nothing is left", ["\u0301", "\u0300", "\u2028", "\ufeffa", "a"], [0, 1, 2, 3, 4]],
  ["parts of characters, by their spelling in the vocabulary", [[0xe6], "æ", [0xe6, 0x80], [0xe6, 0x81]], [0, 0, 1, 2]],
])("the classes of %s", (_, tokens, classes) => {
  expect(classesOf(tokens.map((token) => Buffer.from(token))).classes).toEqual(classes);
});

function copy() {
  const folder = scratchFolder();
  cpSync(fixture("giants/deepseek-v4.1-flash"), folder, { recursive: true });
  return folder;
}

test.each([
  [{ engram_compressed_vocab_size: 250 }, /250 classes .* found 249/],
  [{ engram_vocab_size: 62 }, /engram_num_embeddings .* found 434/],
])("tables are not read with %j", async (change, message) => {
  const path = join(copy(), "config.json");
  const config = JSON.parse(readFileSync(path, "utf8"));
  Object.assign(config.text_config, change);
  writeFileSync(path, JSON.stringify(config));
  await expect(loadModel(join(path, ".."))).rejects.toThrow(message);
});

test("tables are not read without a tokenizer", async () => {
  const folder = copy();
  for (const file of ["tokenizer.json", "tokenizer_config.json"]) rmSync(join(folder, file));
  await expect(loadModel(folder)).rejects.toThrow(/no tokenizer, which this model's n-gram tables need/);
});

test("a table's scale that is not a number is an error, not an output", async () => {
  const folder = copy();
  editTensors(join(folder, "model.safetensors"), (tensors) =>
    tensors.get("layers.5.engram.embed.scale").bytes.fill(255),
  );
  await using model = await loadModel(folder);
  await expect(model.generate([5, 6], { maxTokens: 1 })[Symbol.asyncIterator]().next()).rejects.toThrow(/logit|finite/);
});
