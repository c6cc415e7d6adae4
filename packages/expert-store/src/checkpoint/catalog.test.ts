import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { CheckpointError } from "../checkpoint-error.ts";
import { safetensors } from "../placement/placement.test-support.ts";
import { Catalog } from "./catalog.ts";
import { readConfig } from "./files.ts";

const INDEX = "model.safetensors.index.json";
const EMBEDDING = "language_model.model.embed_tokens.weight";
const shard = (n) => `model-${String(n).padStart(5, "0")}-of-000011.safetensors`;
const weightMap = JSON.parse(fs.readFileSync(fixture(`tiny/${INDEX}`), "utf8")).weight_map;
const anyForm = (name) => ({ name, dtypes: ["BF16", "F32", "U8"], shape: () => true });
const needs = Object.keys(weightMap)
  .filter((name) => name.startsWith("language_model."))
  .map(anyForm);

function copyOfTiny() {
  const folder = scratchFolder();
  fs.cpSync(fixture("tiny"), folder, { recursive: true });
  return folder;
}

function loneFile(header, dataBytes) {
  const folder = scratchFolder();
  const json = typeof header === "string" ? header : JSON.stringify(header);
  fs.writeFileSync(join(folder, "model.safetensors"), safetensors(json, dataBytes));
  return folder;
}

async function expectRefusal(promise, ...phrases) {
  const error = await promise.catch((caught) => caught);
  expect(error).toBeInstanceOf(CheckpointError);
  for (const phrase of phrases) expect(error.message).toContain(phrase);
}

test("finds every tensor where its header puts it, through symbolic links", async () => {
  const folder = scratchFolder();
  for (const file of fs.readdirSync(fixture("tiny"))) fs.symlinkSync(fixture(`tiny/${file}`), join(folder, file));
  const checkpoint = await Catalog.open(folder, needs);
  for (let n = 1; n <= 9; n++) {
    const path = join(folder, shard(n));
    const bytes = fs.readFileSync(path);
    const start = 8 + bytes.readUInt32LE();
    for (const [name, { dtype, shape, data_offsets }] of Object.entries(JSON.parse(bytes.subarray(8, start)))) {
      const [offset, byteLength] = [start + data_offsets[0], data_offsets[1] - data_offsets[0]];
      expect(checkpoint.tensor(name)).toEqual({ name, dtype, shape, path, offset, byteLength });
    }
  }
  for (const name of ["mm_projector.proj.0.weight", "constructor"]) expect(checkpoint.tensor(name)).toBeUndefined();
});

test("shards that are not needed may be absent, with the full index or a cut one", async () => {
  const folder = copyOfTiny();
  for (const n of [3, 4, 5, 6, 7, 8, 10, 11]) fs.rmSync(join(folder, shard(n)));
  const twoLayers = needs.filter(({ name }) => !/layers\.[2-7]\./.test(name));
  expect((await Catalog.open(folder, twoLayers)).tensor(EMBEDDING).shape).toEqual([640, 128]);
  await expectRefusal(Catalog.open(folder, needs), "6 of the 9 shards", shard(3), "3 more", "Finish the download");

  const cut = Object.fromEntries(twoLayers.map(({ name }) => [name, weightMap[name]]));
  fs.writeFileSync(join(folder, INDEX), JSON.stringify({ weight_map: cut }));
  expect((await Catalog.open(folder, twoLayers)).tensor(EMBEDDING).shape).toEqual([640, 128]);
  await expectRefusal(Catalog.open(folder, needs), INDEX, "does not list it", "config.json");
});

