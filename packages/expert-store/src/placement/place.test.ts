import * as fs from "node:fs";
import { join } from "node:path";
import { NativeDrive } from "@k3-engine/io-scheduler";
import { afterEach, expect, test, vi } from "vitest";
import { forgetDrives, place, verify } from "../index.ts";
import {
  EXPERT_BYTES,
  layout,
  listedOn,
  noise,
  overwrite,
  replicaFile,
  SLOT_BYTES,
  sizeFor,
  snapshot,
} from "./placement.test-support.ts";
import { open, setUp } from "./rig.test-support.ts";

// A folder named ssd… stands for a device of its own.
vi.mock("@k3-engine/io-scheduler", async (original) => ({
  ...(await original()),
  deviceOf: async (path) => /\/ssd[^/]*/.exec(fs.realpathSync(path))?.[0] ?? "internal",
}));
const free = vi.hoisted(() => ({ bytes: undefined }));
vi.mock("node:fs/promises", async (original) => {
  const real = await original();
  const statfs = async (path) => (free.bytes ? { bsize: 1, bavail: free.bytes, blocks: 0 } : real.statfs(path));
  return { ...real, statfs };
});

afterEach(() => {
  free.bytes = undefined;
});

test("reads each byte once, keeps offsets congruent, and is a no-op when rerun", async () => {
  const { root, model, a, b, places } = setUp();
  const before = snapshot(model);
  const drives = [{ path: a }, { path: b, maxBytes: sizeFor(9) }];
  await place(model, layout, { drives, dryRun: true });
  expect(fs.readdirSync(root)).toEqual(["model"]);

  const read = vi.spyOn(NativeDrive.prototype, "read");
  const plan = await place(model, layout, { drives, onPlan: () => Boolean(read.mockClear()) });
  expect(read.mock.calls.reduce((sum, [, into]) => sum + into.length, 0)).toBe(789_000);
  expect(plan.drives).toMatchObject([{ isMirror: true }, { experts: 9, bytesToCopy: 9 * SLOT_BYTES }]);
  expect(fs.existsSync(join(a, ".metadata_never_index"))).toBe(true);
  const offset = fs.readFileSync(replicaFile(a, "copies-0.bin")).indexOf(noise("3.5", EXPERT_BYTES));
  expect(offset % 4096).toBe(places["3.5"].offset % 4096);

  const copies = [snapshot(a), snapshot(b)];
  for (const again of [drives, []]) {
    expect((await place(model, layout, { drives: again })).drives.map((drive) => drive.bytesToCopy)).toEqual([0, 0]);
  }
  expect([snapshot(a), snapshot(b)]).toEqual(copies);
  expect(snapshot(model)).toEqual(before);
});

test("takes the hot experts of every layer, and follows a new size", async () => {
  const { model, a, fill } = setUp();
  const { store, close } = await open(model);
  const hot = ["1.7", "1.11", "2.3", "2.9", "3.5", "3.10"];
  // Layer 1 has three experts that are hotter than any other layer's.
  for (const name of [...hot, ...Array(3).fill(["1.7", "1.11", "1.4"]).flat()]) {
    (await store.readExpert(...name.split(".").map(Number))).release();
  }
  await close();
  await fill(a);
  for (const experts of [6, 15, 6]) {
    await fill({ path: a, maxBytes: sizeFor(experts) });
    expect(listedOn(a)).toHaveLength(experts);
    expect(listedOn(a)).toEqual(expect.arrayContaining(hot));
    expect(fs.statSync(replicaFile(a, "copies-0.bin")).size).toBe(experts * SLOT_BYTES);
    expect((await verify(model, layout)).damaged).toEqual([]);
  }
  await fill({ path: a, maxBytes: 0 });
  expect(fs.readdirSync(a).sort()).toEqual([".metadata_never_index", "k3-drive.json"]);
  expect(await open(model)).toMatchObject({ paths: [model], warnings: [] });
});

test("folders on one device share its free space and gain nothing from each other", async () => {
  const { root, model, fill } = setUp();
  free.bytes = 50 * SLOT_BYTES;
  const plan = await fill(join(root, "one"), join(root, "two"));
  expect(plan.drives).toMatchObject([
    { isMirror: true, sameDeviceAs: model },
    { experts: 10, sameDeviceAs: model },
  ]);
  expect(plan.bytesPerSecond.planned).toBe(plan.bytesPerSecond.alone);
  expect((await open(model)).paths).toEqual([model]);
});

test("refuses the checkpoint, folders that cannot serve, and a second run", async () => {
  const { root, model, a, b, fill } = setUp();
  fs.symlinkSync(model, join(root, "link"));
  for (const path of [model, join(model, "copies"), join(root, "link", "copies")]) {
    await expect(fill(path)).rejects.toThrow("outside the checkpoint");
  }
  expect(fs.readdirSync(model)).toHaveLength(5);
  await expect(fill(join(root, "unmounted", "k3"))).rejects.toThrow("is mounted");
  await expect(fill(a, `${a}/`)).rejects.toThrow("each folder once");
  await expect(fill({ path: a, maxBytes: 1000 })).rejects.toThrow("at least one expert");
  const onPlan = async () => {
    await expect(fill(b)).rejects.toThrow(`process ${process.pid}`);
    return false;
  };
  await place(model, layout, { drives: [{ path: a }], onPlan });
  expect(fs.readdirSync(a)).toEqual([]);
});

test("forgets a drive and leaves its files", async () => {
  const { model, a, b, fill } = setUp();
  await fill(a, b);
  await forgetDrives(model, layout, [a]);
  expect(await open(model)).toMatchObject({ paths: [model, b], warnings: [] });
  expect((await open(model, [a])).paths).toContain(a);
  await expect(forgetDrives(model, layout, [a])).rejects.toThrow("Expected a remembered drive");
});

test("never copies bytes that fail their checksum", async () => {
  const { model, a, b, places, fill } = setUp();
  await fill(a);
  overwrite(places["3.0"], Buffer.from("damage"));
  await fill(b);
  expect((await verify(model, layout)).damaged).toMatchObject([{ path: places["3.0"].path }]);
  await fill({ path: a, maxBytes: 0 }, { path: b, maxBytes: 0 });
  await expect(fill(a)).rejects.toThrow(`download ${places["3.0"].path} again`);
  expect(listedOn(a)).not.toContain("3.0");
});
