import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { EXPERT_BYTES, noise, overwrite, replicaFile } from "../placement/placement.test-support.ts";
import { breakReads, expectRightBytes, open, setUp, stall } from "../placement/rig.test-support.ts";

// A folder named ssd… stands for a device of its own.
vi.mock("@k3-engine/io-scheduler", async (original) => ({
  ...(await original()),
  deviceOf: async (path) => /\/ssd[^/]*/.exec(fs.realpathSync(path))?.[0] ?? "internal",
}));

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
  const { store, warnings } = await open(model, [a]);
  expect(warnings).toEqual([]);
  overwrite(places["2.1"], noise("damage", EXPERT_BYTES));
  await expectRightBytes(store);
});

test.each([
  ["absent", (a) => fs.rmSync(a, { recursive: true }), "is absent"],
  ["damaged", (a) => overwrite({ path: replicaFile(a, "manifest.json"), offset: 900 }, Buffer.from("AAAA")), "damaged"],
  ["newer", (a) => overwrite({ path: replicaFile(a, "manifest.json"), offset: 34 }, Buffer.from("9")), "Update k3"],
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
