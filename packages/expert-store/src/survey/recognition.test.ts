import * as fs from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { place, verify } from "../index.ts";
import {
  EXPERT_BYTES,
  EXPERTS,
  layout,
  noise,
  overwrite,
  writeCheckpoint,
  writeLargeCheckpoint,
} from "../placement/placement.test-support.ts";
import { expectRightBytes, open, setUp } from "../placement/rig.test-support.ts";

// A folder named ssd… stands for a device of its own.
vi.mock("node:fs", async (original) => {
  const real = await original<typeof fs>();
  return { ...real, read: vi.fn(real.read) };
});
vi.mock("@k3-engine/io-scheduler", async (original) => ({
  ...(await original()),
  deviceOf: async (path) => /\/ssd[^/]*/.exec(fs.realpathSync(path))?.[0] ?? "internal",
}));

const identityOf = async (folder, needs = layout) => (await open(folder, [], needs)).store.identity;

function copyOf(folder, name) {
  fs.cpSync(folder, join(folder, "..", name), { recursive: true });
  return join(folder, "..", name);
}

const within = (folder, { path, offset }, further = 0) => ({
  path: join(folder, path.split("/").at(-1)),
  offset: offset + further,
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

test.each(["head", "embedding", "2.5"])("in a new folder, a change to %s makes another model", async (name) => {
  const { root, model, a, places, fill } = setUp();
  await fill(a);
  const tuned = copyOf(model, "tuned");
  overwrite(within(tuned, places[name], 8000), Buffer.from("tuned"));
  const { store, paths } = await open(tuned);
  expect(store.identity).not.toBe(await identityOf(model));
  expect(paths).toEqual([tuned]);
  const warnings = [];
  expect((await verify(tuned, layout, { onWarning: (text) => warnings.push(text) })).damaged).toEqual([]);
  expect(warnings).toEqual([expect.stringContaining("counts as another model")]);
  vi.stubEnv("XDG_STATE_HOME", join(root, "another computer"));
  expect(await identityOf(tuned)).toBe(store.identity);
});

test("a reset gives the identity that the same weights have anywhere", async () => {
  const { root, model, a, places, fill } = setUp();
  await fill(a);
  const base = await identityOf(model);
  await verify(model, layout, { reset: true });
  expect(await open(model)).toMatchObject({ store: { identity: base }, paths: [model, a] });

  overwrite(places["1.3"], Buffer.from("tuned"));
  expect(await open(model)).toMatchObject({
    store: { identity: base },
    warnings: [expect.stringContaining("--reset")],
  });
  expect((await verify(model, layout, { reset: true })).damaged).toEqual([]);
  const tuned = await identityOf(model);
  vi.stubEnv("XDG_STATE_HOME", join(root, "another computer"));
  expect([tuned === base, await identityOf(model)]).toEqual([false, tuned]);
});

test("the same weights in other shards have the same identity, and checksums of their own", async () => {
  const { root, model } = setUp();
  await verify(model, layout);
  const other = join(root, "resharded");
  writeCheckpoint(other, 1, 8);
  expect(await identityOf(other)).toBe(await identityOf(model));
  expect(await verify(other, layout)).toMatchObject({ bytesRecorded: 789_000, damaged: [] });
  expect(await verify(model, layout)).toMatchObject({ bytesChecked: 789_000, damaged: [] });
});

describe("a model that is too large to read at each start", () => {
  function setUpLarge() {
    const { root, a } = setUp();
    const model = join(root, "large");
    return { root, model, a, ...writeLargeCheckpoint(model) };
  }

  test("is told from its fine-tunes by a small part of its bytes", async () => {
    const { model, needs, places } = setUpLarge();
    const read = vi.mocked(fs.read).mockClear();
    const identities = [await identityOf(model, needs)];
    const bytesRead = read.mock.calls.reduce((sum, call) => sum + call[3], 0);
    expect(bytesRead).toBeGreaterThan(50_000);
    expect(bytesRead).toBeLessThan(200_000);
    for (const name of ["head", "embedding", "1.0", "3.11"]) {
      overwrite(places[name], noise("tuned", name === "embedding" ? 60_000 : name === "head" ? 9000 : EXPERT_BYTES));
      identities.push(await identityOf(model, needs));
    }
    expect(new Set(identities).size).toBe(5);
  });

  test("never reads its base's copies for a change between the samples", async () => {
    const { root, model, a, needs } = setUpLarge();
    await place(model, needs, { drives: [{ path: a }] });
    const tuned = join(root, "tuned");
    overwrite(writeLargeCheckpoint(tuned).places["2.0"], Buffer.from("tuned"));
    const before = await open(tuned, [], needs);
    expect(before).toMatchObject({ paths: [tuned], warnings: [expect.stringContaining("k3 verify")] });
    await expect(before.store.readExpert(2, 0)).rejects.toThrow("no good copy");

    expect((await verify(tuned, needs)).damaged).toEqual([]);
    const after = await open(tuned, [], needs);
    expect(after).toMatchObject({ paths: [tuned], warnings: [] });
    expect(Buffer.from((await after.store.readExpert(2, 0)).parts[0]).toString("latin1", 0, 5)).toBe("tuned");
    expect(await open(model, [], needs)).toMatchObject({ paths: [model, a], warnings: [] });
    expect(after.store.identity).not.toBe(await identityOf(model, needs));
  });
});
