// A real key depends on the machine and on file times, so the sample has a fixed one, and a layout of its own.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32c } from "@k3-engine/io-scheduler";
import { createReferenceBackend } from "@k3-engine/kernels";
import fc from "fast-check";
import { expect, test } from "vitest";
import { damagedBytes, fuzzing } from "../../../../tools/fuzz.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { StateFiles } from "./files.ts";
import { Sequence } from "./sequence.ts";
import { Cache, Recurrent, StateLayout } from "./state.ts";

const name = "0707070707070707-d4f017ed88a4dbe4.k3state";
const samples = [
  { version: 1, sample: readFileSync(fixture(`formats/states/${name}`)), digests: [] },
  {
    version: 2,
    sample: readFileSync(fixture("formats/states/0707070707070707-0000000000000002.k3state")),
    digests: [{ start: 1, sha256: "ab".repeat(32) }],
  },
];
const layout = new StateLayout([new Recurrent(2, 32), new Cache(4)]);
const whole = { tokens: [11, 22, 33], values: Array.from({ length: 64 + 3 * 4 }, (_, i) => i / 4), warnings: [] };

async function restore(folder, bytes, digests = []) {
  rmSync(join(folder, name), { force: true });
  writeFileSync(join(folder, name), bytes);
  await using backend = createReferenceBackend();
  const warnings = [];
  const warn = (text) => warnings.push(text);
  const files = await StateFiles.open({ folder, maxBytes: 1e6, key: Buffer.alloc(32, 7), layout, backend, warn });
  using sequence = new Sequence(backend, layout);
  if (!(await files.find({ tokens: [11, 22, 33, 44], digests }, 0)?.load(sequence))) return { warnings };
  const reads = sequence.contents().map((x) => ({ kind: "read", x, into: new Float32Array(x.rows * x.columns) }));
  await backend.run(reads);
  return { tokens: sequence.tokens, values: reads.flatMap(({ into }) => [...into]), warnings };
}

test.each(samples)("the sample of version $version is read whole", async ({ sample, digests }) => {
  expect(await restore(scratchFolder(), sample, digests)).toEqual(whole);
  expect(await restore(scratchFolder(), sample, [{ start: 1, sha256: "cd".repeat(32) }])).toEqual({ warnings: [] });
});

test("a file of version 1 that was computed from a prefix of zeros is removed", async () => {
  const bytes = Buffer.from(samples[0].sample);
  const body = bytes.subarray(64, -4);
  body.fill(0, 4 * 64, 4 * 68);
  bytes.writeUInt32LE(crc32c(Buffer.concat([bytes.subarray(16, 20), body])), bytes.length - 4);
  const folder = scratchFolder();
  expect(await restore(folder, bytes)).toEqual({ warnings: [expect.stringContaining("zeros in place of")] });
  expect(existsSync(join(folder, name))).toBe(false);
});

test("a later version is refused", async () => {
  const later = Buffer.from(samples[1].sample);
  later.writeUInt32LE(3, 8);
  const warnings = [expect.stringContaining("expected version 2, found 3, which a later k3 wrote")];
  expect(await restore(scratchFolder(), later)).toEqual({ warnings });
});

test.each(samples)("damage to version $version never gives a state, even resealed", async ({ sample, digests }) => {
  const folder = scratchFolder();
  const property = fc.asyncProperty(damagedBytes(sample), fc.boolean(), async (bytes, isResealed) => {
    if (isResealed && bytes.length >= 20)
      bytes.writeUInt32LE(crc32c(bytes.subarray(20, 20 + bytes.readUInt32LE(12))), 16);
    fc.pre(!bytes.equals(sample));
    const { values, warnings } = await restore(folder, bytes, digests);
    expect(values).toBeUndefined();
    // A sound header of other tokens is another prompt's state.
    if (!isResealed) expect(warnings).toHaveLength(1);
    for (const text of warnings) expect(text).toMatch(/k3state: (it is|its header|expected|the piece at) /);
  });
  await fc.assert(property, fuzzing(200));
});
