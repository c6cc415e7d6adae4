// The samples in fixtures/formats/placement* are of the seeded checkpoint, with two experts on one drive.
import { cpSync, readFileSync, realpathSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { damagedBytes, damagedJson, fuzzing } from "../../../../tools/fuzz.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { openSource } from "../checkpoint/source.ts";
import { CheckpointError, openStore, place, verify } from "../index.ts";
import { EXPERT_BYTES, layout, noise, overwrite, writeCheckpoint } from "../placement/placement.test-support.ts";
import { damageFile } from "../system/damage-notes.ts";
import { Checksums } from "./checksums.ts";
import { manifestFile, markerFile } from "./copy-set.ts";
import { Inventory } from "./inventory.ts";
import { drivesFile, identityFile } from "./record.ts";
import { useFile } from "./use.ts";
import { formerChecksumsFile } from "./version-1.ts";

const ID = "cb230831ebf38796";
const RECORD = `state/k3/checkpoints/${ID}`;

afterEach(() => vi.unstubAllEnvs());

function setUp(sample = "placement") {
  const root = scratchFolder();
  cpSync(fixture(`formats/${sample}`), root, { recursive: true });
  vi.stubEnv("XDG_STATE_HOME", join(root, "state"));
  const [model, drive] = [join(root, "model"), join(root, "drive")];
  return { root, model, drive, places: writeCheckpoint(model) };
}

function refused(error) {
  if (!(error instanceof CheckpointError)) throw error;
}

test("the samples give a checkpoint its identity, checksums, use and copies", async () => {
  const { model, drive, places } = setUp();
  const warnings = [];
  const options = { drives: [drive], onWarning: (text) => warnings.push(text) };
  const plan = await place(model, layout, { ...options, drives: [{ path: drive }], dryRun: true });
  expect(plan).toMatchObject({ recordedReads: 2, bytesToChecksum: 0 });
  const bytesChecked = 789_000 + 2 * EXPERT_BYTES;
  expect(await verify(model, layout, options)).toMatchObject({ bytesRecorded: 0, bytesChecked, damaged: [] });
  // Found with no flag, since its marker is the remembered one.
  overwrite(places["2.7"], Buffer.alloc(100));
  await using store = await openStore(model, { ...layout, onWarning: options.onWarning });
  expect([store.formerIdentity, warnings]).toEqual([ID, [expect.stringContaining("counts as damage")]]);
  expect(noise("2.7", EXPERT_BYTES).equals((await store.readExpert(2, 7)).parts[0])).toBe(true);
});

test("a drive of version 1 serves a computer without records, and one that has made its own", async () => {
  const { root, model, drive } = setUp();
  rmSync(join(root, "state"), { recursive: true });
  const replan = async () => (await place(model, layout, { drives: [{ path: drive, maxBytes: 61_440 }] })).drives;
  vi.stubEnv("XDG_STATE_HOME", join(root, "own"));
  await verify(model, layout);
  expect(await verify(model, layout, { drives: [drive] })).toMatchObject({ drives: [drive], damaged: [] });
  vi.stubEnv("XDG_STATE_HOME", join(root, "none"));
  expect(await replan()).toMatchObject([{ experts: 2, bytesToCopy: 0 }]);
  expect((await manifestFile.read(join(drive, `k3-${ID}`))).samples).toBeDefined();
});

test.each(["head", "2.5"])(
  "a fine-tune of %s with the samples of version 1 adopts nothing of its base",
  async (name) => {
    const { root, model, drive } = setUp();
    const tuned = join(root, "tuned");
    overwrite(writeCheckpoint(tuned)[name], Buffer.from("tuned"));
    for (const state of ["state", "lost"]) {
      vi.stubEnv("XDG_STATE_HOME", join(root, state));
      await expect(openStore(tuned, { ...layout, drives: [drive] })).rejects.toThrow("found none");
    }
    vi.stubEnv("XDG_STATE_HOME", join(root, "state"));
    expect(await verify(tuned, layout)).toMatchObject({ bytesRecorded: 789_000, drives: [], damaged: [] });
    await using ofTuned = await openStore(tuned, layout);
    await using ofBase = await openStore(model, layout);
    expect([ofTuned.formerIdentity, ofBase.formerIdentity]).toEqual([undefined, ID]);
    expect(ofTuned.identity).not.toBe(ofBase.identity);
    vi.stubEnv("XDG_STATE_HOME", join(root, "lost"));
    await using fresh = await openStore(model, layout);
    expect([fresh.identity, fresh.formerIdentity]).toEqual([ofBase.identity, ID]);
  },
);

test("a fine-tune that version 1 listed after its base is another model, and damage to the base is damage", async () => {
  const { root, model, places } = setUp();
  const tuned = join(root, "tuned");
  overwrite(writeCheckpoint(tuned)["2.5"], Buffer.from("tuned"));
  overwrite(places["2.5"], Buffer.from("damage"));
  const homes = [model, tuned].map((folder) => ({ folder: realpathSync(folder), furtherFolders: [] }));
  await identityFile.write(join(root, RECORD), { ...(await identityFile.read(join(root, RECORD))), homes });
  expect(await verify(tuned, layout)).toMatchObject({ bytesRecorded: 789_000, drives: [], damaged: [] });
  expect((await verify(model, layout)).damaged).toMatchObject([{ contents: ["expert 5 of layer 2"] }]);
});

test("the samples of version 2 open whole", async () => {
  const { model, drive } = setUp("placement-2");
  const plan = await place(model, layout, { drives: [{ path: drive, maxBytes: 61_440 }], dryRun: true });
  expect(plan).toMatchObject({ recordedReads: 2, bytesToChecksum: 0, drives: [{ experts: 2, bytesToCopy: 0 }] });
  const bytesChecked = 789_000 + 2 * EXPERT_BYTES;
  expect(await verify(model, layout, { drives: [drive] })).toMatchObject({ bytesChecked, damaged: [] });
  await using store = await openStore(model, layout);
  expect(store.identity).toBe("0ed0317bda9f4a45");
  const { files } = await damageFile.read(fixture("formats/placement-2/state/k3"));
  expect(Object.keys(files)).toEqual(["/example/model/model-1.safetensors"]);
});

test("checksums.bin with damaged bytes is refused, or unchanged", async () => {
  const { model } = setUp();
  const inventory = new Inventory(await openSource(model, layout, []), layout);
  const sample = fixture("formats/placement-2/drive/k3-0ed0317bda9f4a45");
  const [folder, expected] = [scratchFolder(), (await Checksums.read(sample, inventory)).toJSON()];
  const property = fc.asyncProperty(damagedBytes(readFileSync(join(sample, "checksums.bin"))), async (bytes) => {
    writeFileSync(join(folder, "checksums.bin"), bytes);
    expect((await Checksums.read(folder, inventory).catch(refused))?.toJSON() ?? expected).toBe(expected);
  });
  await fc.assert(property, fuzzing(60));
});

describe.each([
  ...[identityFile, formerChecksumsFile, drivesFile, useFile].map((file) => [file.name, file, RECORD]),
  [markerFile.name, markerFile, "drive"],
  [manifestFile.name, manifestFile, `drive/k3-${ID}`],
])("%s", (name, file, below) => {
  const sample = readFileSync(fixture(`formats/placement/${below}/${name}`));
  const json = JSON.parse(sample.toString());

  test("is read whole, and refused if it is newer, too large or too deep", async () => {
    expect(await file.read(fixture(`formats/placement/${below}`))).toEqual(json.body);
    const folder = scratchFolder();
    writeFileSync(join(folder, name), JSON.stringify({ ...json, version: 9 }));
    await expect(file.read(folder)).rejects.toThrow("found version 9. Update k3.");
    truncateSync(join(folder, name), 2 ** 26 + 1);
    await expect(file.read(folder)).rejects.toThrow("the limit is 67108864");
    const nested = "[".repeat(100_000) + "]".repeat(100_000);
    writeFileSync(join(folder, name), sample.toString().replace('"body":{', `"body":{"x":${nested},`));
    await expect(file.read(folder)).rejects.toThrow("is damaged");
  });

  test("with damaged bytes is refused, or unchanged", async () => {
    const folder = scratchFolder();
    const property = fc.asyncProperty(damagedBytes(sample), async (bytes) => {
      writeFileSync(join(folder, name), bytes);
      expect((await file.read(folder).catch(refused)) ?? json.body).toEqual(json.body);
    });
    await fc.assert(property, fuzzing(60));
  });

  test("with other contents under a right checksum never gives a wrong byte", async () => {
    const { root, model, drive } = setUp();
    const property = fc.asyncProperty(damagedJson(json.body), async (body) => {
      await file.write(join(root, below), body);
      const plan = await place(model, layout, { drives: [{ path: drive }], dryRun: true }).catch(refused);
      if (plan) expect(plan.bytesPerSecond.planned).toBeGreaterThan(0);
      await using store = await openStore(model, { ...layout, drives: [drive] }).catch(refused);
      const lease = await store?.readExpert(2, 7).catch(refused);
      if (lease) expect(noise("2.7", EXPERT_BYTES).equals(lease.parts[0])).toBe(true);
    });
    await fc.assert(property, fuzzing(10));
  });
});
