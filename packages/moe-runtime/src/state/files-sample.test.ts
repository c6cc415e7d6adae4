// A real key depends on the machine and on file times, so the sample has a fixed one, and a layout of its own.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32c } from "@k3-engine/io-scheduler";
import { createReferenceBackend } from "@k3-engine/kernels";
import fc from "fast-check";
import { expect, test } from "vitest";
import { damagedBytes, fuzzing } from "../../../../tools/fuzz.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { Sequence, StateLayout } from "../pass/sequence.ts";
import { Cache, Recurrent } from "../weights/spec.ts";
import { StateFiles } from "./files.ts";

const [name] = readdirSync(fixture("formats/states"));
const sample = readFileSync(fixture(`formats/states/${name}`));
const layout = new StateLayout([new Recurrent(2, 32), new Cache(4)]);
const whole = { tokens: [11, 22, 33], values: Array.from({ length: 64 + 3 * 4 }, (_, i) => i / 4), warnings: [] };

async function restore(folder, bytes) {
  rmSync(join(folder, name), { force: true });
  writeFileSync(join(folder, name), bytes);
  await using backend = createReferenceBackend();
  const warnings = [];
  const warn = (text) => warnings.push(text);
  const files = await StateFiles.open({ folder, maxBytes: 1e6, key: Buffer.alloc(32, 7), layout, backend, warn });
  using sequence = new Sequence(backend, layout);
  if (!(await files.find([11, 22, 33, 44], 0)?.load(sequence))) return { warnings };
  const reads = sequence.contents().map((x) => ({ kind: "read", x, into: new Float32Array(x.rows * x.columns) }));
  await backend.run(reads);
  return { tokens: sequence.tokens, values: reads.flatMap(({ into }) => [...into]), warnings };
}

test("the sample of version 1 is read whole", async () => {
  expect(await restore(scratchFolder(), sample)).toEqual(whole);
});

test("a later version is refused", async () => {
  const later = Buffer.from(sample);
  later.writeUInt32LE(2, 8);
  const warnings = [expect.stringContaining("expected version 1, found 2, which a later k3 wrote")];
  expect(await restore(scratchFolder(), later)).toEqual({ warnings });
});

test("a damaged file never gives a state, also if its header's checksum is made to fit", async () => {
  const folder = scratchFolder();
  const property = fc.asyncProperty(damagedBytes(sample), fc.boolean(), async (bytes, isResealed) => {
    if (isResealed && bytes.length >= 20)
      bytes.writeUInt32LE(crc32c(bytes.subarray(20, 20 + bytes.readUInt32LE(12))), 16);
    fc.pre(!bytes.equals(sample));
    const { values, warnings } = await restore(folder, bytes);
    expect(values).toBeUndefined();
    // A sound header of other tokens is another prompt's state.
    if (!isResealed) expect(warnings).toHaveLength(1);
    for (const text of warnings) expect(text).toMatch(/k3state: (it is|its header|expected|the piece at) /);
  });
  await fc.assert(property, fuzzing(200));
});
