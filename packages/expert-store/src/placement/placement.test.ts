import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { open as openFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { NativeDrive } from "@k3-engine/io-scheduler";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { repository, scratchFolder } from "../../../../tools/test-data.ts";
import { CheckpointError, forgetDrives, openStore, place, verify } from "../index.ts";
import { userFolder } from "../system/user-folders.ts";
import {
  EXPERT_BYTES,
  EXPERTS,
  LAYERS,
  layout,
  listedOn,
  noise,
  overwrite,
  ROW_BYTES,
  ROWS,
  replicaFile,
  SLOT_BYTES,
  safetensors,
  sizeFor,
  snapshot,
  writeCheckpoint,
} from "./placement.test-support.ts";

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
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  free.bytes = undefined;
});

const ALL = LAYERS.flatMap((layer) => Array.from({ length: EXPERTS }, (_, expert) => [layer, expert]));
const handle = await openFile(process.execPath);
const fileHandle = Object.getPrototypeOf(handle);
await handle.close();

function setUp() {
  const root = scratchFolder();
  vi.stubEnv("XDG_STATE_HOME", join(root, "state"));
  const [model, a, b] = ["model", "ssd-a", "ssd-b"].map((name) => join(root, name));
  const places = writeCheckpoint(model);
  const fill = (...drives) => place(model, layout, { drives: drives.map((d) => (d.path ? d : { path: d })) });
  return { root, model, a, b, places, fill };
}

async function open(model, drives = []) {
  const warnings = [];
  const store = await openStore(model, { ...layout, drives, onWarning: (text) => warnings.push(text) });
  const close = () => store[Symbol.asyncDispose]();
  onTestFinished(close);
  return { store, warnings, close, paths: store.stats().drives.map(({ path }) => path) };
}

async function expectRightBytes(store, seed = 1) {
  const leases = await Promise.all(ALL.map(([layer, expert]) => store.readExpert(layer, expert)));
  const wrong = ALL.filter((at, i) => !noise(at.join("."), EXPERT_BYTES, seed).equals(leases[i].parts[0]));
  expect(wrong).toEqual([]);
  const table = noise("embedding", ROWS * ROW_BYTES, seed);
  expect(table.equals((await store.readTensor("embedding")).bytes)).toBe(true);
  const row = await store.readTensor("embedding", { offset: 299 * ROW_BYTES, byteLength: ROW_BYTES });
  expect(table.subarray(-ROW_BYTES).equals(row.bytes)).toBe(true);
  for (const lease of [...leases, row]) lease.release();
}

/** Replaces the reads of every file below a folder. */
function breakReads(folder, instead) {
  const read = NativeDrive.prototype.read;
  return vi.spyOn(NativeDrive.prototype, "read").mockImplementation(function (extent, into, options) {
    return extent.path.startsWith(folder) ? instead(extent, into) : read.call(this, extent, into, options);
  });
}
const stall = () => new Promise(() => {});
const fail = async ({ path }) => Promise.reject(Object.assign(new Error(`Cannot read ${path}.`), { code: "EIO" }));
const zeros = async (_, into) => void into.fill(0);

describe("reading", () => {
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
});

describe("finding drives", () => {
  test("a moved drive and a moved checkpoint are found", async () => {
    const { root, model, a, fill } = setUp();
    fs.mkdirSync(a);
    await fill(join(a, "k3"));
    fs.renameSync(a, `${a} 1`);
    fs.renameSync(model, join(root, "moved"));
    expect(await open(join(root, "moved"))).toMatchObject({ paths: [join(root, "moved"), `${a} 1/k3`], warnings: [] });
  });

  test("a given drive brings its checksums to a computer that has none", async () => {
    const { root, model, a, places, fill } = setUp();
    await fill(a);
    fs.rmSync(join(root, "state"), { recursive: true });
    overwrite(places["2.1"], noise("damage", EXPERT_BYTES));
    const { store, warnings } = await open(model, [a]);
    expect(warnings).toEqual([]);
    await expectRightBytes(store);
  });

  test.each([
    ["absent", (a) => fs.rmSync(a, { recursive: true }), "is absent"],
    [
      "damaged",
      (a) => overwrite({ path: replicaFile(a, "manifest.json"), offset: 900 }, Buffer.from("AAAA")),
      "damaged",
    ],
    ["newer", (a) => overwrite({ path: replicaFile(a, "manifest.json"), offset: 34 }, Buffer.from("2")), "Update k3"],
    ["stalled", (a) => breakReads(a, stall), "has stalled"],
  ])("a drive that is %s at the start is a warning", async (_, spoil, words) => {
    const { model, a, b, fill } = setUp();
    await fill(a, b);
    spoil(a);
    for (const { store, warnings, paths } of await Promise.all([open(model), open(model, [a])])) {
      expect(warnings).toEqual([expect.stringContaining(words)]);
      expect(paths).toEqual([model, b]);
      await expectRightBytes(store);
    }
  });

  test("other weights under the same headers get neither copies nor checksums", async () => {
    const { root, model, a, fill } = setUp();
    await fill(a);
    const { identity } = (await open(model)).store;
    writeCheckpoint(join(root, "other"), 2);
    await expect(open(join(root, "other"), [a])).rejects.toThrow(/found none.*k3 place/);

    writeCheckpoint(model, 2);
    const { store, warnings, paths } = await open(model);
    await expectRightBytes(store, 2);
    expect(store.identity).not.toBe(identity);
    expect(paths).toEqual([model]);
    expect(warnings).toEqual([expect.stringContaining("stale")]);
    await fill(a);
    await expectRightBytes((await open(model)).store, 2);
  });

  test("one replaced layer is never guessed at, and a reset accepts it", async () => {
    const { root, model, a, places, fill } = setUp();
    await fill(a);
    fs.copyFileSync(writeCheckpoint(join(root, "other"), 2)["2.0"].path, places["2.0"].path);
    const { store, warnings } = await open(model);
    expect(warnings[0]).toContain("--reset");
    await expect(store.readExpert(2, 0)).rejects.toThrow("no good copy");
    await expect(fill(a)).rejects.toThrow("k3 verify");
    expect((await verify(model, layout)).damaged).toMatchObject([{ path: places["2.0"].path }]);

    expect((await verify(model, layout, { reset: true })).damaged).toEqual([]);
    const after = await open(model);
    expect(noise("2.0", EXPERT_BYTES, 2).equals((await after.store.readExpert(2, 0)).parts[0])).toBe(true);
    expect(after).toMatchObject({ warnings: [], paths: [model] });
  });

  test("a zeroed layer is damage, and the mirror covers it", async () => {
    const { model, a, places, fill } = setUp();
    await fill(a);
    overwrite(places["2.0"], Buffer.alloc(EXPERTS * EXPERT_BYTES));
    await expectRightBytes((await open(model)).store);
  });
});

