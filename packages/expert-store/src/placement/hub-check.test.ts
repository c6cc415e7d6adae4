import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { recordFile } from "../hub/destination.ts";
import { verify } from "../index.ts";
import { isNotedDamaged } from "../system/damage-notes.ts";
import { layout, overwrite, writeCheckpoint } from "./placement.test-support.ts";
import { expectRightBytes, open, setUp } from "./rig.test-support.ts";

const shardsOf = (folder) => fs.readdirSync(folder).filter((name) => name.endsWith(".safetensors"));
const sha256 = (path) => createHash("sha256").update(fs.readFileSync(path)).digest("hex");

/** A folder as `pull` leaves it. */
async function pulled(folder) {
  const places = writeCheckpoint(folder);
  const files = shardsOf(folder).map((name) => {
    const path = join(folder, name);
    return { name, byteLength: fs.statSync(path).size, hash: sha256(path) };
  });
  const commits = { ["a".repeat(40)]: files };
  await recordFile.write(folder, { repo: "acme/model", revision: "main", commits, drives: [], checked: [] });
  return places;
}

test("a copied folder's damage is found by the hub's hash, and is neither recorded nor copied", async () => {
  const { model, a, fill } = setUp();
  const place = (await pulled(model))["2.3"];
  overwrite(place, Buffer.from("damage"));
  await expect(fill(a)).rejects.toThrow(`Expected the hub's hash for ${place.path}`);
  expect(await verify(model, layout)).toMatchObject({ bytesRecorded: 0, damaged: [{ path: place.path }] });
  expect(await isNotedDamaged(place.path)).toBe(true);

  writeCheckpoint(model);
  expect(await isNotedDamaged(place.path)).toBe(false);
  expect(await verify(model, layout)).toMatchObject({ bytesRecorded: 789_000, isPulled: true, damaged: [] });
  const phases = new Set();
  await verify(model, layout, { onProgress: ({ phase }) => phases.add(phase) });
  expect([...phases]).toEqual(["check"]);
});

test("in a new folder with the same hashes a difference is damage, which the mirror covers", async () => {
  const { root, model, a, fill } = setUp();
  await pulled(model);
  await fill(a);
  const copy = join(root, "copy");
  const place = (await pulled(copy))["2.3"];
  overwrite(place, Buffer.from("damage"));
  const { store } = await open(copy);
  expect(store.identity).toBe((await open(model)).store.identity);
  await expectRightBytes(store);
  expect((await verify(copy, layout)).damaged).toMatchObject([{ path: place.path, contents: ["expert 3 of layer 2"] }]);

  expect((await verify(copy, layout, { reset: true })).damaged).toEqual([]);
  expect(await isNotedDamaged(place.path)).toBe(false);
  expect(await verify(copy, layout)).toMatchObject({ isPulled: false, drives: [], damaged: [] });
});

test("checksums that were recorded from damaged bytes give way to the hub's hashes", async () => {
  const { model, places } = setUp();
  overwrite(places["2.3"], Buffer.from("damage"));
  await verify(model, layout);
  await pulled(model);
  expect((await verify(model, layout)).damaged).toEqual([]);
  await expectRightBytes((await open(model)).store);
});

test("another client's cache has the hashes in its blobs' names", async () => {
  const { root } = setUp();
  const folder = join(root, "snapshots", "a".repeat(40));
  const places = writeCheckpoint(folder);
  fs.mkdirSync(join(root, "blobs"));
  for (const name of shardsOf(folder)) {
    const blob = `../../blobs/${sha256(join(folder, name))}`;
    fs.renameSync(join(folder, name), join(folder, blob));
    fs.symlinkSync(blob, join(folder, name));
  }
  overwrite(places.head, Buffer.from("damage"));
  expect((await verify(folder, layout)).damaged).toMatchObject([{ path: places.head.path }]);
});
