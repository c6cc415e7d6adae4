import { readdirSync, readFileSync, renameSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import fc from "fast-check";
import { beforeEach, expect, test, vi } from "vitest";
import { damagedBytes, fuzzing } from "../../../../tools/fuzz.ts";
import { headerOf } from "../../../../tools/safetensors.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { Catalog } from "./catalog.ts";
import { indexFile } from "./saved-index.ts";
import { openSource } from "./source.ts";

const need = (name, length) => ({ name, dtypes: ["U8"], shape: [length] });
// An expert's first and last parts lie together in the other order, and its second in another shard.
const parts = (layer, expert) => [
  need(`${layer}.${expert}.a`, 2),
  need(`${layer}.${expert}.b`, 3),
  need(`${layer}.${expert}.c`, 5),
];
const layout = { tensors: [need("head", 7)], experts: { layers: [1, 3], count: 2048, parts } };
const everyExpert = [1, 3].flatMap((layer) => Array.from({ length: 2048 }, (_, expert) => [layer, expert]));

const headerReads = vi.spyOn(Catalog, "open");
let model: string;
let drive: string;

function writeShard(path, needs) {
  const tensors = new Map(
    needs.map(({ name, shape }) => [name, { dtype: "U8", shape, bytes: Buffer.alloc(shape[0]) }]),
  );
  writeFileSync(path, Buffer.concat([headerOf(tensors), ...[...tensors.values()].map(({ bytes }) => bytes)]));
  return needs.map(({ name }) => [name, basename(path)]);
}

const seconds = everyExpert.map((which) => parts(...which)[1]);

beforeEach(() => {
  [model, drive] = [scratchFolder(), scratchFolder()];
  vi.stubEnv("XDG_CACHE_HOME", scratchFolder());
  const pairs = everyExpert.flatMap((which) => [parts(...which)[2], parts(...which)[0]]);
  const entries = [
    ...writeShard(join(model, "1.safetensors"), [need("head", 7), need("spare", 1), ...pairs]),
    ...writeShard(join(drive, "2.safetensors"), seconds),
  ];
  writeFileSync(
    join(model, "model.safetensors.index.json"),
    JSON.stringify({ weight_map: Object.fromEntries(entries) }),
  );
});

async function open(mode = "write", needs = layout) {
  headerReads.mockClear();
  const { tensors, experts, folders, unusedTensors } = await openSource(model, needs, [drive], undefined, mode);
  const places = JSON.stringify(everyExpert.map((which) => experts.parts(...which)));
  const found = { tensors, folders, unusedTensors, places, largestBytes: experts.largestBytes };
  return { found, isSaved: headerReads.mock.calls.length === 0 };
}

function savedPath() {
  const indexes = join(process.env.XDG_CACHE_HOME, "k3/indexes");
  return join(indexes, readdirSync(indexes)[0], "index.json");
}

test("a second start finds the same without reading a header, and only a start that may write saves", async () => {
  const { found } = await open("read");
  expect(await open()).toEqual({ found, isSaved: false });
  expect(await open("read")).toEqual({ found, isSaved: true });
  expect(await open("ignore")).toEqual({ found, isSaved: false });
});

test("a shard that is rewritten with its old size and time is read again", async () => {
  const path = join(drive, "2.safetensors");
  utimesSync(path, 1e9, 1e9);
  const [before, { size }] = [await open(), statSync(path)];
  writeShard(path, seconds.toReversed());
  utimesSync(path, 1e9, 1e9);
  expect(statSync(path).size).toBe(size);
  const after = await open();
  expect(after.found.places).not.toBe(before.found.places);
  expect(after).toEqual(await open("ignore"));
});

test("other needs, a new adapter and a missing shard are refused as at a first start", async () => {
  await open();
  await expect(open("write", { ...layout, tensors: [need("head", 8)] })).rejects.toThrow(/head .* shape \[8\]/);
  const wider = { ...layout.experts, parts: (...which) => parts(...which).map(({ name }) => need(name, 9)) };
  await expect(open("write", { ...layout, experts: wider })).rejects.toThrow(/shape \[9\]/);
  expect((await open("read", { ...layout, tensors: [] })).found.unusedTensors).toEqual(["head", "spare"]);
  renameSync(join(drive, "2.safetensors"), join(drive, "away"));
  await expect(open()).rejects.toThrow(/missing/);
  renameSync(join(drive, "away"), join(drive, "2.safetensors"));
  await open();
  writeFileSync(join(model, "adapter_config.json"), "{}");
  await expect(open()).rejects.toThrow(/adapter/);
});

test("a damaged index changes nothing, and a later version's is left alone", async () => {
  const { found } = await open();
  const property = fc.asyncProperty(damagedBytes(readFileSync(savedPath())), async (bytes) => {
    writeFileSync(savedPath(), bytes);
    expect((await open("read")).found).toEqual(found);
  });
  await fc.assert(property, fuzzing(4));
  const later = '{"format":"k3-index","version":2}';
  writeFileSync(savedPath(), later);
  expect(await open()).toEqual({ found, isSaved: false });
  expect(readFileSync(savedPath(), "utf8")).toBe(later);
});

test("the sample of version 1 opens", async () => {
  expect(await indexFile.read(fixture("formats"))).toMatchObject({
    folders: ["/example/drive"],
    unusedTensors: ["spare"],
  });
});
