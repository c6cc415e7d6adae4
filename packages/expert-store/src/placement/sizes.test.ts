import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { place, verify } from "../index.ts";
import { noise, replicaFile, safetensors } from "./placement.test-support.ts";
import { open, setUp } from "./rig.test-support.ts";

/** Each layer's experts are fused in two tensors, of other sizes in each layer. */
const partBytes = (layer) => [400_000 + 100_000 * layer, 200_000];
const need = (name, ...shape) => ({ name, dtypes: ["U8"], shape });
const tensorsOf = (layer) => partBytes(layer).map((bytes, part) => need(`${layer}.${part}`, 4, bytes));
const layout = {
  tensors: [need("huge", 20_000, 200), need("small", 3000, 200)],
  tables: ["huge", "small"],
  experts: { layers: [0, 1], count: 4, parts: (layer, slice) => tensorsOf(layer).map((part) => ({ ...part, slice })) },
};
const [EXPERTS_BYTES, TABLES_BYTES] = [4 * 1_300_000, 23_000 * 200];

function setUpSizes() {
  const { root, a } = setUp();
  const [model, header, contents] = [join(root, "sizes"), {}, []];
  let end = 0;
  for (const { name, shape } of [...layout.tensors, ...[0, 1].flatMap(tensorsOf)]) {
    contents.push(noise(name, shape[0] * shape[1]));
    header[name] = { dtype: "U8", shape, data_offsets: [end, end + shape[0] * shape[1]] };
    end += shape[0] * shape[1];
  }
  fs.mkdirSync(model);
  fs.writeFileSync(
    join(model, "model.safetensors"),
    Buffer.concat([safetensors(JSON.stringify(header), 0), ...contents]),
  );
  const fill = async (maxBytes) => (await place(model, layout, { drives: [{ path: a, maxBytes }] })).drives[0];
  return { model, a, fill, sizeOnDrive: () => fs.statSync(replicaFile(a, "copies-0.bin")).size };
}

test("a mirror of experts in several sizes takes hardly more than their bytes", async () => {
  const { model, fill, sizeOnDrive } = setUpSizes();
  expect(await fill()).toMatchObject({ isMirror: true, bytes: sizeOnDrive() });
  expect(sizeOnDrive()).toBeLessThan(1.02 * (EXPERTS_BYTES + TABLES_BYTES));
  expect(await verify(model, layout)).toMatchObject({ bytesChecked: 2 * (EXPERTS_BYTES + TABLES_BYTES), damaged: [] });
});

test("a drive follows each new size, and leaves out a table that does not fit", async () => {
  const { model, fill, sizeOnDrive } = setUpSizes();
  for (const [maxBytes, experts] of [
    [2.1e6, 3],
    [6.5e6, 8],
    [4.1e6, 6],
    [0.7e6, 1],
    [6.5e6, 8],
  ]) {
    expect(await fill(maxBytes)).toMatchObject({ isMirror: false, experts, bytes: sizeOnDrive() });
    expect(sizeOnDrive()).toBeLessThan(maxBytes);
    expect((await verify(model, layout)).damaged).toEqual([]);
  }
  expect(await fill(6.5e6)).toMatchObject({ bytesToCopy: 0 });
  expect((await verify(model, layout)).bytesChecked).toBe(2 * EXPERTS_BYTES + TABLES_BYTES + 3000 * 200);
  const { store } = await open(model, [], layout);
  const { bytes } = await store.readTensor("huge", { offset: 490_001, byteLength: 70_000 });
  expect(noise("huge", 560_001).subarray(490_001).equals(bytes)).toBe(true);
});
