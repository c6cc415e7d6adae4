import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { openStore } from "../index.ts";
import { safetensors } from "../placement/placement.test-support.ts";
import { readConfig } from "./files.ts";

const INDEX = "model.safetensors.index.json";
const shard = (name) => safetensors(JSON.stringify({ [name]: { dtype: "U8", shape: [4], data_offsets: [0, 4] } }), 4);
const SHARDED = { [INDEX]: '{"weight_map": {"a": "old.safetensors"}}', "old.safetensors": shard("a") };

function folderOf(files) {
  const folder = scratchFolder();
  for (const [name, contents] of Object.entries(files)) fs.writeFileSync(join(folder, name), contents);
  return folder;
}

async function fileUsed(files) {
  const warnings = [];
  await using store = await openStore(folderOf(files), {
    tensors: [{ name: "a", dtypes: ["U8"], shape: [4] }],
    experts: { layers: [], count: 0, parts: () => [] },
    onWarning: (text) => warnings.push(text),
  });
  return [store.tensor("a").path.split("/").at(-1), ...warnings];
}

test("model.safetensors wins over an index, unless it is one of that index's shards", async () => {
  const lone = { "model.safetensors": shard("a") };
  expect(await fileUsed({ ...SHARDED, ...lone })).toEqual(["model.safetensors", expect.stringContaining("two sets")]);
  for (const index of [SHARDED[INDEX], "{", '{"weight_map": {"b": "model.safetensors"}}']) {
    expect(await fileUsed({ [INDEX]: index, ...lone })).toEqual(["model.safetensors"]);
  }
  const both = '{"weight_map": {"a": "old.safetensors", "b": "model.safetensors"}}';
  expect(await fileUsed({ ...SHARDED, [INDEX]: both, "model.safetensors": shard("b") })).toEqual(["old.safetensors"]);
});

test("the config's transformers_weights wins over both", async () => {
  const files = { ...SHARDED, "model.safetensors": shard("a"), "new.safetensors": shard("a") };
  const naming = (name) => fileUsed({ ...files, "config.json": JSON.stringify({ transformers_weights: name }) });
  expect(await naming("new.safetensors")).toEqual(["new.safetensors"]);
  expect(await naming(INDEX)).toEqual(["old.safetensors"]);
  await expect(naming("absent.safetensors")).rejects.toThrow("absent.safetensors, which is missing");
  await expect(naming("../model.safetensors")).rejects.toThrow("inside its folder");
});

test.each([
  [{ ...SHARDED, "adapter_config.json": "{}" }, "holds an adapter"],
  [{ "adapter_config.json": "{}", "adapter_model.safetensors": shard("a") }, "holds an adapter"],
  [{ "pytorch_model-00001-of-00002.bin": "pickle" }, "only safetensors, not pytorch_model"],
  [{ "model.fp16.safetensors": shard("a") }, "Give model.fp16.safetensors that name"],
])("other ways to save are refused with their cause, case %#", async (files, words) => {
  await expect(fileUsed(files)).rejects.toThrow(words);
});

test("Python's Infinity and NaN are read in a config and an index", async () => {
  const folder = folderOf({ "config.json": '{"limits": [-Infinity, Infinity], "loss": NaN, "note": "a NaN,"}' });
  expect(await readConfig(folder)).toEqual({ limits: [-Infinity, Infinity], loss: Number.NaN, note: "a NaN," });
  const index = '{"metadata": {"loss": NaN}, "weight_map": {"a": "old.safetensors"}}';
  expect(await fileUsed({ ...SHARDED, [INDEX]: index })).toEqual(["old.safetensors"]);
});

test("a config that is nested too deeply is refused", async () => {
  const folder = folderOf({ "config.json": `{"a": ${"[".repeat(100_000)}${"]".repeat(100_000)}}` });
  await expect(readConfig(folder)).rejects.toThrow("nested over 100 deep");
});
