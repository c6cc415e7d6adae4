import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { recordFile } from "./destination.ts";
import { A, B, C, expectWhole, NEEDED, noise, SMALL, setUp } from "./pull.test-support.ts";

const use = { folder: undefined, preferCache: true };
const INDEX = "model.safetensors.index.json";

/** As version 1 would have written it. */
async function withoutRefs(root, change = (record) => record) {
  await recordFile.write(root, change({ ...(await recordFile.read(root)), refs: undefined }));
}

test.each([1, 2])("another client's download does not move a name, with a record of version %i", async (version) => {
  const { hub, cached, pull } = await setUp();
  const first = await pull({ ...use, skipWeights: true });
  if (version === 1) await withoutRefs(cached);
  const newer = hub.commit({ ...NEEDED, [A]: noise("newer") });
  writeFileSync(join(cached, "refs/main"), newer);
  expect((await pull(use)).commit).toBe(first.commit);
  expectWhole(first.folder);
  expect(readFileSync(join(cached, "refs/main"), "utf8")).toBe(newer);
  expect((await pull(use)).commit).toBe(first.commit);
  await pull({ folder: undefined });
  expect((await pull(use)).commit).toBe(newer);
});

test("a commit that lacks shards pins nothing", async () => {
  const { hub, folder, pull } = await setUp();
  hub.commit({ ...SMALL, [A]: NEEDED[A] });
  await expect(pull()).rejects.toThrow("upload may be unfinished");
  hub.commit(NEEDED);
  await pull();
  expectWhole(folder);
});

test.each([undefined, "main"])("a folder that version 1 pinned during an upload moves on (%s)", async (revision) => {
  const { hub, folder, pull } = await setUp();
  await pull({ skipWeights: true });
  const unfinished = hub.commit({ ...SMALL, [A]: NEEDED[A] });
  await withoutRefs(folder, (record) => {
    const files = Object.values(record.commits)[0].filter(({ name }) => name !== B && name !== C);
    return { ...record, commits: { [unfinished]: files } };
  });
  const whole = { ...NEEDED, "config.json": Buffer.from('{"a":1}') };
  const commit = hub.commit(whole);
  expect(await pull({ revision })).toMatchObject({ commit });
  expectWhole(folder, whole);
});

test("a folder without a tokenizer takes a commit that adds it, and none that changes the weights", async () => {
  const { hub, folder, pull } = await setUp();
  const { "tokenizer.json": _, ...early } = NEEDED;
  hub.commit(early);
  await pull();
  hub.commit({ ...NEEDED, [A]: noise("newer") });
  await pull();
  expectWhole(folder, early);
  hub.commit(NEEDED);
  await pull();
  expectWhole(folder);
});

test("a name that was pinned before its weights were uploaded gets them", async () => {
  const { hub, pull } = await setUp();
  const { [INDEX]: _, ...early } = SMALL;
  hub.commit(early);
  await pull({ ...use, skipWeights: true });
  hub.commit(NEEDED);
  expectWhole((await pull(use)).folder);
});

test("a shard that holds only draft layers is left on the hub", async () => {
  const { hub, folder, pull } = await setUp();
  const weight_map = {
    ...{ "model.layers.7.norm.weight": A, "model.layers.78.eh_proj.weight": A, "model.layers.780.norm.weight": C },
    ...{ "model.layers.78.norm.weight": B, "mtp.0.norm.weight": B },
  };
  hub.commit({ ...NEEDED, [INDEX]: Buffer.from(JSON.stringify({ weight_map })) });
  await pull();
  expect([A, B, C].map((shard) => existsSync(join(folder, shard)))).toEqual([true, false, true]);
});
