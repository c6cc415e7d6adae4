import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { verify } from "../index.ts";
import { userFolder } from "../system/user-folders.ts";
import { layout, overwrite, replicaFile, SLOT_BYTES, snapshot } from "./placement.test-support.ts";
import { open, setUp } from "./rig.test-support.ts";

// A folder named ssd… stands for a device of its own.
vi.mock("@k3-engine/io-scheduler", async (original) => ({
  ...(await original()),
  deviceOf: async (path) => /\/ssd[^/]*/.exec(fs.realpathSync(path))?.[0] ?? "internal",
}));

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
  const path = join(userFolder("state"), "checkpoints", (await open(model)).store.identity, "checksums.bin");
  fs.truncateSync(path, 100);
  overwrite(places["1.0"], Buffer.from("damage"));
  const warnings = [];
  expect((await verify(model, layout, { onWarning: (text) => warnings.push(text) })).damaged).toHaveLength(1);
  expect(warnings).toEqual([expect.stringContaining(`${path} is damaged`)]);
  overwrite({ path, offset: 12 }, Buffer.from([9]));
  await expect(verify(model, layout)).rejects.toThrow("found version 9");
});
