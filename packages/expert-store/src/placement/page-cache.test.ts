// macOS serves even a direct read from cached pages. This stands in for it: a page is cached from when it is written
// until its file is evicted.
import { NativeDrive, UncachedFile } from "@k3-engine/io-scheduler";
import { expect, test, vi } from "vitest";
import { verify } from "../index.ts";
import { layout, overwrite, replicaFile } from "./placement.test-support.ts";
import { setUp } from "./rig.test-support.ts";

const evicted = vi.hoisted(() => new Set());
vi.mock("@k3-engine/io-scheduler", async (original) => ({
  ...(await original()),
  deviceOf: async (path) => (path.includes("/ssd") ? "ssd" : "internal"),
  evictFromCache: async (path) => void evicted.add(path),
}));

test("the probe, the copying, the verification and a repair all reach the drive", async () => {
  const { model, a, fill } = setUp();
  const [fromDrive, fromMemory] = [new Set(), new Set()];
  const [{ read }, { write, sync }] = [NativeDrive.prototype, UncachedFile.prototype];
  vi.spyOn(NativeDrive.prototype, "read").mockImplementation(function (extent, ...rest) {
    if (extent.offset > 0) (evicted.has(extent.path) ? fromDrive : fromMemory).add(extent.path.split("/").at(-1));
    return read.call(this, extent, ...rest);
  });
  vi.spyOn(UncachedFile.prototype, "write").mockImplementation(function (...args) {
    evicted.delete(this.path);
    return write.apply(this, args);
  });
  vi.spyOn(UncachedFile.prototype, "sync").mockImplementation(async function () {
    await sync.call(this);
    evicted.add(this.path);
  });

  await fill(a);
  const copies = replicaFile(a, "copies-0.bin");
  expect(evicted).toContain(copies);
  overwrite({ path: copies, offset: 9000 }, Buffer.from("damage"));
  evicted.clear();
  expect((await verify(model, layout, { repair: true })).damaged).toMatchObject([{ isRepaired: true }]);
  expect([...fromMemory]).toEqual([]);
  expect([...fromDrive]).toEqual(expect.arrayContaining(["k3-probe.tmp", "model-1.safetensors", "copies-0.bin"]));
});
