import * as fs from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { BufferPool, NativeDrive } from "@k3-engine/io-scheduler";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { externalData, fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { CheckpointError, openStore } from "../index.ts";

const EMBEDDING = "language_model.model.embed_tokens.weight";
const PARTS = ["w1", "w2", "w3"].flatMap((matrix) => [`${matrix}.weight_packed`, `${matrix}.weight_scale`]);
const need = (name) => ({ name, dtypes: ["BF16", "U8"], shape: () => true });
const partName = (layer, expert, part) =>
  `language_model.model.layers.${layer}.block_sparse_moe.experts.${expert}.${part}`;
const tinyShard = (folder, n) => join(folder, `model-0000${n}-of-000011.safetensors`);

afterEach(() => vi.restoreAllMocks());

async function open(folder, { layers = [1, 2, 3, 4, 5, 6, 7], count = 28, parts = PARTS, names = undefined } = {}) {
  names ??= (layer, expert) => parts.map((part) => partName(layer, expert, part));
  const experts = { layers, count, parts: (layer, expert) => names(layer, expert).map(need) };
  const store = await openStore(folder, { tensors: [need(EMBEDDING)], experts });
  onTestFinished(() => store[Symbol.asyncDispose]());
  return store;
}

/** A tensor's place, worked out without the package. */
function spanIn(head, name) {
  const start = 8 + head.readUInt32LE();
  return JSON.parse(head.subarray(8, start))[name].data_offsets.map((offset) => start + offset);
}

function tinyBytes(n, name) {
  const file = fs.readFileSync(tinyShard(fixture("tiny"), n));
  return file.subarray(...spanIn(file, name)).toString("hex");
}

const hex = (bytes) => Buffer.from(bytes).toString("hex");

test("every expert is one read with the right bytes", async () => {
  const store = await open(fixture("tiny"), { layers: [7, 1, 3] });
  const read = vi.spyOn(NativeDrive.prototype, "read");
  for (const layer of [1, 3, 7]) {
    const leases = await Promise.all(Array.from({ length: 28 }, (_, expert) => store.readExpert(layer, expert)));
    for (const [expert, { parts, release }] of leases.entries()) {
      expect(parts.map(hex)).toEqual(PARTS.map((part) => tinyBytes(layer + 1, partName(layer, expert, part))));
      release();
      expect(release).toThrow("already released");
    }
  }
  expect(read).toHaveBeenCalledTimes(84);
  expect(store.expertBytes).toBe(9792);
  expect(store.expertFiles(3, 27)).toEqual([tinyShard(fixture("tiny"), 4)]);
  const drives = [{ path: fixture("tiny"), bytesRead: 84 * 9792 }];
  expect(store.stats()).toEqual({ expertReads: 84, expertBytesRead: 84 * 9792, drives });
});

test.each([
  [1, [5, 4, 3, 2, 1, 0]],
  [2, [4, 0, 5, 1]],
  [3, [0, 2, 4]],
])("parts keep their order over %i runs", async (runs, order) => {
  const parts = order.map((index) => PARTS[index]);
  const store = await open(fixture("tiny"), { parts });
  const read = vi.spyOn(NativeDrive.prototype, "read");
  const lease = await store.readExpert(2, 10);
  expect(lease.parts.map(hex)).toEqual(parts.map((part) => tinyBytes(3, partName(2, 10, part))));
  expect(read).toHaveBeenCalledTimes(runs);
});

test("reads a tensor or a range of it, and refuses what lies outside", async () => {
  const store = await open(fixture("tiny"));
  const expected = tinyBytes(9, EMBEDDING);
  expect(hex((await store.readTensor(EMBEDDING)).bytes)).toBe(expected);
  const lastRow = await store.readTensor(EMBEDDING, { offset: 639 * 256, byteLength: 256 });
  expect(hex(lastRow.bytes)).toBe(expected.slice(-512));
  expect(store.stats()).toMatchObject({ expertBytesRead: 0, drives: [{ bytesRead: 641 * 256 }] });

  for (const offset of [-1, 0.5, 639 * 256 + 1]) {
    await expect(store.readTensor(EMBEDDING, { offset, byteLength: 256 })).rejects.toThrow("inside the 163840 bytes");
  }
  await expect(store.readTensor("other")).rejects.toThrow("got other");
  await expect(store.readExpert(0, 0)).rejects.toThrow("expert layers, got 0");
  await expect(store.readExpert(1, 28)).rejects.toThrow("from 0 to 27, got 28");
});

test("an expert over two files fails cleanly when one is cut after opening", async () => {
  const folder = scratchFolder();
  fs.cpSync(fixture("tiny"), folder, { recursive: true });
  // The same place in two files of the same layout: adjacent offsets, yet two reads.
  const names = (_, expert) => [partName(1, expert, PARTS[0]), partName(2, expert, PARTS[1])];
  const store = await open(folder, { layers: [1], names });
  const [first, second] = names(1, 5);
  expect((await store.readExpert(1, 5)).parts.map(hex)).toEqual([tinyBytes(2, first), tinyBytes(3, second)]);

  fs.truncateSync(tinyShard(folder, 3), 1000);
  const take = vi.spyOn(BufferPool.prototype, "take");
  const error = await store.readExpert(1, 5).catch((caught) => caught);
  expect(error).toBeInstanceOf(CheckpointError);
  expect(error.message).toContain(`${tinyShard(folder, 3)}: the file ends`);
  expect(take).toHaveBeenCalledTimes(2);
  for (const { value } of take.mock.results) expect(value.release).toThrow("already released");
  expect(store.stats().expertReads).toBe(1);
});

test("abort and disposal reject reads, and leave leases valid", async () => {
  const store = await open(fixture("tiny"));
  const signal = AbortSignal.abort();
  await expect(store.readExpert(1, 0, { signal })).rejects.toBe(signal.reason);
  const lease = await store.readTensor(EMBEDDING);
  await store[Symbol.asyncDispose]();
  await expect(store.readExpert(1, 0)).rejects.toThrow("disposed");
  expect(hex(lease.bytes)).toBe(tinyBytes(9, EMBEDDING));
  lease.release();
});

const release = externalData("k3/release");

test.skipIf(!release)("sparse shards of the release: expert 895, and the last embedding row", async () => {
  const folder = scratchFolder();
  const unzip = (file) => gunzipSync(fs.readFileSync(join(release, file)));
  fs.writeFileSync(join(folder, "model.safetensors.index.json"), unzip("model.safetensors.index.json.gz"));
  const shards = JSON.parse(fs.readFileSync(join(release, "shards.json"), "utf8"));
  const [layer, embedding] = [shards[1], shards[93]].map(({ name, bytes }) => {
    const head = unzip(`headers/${name}.head.gz`);
    const descriptor = fs.openSync(join(folder, name), "w");
    onTestFinished(() => fs.closeSync(descriptor));
    fs.writeSync(descriptor, head);
    fs.ftruncateSync(descriptor, bytes);
    return (tensor, content) => {
      const offset = spanIn(head, tensor)[1] - content.length;
      fs.writeSync(descriptor, content, 0, content.length, offset);
      return offset;
    };
  });
  const parts = PARTS.map((part, i) => Buffer.alloc(i % 2 ? 344_064 : 5_505_024, part));
  for (const [i, part] of PARTS.entries()) expect(layer(partName(1, 895, part), parts[i])).toBeGreaterThan(2 ** 32);
  const row = Buffer.alloc(14_336, "last row");
  expect(embedding(EMBEDDING, row)).toBeGreaterThan(2 ** 32);

  const store = await open(folder, { layers: [1], count: 896 });
  const read = vi.spyOn(store.scheduler, "read");
  const expert = await store.readExpert(1, 895);
  expect(read).toHaveBeenCalledTimes(1);
  expect(store.expertBytes).toBe(17_547_264);
  expect(expert.parts.map((part, i) => parts[i].equals(part))).toEqual(PARTS.map(() => true));
  const lease = await store.readTensor(EMBEDDING, { offset: 163_839 * 14_336, byteLength: 14_336 });
  expect(row.equals(lease.bytes)).toBe(true);
  await expect(open(folder, { layers: [1, 2, 3], count: 896 })).rejects.toThrow("2 of the 4 shards");
});
