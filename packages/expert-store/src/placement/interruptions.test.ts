import { spawnSync } from "node:child_process";
import nodeFs, * as fs from "node:fs";
import { open as openFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { expect, test, vi } from "vitest";
import { repository } from "../../../../tools/test-data.ts";
import { place, verify } from "../index.ts";
import { layout, noise, replicaFile, SLOT_BYTES, sizeFor, snapshot } from "./placement.test-support.ts";
import { ALL, expectRightBytes, open, setUp } from "./rig.test-support.ts";

// A folder named ssd… stands for a device of its own.
vi.mock("@k3-engine/io-scheduler", async (original) => ({
  ...(await original()),
  deviceOf: async (path) => /\/ssd[^/]*/.exec(fs.realpathSync(path))?.[0] ?? "internal",
}));

const handle = await openFile(process.execPath);
const fileHandle = Object.getPrototypeOf(handle);
await handle.close();

test("a power cut at any write would leave every listed slot durable and right", async () => {
  const { a, fill, model } = setUp();
  // What the data file held at its last sync, with every block that was written since then lost.
  let durable = Buffer.alloc(0);
  let [dataFile, checks] = [undefined, 0];
  const check = () => {
    if (!fs.existsSync(replicaFile(a, "manifest.json"))) return;
    const { slots } = JSON.parse(fs.readFileSync(replicaFile(a, "manifest.json"), "utf8")).body;
    for (const [slot, unit] of slots.entries()) {
      if (!ALL[unit]) continue;
      const start = noise(ALL[unit].join("."), 64);
      expect(durable.subarray(slot * SLOT_BYTES, (slot + 1) * SLOT_BYTES).includes(start)).toBe(true);
      checks++;
    }
  };
  const { write, sync } = fileHandle;
  const onPlan = () => {
    vi.spyOn(fileHandle, "write").mockImplementation(function (...args) {
      dataFile = this;
      durable.subarray(args[3], args[3] + args[2]).fill(0);
      check();
      return write.apply(this, args);
    });
    vi.spyOn(fileHandle, "sync").mockImplementation(async function () {
      check();
      await sync.call(this);
      if (this === dataFile) durable = fs.readFileSync(replicaFile(a, "copies-0.bin"));
    });
    return true;
  };
  for (const experts of [40, 6, 20]) {
    await place(model, layout, { drives: [{ path: a, maxBytes: sizeFor(experts) }], onPlan });
    vi.restoreAllMocks();
  }
  expect(checks).toBeGreaterThan(1000);
  expect((await fill(a)).drives[0].bytesToCopy).toBe(19 * SLOT_BYTES);
});

test("killed at seeded random points, it leaves no damage and resumes", async () => {
  const { model, a, b, fill } = setUp();
  const before = snapshot(model);
  const script = fileURLToPath(new URL("killed-place.test-support.ts", import.meta.url));
  const random = noise("kills", 64);
  let kills = 0;
  for (let round = 0; round < 8; round++) {
    const sizes = round % 2 ? [40, 7] : [4 + (random[32 + round] % 20), 40];
    const drives = [a, b].map((path, i) => ({ path, maxBytes: sizeFor(sizes[i]) }));
    const job = JSON.stringify({ model, drives, step: 1 + (random[round] % 70) });
    const { signal, stderr } = spawnSync(process.execPath, ["--import", "tsx", script, job], { cwd: repository });
    expect(`${stderr}`).toBe("");
    if (signal === "SIGKILL") kills++;
    expect(await verify(model, layout)).toMatchObject({ damaged: [], unreadableDrives: [] });
    await expectRightBytes((await open(model)).store);
  }
  expect(kills).toBeGreaterThanOrEqual(6);
  expect((await fill(a, b)).drives.some(({ bytes, bytesToCopy }) => bytesToCopy < bytes)).toBe(true);
  expect((await verify(model, layout)).bytesChecked).toBe(3 * 780_000 + 9000);
  for (const drive of [a, b]) expect(Object.keys(snapshot(drive))).toHaveLength(5);
  expect(snapshot(model)).toEqual(before);
});

test.each([
  ["copies", "write", 1],
  ["copies", "write", 20],
  ["lists", "write", 3],
  ["lists", "write", 9],
  ["lists", "fsync", 10],
  ["copies", "sync", 30],
])("a drive that is full for %s at %s number %i leaves no damage", async (files, method, nth) => {
  const { model, a, fill } = setUp();
  const owner = files === "copies" ? fileHandle : nodeFs;
  const original = owner[method];
  const full = Object.assign(new Error("no space left on device"), { code: "ENOSPC" });
  let calls = 0;
  const onPlan = () =>
    !!vi.spyOn(owner, method).mockImplementation(function (...args) {
      if (++calls < nth) return original.apply(this, args);
      return files === "copies" ? Promise.reject(full) : args.at(-1)(full);
    });
  await expect(place(model, layout, { drives: [{ path: a }], onPlan })).rejects.toThrow("drive is full");
  vi.restoreAllMocks();
  expect(await verify(model, layout)).toMatchObject({ damaged: [], unreadableDrives: [] });
  await fill(a);
  expect(await verify(model, layout)).toMatchObject({ damaged: [], bytesChecked: 2 * 780_000 + 9000 });
});