const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"0".repeat(64)}\nsize 600480\n`;
const replace = (make) => (path) => {
  fs.rmSync(path);
  make(path);
};

test.each([
  ["missing", fs.rmSync, ["1 of the 9 shards", "is missing", "Finish the download"]],
  ["cut in its data", (path) => fs.truncateSync(path, 600_479), ["Expected 600480 bytes, found 600479", "download"]],
  ["cut in its header", (path) => fs.truncateSync(path, 100), ["cut short", "found 100"]],
  ["cut in its length", (path) => fs.truncateSync(path, 5), ["at least 8 bytes, found 5"]],
  ["empty", (path) => fs.truncateSync(path), ["is empty", "Download it again"]],
  ["too long", (path) => fs.appendFileSync(path, "x"), ["Expected 600480 bytes, found 600481"]],
  ["all zeros", (path) => fs.writeFileSync(path, Buffer.alloc(600_480)), ["not a safetensors file", "found 0"]],
  ["a web page", (path) => fs.writeFileSync(path, "<!doctype html>"), ["not a safetensors file", "100000000"]],
  ["a Git LFS pointer", (path) => fs.writeFileSync(path, pointer), ["600480 bytes", "git lfs pull"]],
  ["renamed", (path) => fs.renameSync(path, join(path, "../x.safetensors")), ["restore its name", "x.safetensors"]],
  ["a broken link", replace((path) => fs.symlinkSync("gone", path)), ["links to gone"]],
  ["a folder", replace(fs.mkdirSync), ["regular file"]],
])("a shard that is %s", async (_, damage, phrases) => {
  const folder = copyOfTiny();
  damage(join(folder, shard(2)));
  await expectRefusal(Catalog.open(folder, needs), shard(2), ...phrases);
});

test("two shards of the same size that were swapped", async () => {
  const folder = copyOfTiny();
  fs.copyFileSync(fixture(`tiny/${shard(2)}`), join(folder, shard(3)));
  fs.copyFileSync(fixture(`tiny/${shard(3)}`), join(folder, shard(2)));
  const holds = `holds tensors of ${join(folder, shard(3))}`;
  await expectRefusal(Catalog.open(folder, needs), `${shard(2)} lacks`, holds, "2 shards are unusable");
});

test.each(["../x.safetensors", "a/../../x", "/x.safetensors", "", "a\0b", 7, null])(
  "an index entry of %j",
  async (entry) => {
    const folder = scratchFolder();
    fs.writeFileSync(join(folder, INDEX), JSON.stringify({ weight_map: { a: entry } }));
    await expectRefusal(Catalog.open(folder, []), INDEX, "inside its folder", JSON.stringify(entry));
  },
);

test("an index that is absent, malformed or too large", async () => {
  const folder = scratchFolder();
  await expectRefusal(Catalog.open(folder, []), folder, `neither ${INDEX} nor model.safetensors`);
  for (const [text, phrase] of Object.entries({ "{": "Expected JSON", null: "weight_map", [pointer]: "Git LFS" })) {
    fs.writeFileSync(join(folder, INDEX), text);
    await expectRefusal(Catalog.open(folder, []), INDEX, phrase);
  }
  fs.truncateSync(join(folder, INDEX), 2 ** 28 + 1);
  await expectRefusal(Catalog.open(folder, []), "at most 268435456 bytes", "found 268435457");
});

test("a tensor of another type or shape than the model needs", async () => {
  const open = (need) => Catalog.open(fixture("tiny"), [{ ...anyForm(EMBEDDING), ...need }]);
  await open({ dtypes: ["BF16"], shape: [640, 128] });
  await expectRefusal(open({ dtypes: ["F32", "F16"] }), EMBEDDING, shard(9), 'F32 or F16, found "BF16"');
  await expectRefusal(open({ shape: [640, 64] }), shard(9), "shape [640, 64], found [640, 128]", "config.json");
  await expectRefusal(open({ shape: [640, 128, 1] }), "found [640, 128]");
  await expectRefusal(open({ shape: ([rows]) => rows > 640 }), "found [640, 128]");
});

const f32 = (start, end, shape = [2]) => ({ dtype: "F32", shape, data_offsets: [start, end] });

test("a lone file, with metadata, a scalar, an empty tensor and a future type", async () => {
  const future = { dtype: "F2", shape: [4], data_offsets: [12, 13] };
  const header = { __metadata__: { format: "pt" }, b: f32(4, 12), empty: f32(4, 4, [0]), a: f32(0, 4, []), future };
  const checkpoint = await Catalog.open(loneFile(header, 13), [anyForm("a")]);
  expect(checkpoint.tensor("b")).toMatchObject({ offset: 8 + JSON.stringify(header).length + 4, byteLength: 8 });
});

test.each([
  ["overlaps", { a: f32(0, 8), b: f32(4, 12) }],
  ['Expected 8 bytes for "a" (F32 [2]), found 12', { a: f32(0, 12) }],
  ["cut short", { a: f32(8, 16) }],
  ["two data_offsets", { a: f32(-4, 4) }],
  ["two data_offsets", { a: f32(8, 0) }],
  ["two data_offsets", { a: f32(0, 12, [1.5, 2]) }],
  ["two data_offsets", { a: null }],
  ["to be an object", []],
  ["Expected JSON in the header", "{oops"],
])("a bad header: %s", async (phrase, header) => {
  await expectRefusal(Catalog.open(loneFile(header, 12), []), "model.safetensors", phrase);
});

test("readConfig", async () => {
  const folder = scratchFolder();
  await expectRefusal(readConfig(join(folder, "absent")), "absent does not exist");
  await expectRefusal(readConfig(folder), `no config.json in ${folder}`);
  fs.writeFileSync(join(folder, "config.json"), '{"a": ');
  await expectRefusal(readConfig(folder), `Expected JSON in ${join(folder, "config.json")}`);
  await expectRefusal(readConfig(join(folder, "config.json")), "is a file");
  fs.writeFileSync(join(folder, "other.json"), '\uFEFF{"a": 1}');
  expect(await readConfig(folder, "other.json")).toEqual({ a: 1 });
});
