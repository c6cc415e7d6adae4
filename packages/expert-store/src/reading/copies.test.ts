import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { CheckpointError, ExpertReadError, openStore, verify } from "../index.ts";
import {
  EXPERT_BYTES,
  layout,
  noise,
  overwrite,
  safetensors,
  writeCheckpoint,
} from "../placement/placement.test-support.ts";
import { breakReads, expectRightBytes, fail, open, setUp, stall, zeros } from "../placement/rig.test-support.ts";
import { userFolder } from "../system/user-folders.ts";

// A folder named ssd… stands for a device of its own.
vi.mock("@k3-engine/io-scheduler", async (original) => ({
  ...(await original()),
  deviceOf: async (path) => /\/ssd[^/]*/.exec(fs.realpathSync(path))?.[0] ?? "internal",
}));

test("a toy needs no checksums", async () => {
  const { model } = setUp();
  const { store, warnings } = await open(model);
  await expectRightBytes(store);
  expect(warnings).toEqual([]);
  expect(await verify(model, layout)).toMatchObject({ bytesRecorded: 789_000, bytesChecked: 0, damaged: [] });
});

test("a larger model says once that it has no checksums, and not after verify", async () => {
  const [model, byteLength] = [scratchFolder(), 51e6];
  const header = JSON.stringify({ head: { dtype: "U8", shape: [byteLength], data_offsets: [0, byteLength] } });
  const path = join(model, "model.safetensors");
  fs.writeFileSync(path, safetensors(header, 0));
  fs.truncateSync(path, 8 + header.length + byteLength);
  const large = {
    tensors: [{ name: "head", dtypes: ["U8"], shape: [byteLength] }],
    experts: { ...layout.experts, layers: [] },
  };
  const warnings = [];
  const run = async () => (await openStore(model, { ...large, onWarning: (text) => warnings.push(text) })).close();
  await run();
  expect(warnings).toEqual([expect.stringMatching(/no checksums.*k3 verify/)]);
  await verify(model, large);
  await run();
  expect(warnings).toHaveLength(1);
});

test("mirrors are found without flags, and share the reads", async () => {
  const { model, a, b, fill } = setUp();
  await fill(a, b);
  const { store, warnings, paths } = await open(model);
  await expectRightBytes(store);
  expect(paths).toEqual([model, a, b]);
  expect(store.stats().drives.every(({ bytesRead }) => bytesRead > 0)).toBe(true);
  expect(warnings).toEqual([]);
});

test.each([
  ["model", "fails", fail],
  ["model", "stalls", stall],
  ["model", "returns zeros", zeros],
  ["a", "fails", fail],
  ["a", "returns zeros", zeros],
])("no bit changes when the drive %s %s", async (drive, _, fault) => {
  const folders = setUp();
  await folders.fill(folders.a);
  const { store, warnings, close } = await open(folders.model);
  breakReads(folders[drive], fault);
  await expectRightBytes(store);
  await expectRightBytes(store);
  await close();
  if (fault !== stall) expect(warnings[0]).toContain(folders[drive]);
  expect(warnings.length).toBeLessThanOrEqual(3);
});

test("with no good copy, the error names the expert, the drive, the file and the remedy", async () => {
  const { model, places } = setUp();
  await verify(model, layout);
  // Expert 1 is among those that the fingerprint samples.
  overwrite(places["2.1"], noise("damage", EXPERT_BYTES));
  const error = await (await open(model)).store.readExpert(2, 1).catch((caught) => caught);
  expect(error).toBeInstanceOf(CheckpointError);
  for (const part of ["expert 1 of layer 2", `Drive ${model}`, places["2.1"].path, "k3 verify"]) {
    expect(error.message).toContain(part);
  }
});

test("reads carry their tag, and a prefetch counts as use only when it is demanded", async () => {
  const { model } = setUp();
  const { store, close } = await open(model);
  const tags = [];
  store.scheduler.on("read", ({ tag }) => tags.push(tag));
  (await store.readExpert(1, 2, { barrier: 7 })).release();
  store.prefetchExpert(1, 3).cancel();
  const lease = await store.prefetchExpert(1, 4).demand();
  expect(noise("1.4", EXPERT_BYTES).equals(lease.parts[0])).toBe(true);
  expect(tags).toEqual([
    { barrier: 7, layer: 1, expert: 2 },
    { layer: 1, expert: 4 },
  ]);
  await close();
  const again = await open(model);
  await again.store.readExpert(1, 2);
  await again.close();
  const use = join(userFolder("state"), "checkpoints", store.identity, "use.json");
  expect(JSON.parse(fs.readFileSync(use, "utf8")).body.counts.slice(0, 6)).toEqual([0, 0, 2, 0, 1, 0]);
});

test("a state folder that cannot be made fails no run", async () => {
  const { model, places } = setUp();
  vi.stubEnv("XDG_STATE_HOME", places.head.path);
  const { store, warnings, close } = await open(model);
  await expectRightBytes(store);
  await close();
  expect(warnings).toEqual([expect.stringContaining("Cannot record")]);
});

test("a linked shard on another device is a drive of its own", async () => {
  const { model, a, places } = setUp();
  fs.mkdirSync(a);
  fs.renameSync(places["2.0"].path, join(a, "blob"));
  fs.symlinkSync(join(a, "blob"), places["2.0"].path);
  const { store } = await open(model);
  await store.readExpert(2, 0);
  expect(store.stats().drives).toEqual([
    { path: model, bytesRead: 0 },
    { path: fs.realpathSync(a), bytesRead: EXPERT_BYTES },
  ]);
});

test("a folder of spread shards is remembered, and never written to", async () => {
  const { model, a, b, places, fill } = setUp();
  fs.mkdirSync(a);
  fs.renameSync(places["2.0"].path, join(a, "model-2.safetensors"));
  await fill(a, b);
  expect(fs.readdirSync(a)).toEqual(["model-2.safetensors"]);
  const { store, paths } = await open(model);
  await expectRightBytes(store);
  expect(paths).toEqual([model, a, b]);
});

test.each([
  ["damaged", (places) => overwrite(places["2.1"], Buffer.from("damage"))],
  ["missing", (places) => fs.rmSync(places["2.1"].path)],
])("a %s file fails only its own reads, until it is replaced", async (_, spoil) => {
  const { root, model, places } = setUp();
  await verify(model, layout);
  const { store, warnings } = await open(model);
  spoil(places);
  const [bad, good] = await Promise.all([store.readExpert(2, 1).catch((error) => error), store.readExpert(3, 1)]);
  expect(bad).toBeInstanceOf(ExpertReadError);
  expect(bad).toMatchObject({ layer: 2, expert: 1, paths: [places["2.1"].path] });
  expect(noise("3.1", EXPERT_BYTES).equals(good.parts[0])).toBe(true);
  fs.renameSync(writeCheckpoint(join(root, "again"))["2.1"].path, places["2.1"].path);
  await expectRightBytes(store);
  expect(warnings.join()).not.toContain("has failed");
});