describe("place", () => {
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
    for (const drive of [a, b]) expect(Object.keys(snapshot(drive))).toHaveLength(4);
    expect(snapshot(model)).toEqual(before);
  });

  test.each([
    ["write", 1],
    ["write", 20],
    ["writeFile", 3],
    ["writeFile", 9],
    ["sync", 30],
  ])("a drive that is full at %s number %i leaves no damage", async (method, nth) => {
    const { model, a, fill } = setUp();
    const original = fileHandle[method];
    let calls = 0;
    const onPlan = () =>
      !!vi.spyOn(fileHandle, method).mockImplementation(function (...args) {
        if (++calls < nth) return original.apply(this, args);
        return Promise.reject(Object.assign(new Error("no space left on device"), { code: "ENOSPC" }));
      });
    await expect(place(model, layout, { drives: [{ path: a }], onPlan })).rejects.toThrow("drive is full");
    vi.restoreAllMocks();
    expect(await verify(model, layout)).toMatchObject({ damaged: [], unreadableDrives: [] });
    await fill(a);
    expect(await verify(model, layout)).toMatchObject({ damaged: [], bytesChecked: 2 * 780_000 + 9000 });
  });
});

describe("verify", () => {
  test("repairs copies, and only names the checkpoint's own files", async () => {
    const { model, a, b, places, fill } = setUp();
    await fill(a, b);
    overwrite({ path: replicaFile(a, "copies-0.bin"), offset: 38 * SLOT_BYTES + 5000 }, Buffer.from("damage"));
    fs.rmSync(replicaFile(b, "copies-0.bin"));
    overwrite(places["1.0"], Buffer.from("damage"));
    overwrite(places.head, Buffer.from("damage"));
    const before = snapshot(model);
    const own = [
      { path: places["1.0"].path, isCopy: false, isRepaired: false, contents: ["expert 0 of layer 1"] },
      { path: places.head.path, isCopy: false, isRepaired: false, contents: ["head"] },
    ];
    for (const repair of [false, true]) {
      const { damaged } = await verify(model, layout, { repair });
      expect(damaged.filter(({ isCopy }) => !isCopy)).toMatchObject(own);
      expect(damaged.filter(({ isCopy }) => isCopy)).toMatchObject([
        { path: replicaFile(b, "copies-0.bin"), isRepaired: repair },
        { path: replicaFile(a, "copies-0.bin"), isRepaired: repair, contents: ["embedding"] },
      ]);
    }
    expect((await verify(model, layout)).damaged).toMatchObject(own);
    expect(snapshot(model)).toEqual(before);
  });

  test("damaged checksums come back from a drive, and newer ones are left alone", async () => {
    const { model, a, places, fill } = setUp();
    await fill(a);
    const path = join(userFolder("state"), "checkpoints", (await open(model)).store.identity, "checksums.json");
    fs.truncateSync(path, 100);
    overwrite(places["1.0"], Buffer.from("damage"));
    const warnings = [];
    expect((await verify(model, layout, { onWarning: (text) => warnings.push(text) })).damaged).toHaveLength(1);
    expect(warnings).toEqual([expect.stringContaining(`${path} is damaged`)]);
    fs.writeFileSync(path, fs.readFileSync(path, "utf8").replace('"version":1', '"version":2'));
    await expect(verify(model, layout)).rejects.toThrow("found version 2");
  });
});
