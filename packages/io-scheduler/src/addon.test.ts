// The raw addon, without the checks of its TypeScript callers.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import * as bad from "../../../tools/bad-arguments.ts";
import { fuzzing } from "../../../tools/fuzz.ts";
import { scratchFolder } from "../../../tools/test-data.ts";
import { addon, END_OF_FILE } from "./addon.ts";

const { Reader, allocateSlab, warmSlab, isSlabWarm, discardSlab, crc32c, includesByte } = addon();
const NOT_BYTES = [...bad.NOT_VIEWS, new Float64Array(1), new DataView(new ArrayBuffer(8))];
const content = Buffer.from(Uint32Array.from({ length: 5001 }, (_, i) => i * 2654435761).buffer);

function open(pace?) {
  const path = join(scratchFolder(), "data.bin");
  writeFileSync(path, content);
  let report: (error: number) => void;
  const reader = new Reader(2, 1, (_, error) => report?.(error), pace);
  onTestFinished(() => reader.close());
  const outcome = () => new Promise((resolve) => (report = resolve));
  return { reader, path, outcome };
}

test("a reader refuses bad settings", () => {
  const make = (...args) => new Reader(...args).close();
  const counts = [...bad.NOT_WHOLE, 0, 2 ** 20];
  const rates = [...bad.NOT_WHOLE.slice(1), 0, 1];
  bad.expectRefusals(make, [1, 1, () => {}, undefined], counts, counts, bad.NOT_FUNCTIONS, rates);
});

test("a reader refuses bad reads, and all reads once it is closed", async () => {
  const { reader, path, outcome } = open();
  const good = [1, path, 0, new Uint8Array(8), false];
  const paths = [...bad.NOT_TEXT, `${path}\0`];
  const offsets = [...bad.NOT_WHOLE, 2 ** 53 - 4];
  const targets = [...NOT_BYTES, new Uint8Array(bad.resizable(8))];
  bad.expectRefusals(reader.submit.bind(reader), good, bad.NOT_WHOLE, paths, offsets, targets);
  expect(await outcome()).toBe(0);
  expect(bad.expectRefusals(reader.cancel.bind(reader), [1], bad.NOT_WHOLE)).toBe(false);
  expect(() => reader.submit.apply({}, good)).toThrow(TypeError);
  reader.close();
  expect(() => reader.submit(...good)).toThrow("found a closed one");
});

test("slabs and checksums refuse bad arguments", () => {
  expect(bad.expectRefusals(allocateSlab, [8], bad.NOT_WHOLE).byteLength).toBe(8);
  expect(() => allocateSlab(2 ** 52)).toThrow(/memory/i);
  expect(bad.expectRefusals(crc32c, [Buffer.from("123456789")], NOT_BYTES)).toBe(0xe3069283);
  const other = new Uint8Array(8192).fill(1);
  for (const call of [warmSlab, isSlabWarm, discardSlab]) bad.expectRefusals(call, [other.buffer], bad.NOT_TEXT);
  expect(other.includes(0)).toBe(false);
});

test("a search finds a byte anywhere in its views, and nowhere beside them", async () => {
  const bytes = new Uint8Array(allocateSlab(9000)).fill(255).fill(0, 3, 8003);
  const views = [bytes.subarray(3, 4000), new Uint8Array(0), bytes.subarray(4000, 8003)];
  expect(await includesByte(views, 255)).toBe(false);
  for (const at of [3, 3999, 4000, 8002]) {
    bytes[at] = 7;
    expect([await includesByte(views, 7), await includesByte(views, 6)]).toEqual([true, false]);
    bytes[at] = 0;
  }
});

test("a search refuses bad arguments", () => {
  const resizable = new Uint8Array(new ArrayBuffer(8, { maxByteLength: 16 }));
  for (const view of [...NOT_BYTES, resizable]) expect(() => includesByte([view], 0)).toThrow("Expected");
  for (const byte of [...bad.NOT_WHOLE, 256]) expect(() => includesByte([], byte)).toThrow("Expected");
  expect(() => includesByte(new Uint8Array(8), 0)).toThrow("an array of views");
});

test.each([undefined, 1e12])("at pace %s, a read fills its view and no more, or reports the end", async (pace) => {
  const { reader, path, outcome } = open(pace);
  const detached = new Uint8Array(64);
  bad.detach(detached.buffer);
  reader.submit(0, path, 5, detached, true);
  expect(await outcome()).toBe(0);

  const slab = new Uint8Array(allocateSlab(32_768));
  const offsets = fc.oneof(fc.nat(21_000), fc.constantFrom(2 ** 31, 2 ** 32, 2 ** 53 - 20_000));
  const read = async (offset, length, skew) => {
    const start = (offset % 4096) + skew;
    const want = Buffer.from(slab.fill(7));
    reader.submit(1, path, offset, slab.subarray(start, start + length), true);
    const fits = offset + length <= content.length;
    expect(await outcome()).toBe(fits ? 0 : END_OF_FILE);
    want.set(fits ? content.subarray(offset, offset + length) : slab.subarray(start, start + length), start);
    expect(want.equals(slab)).toBe(true);
  };
  await fc.assert(fc.asyncProperty(offsets, fc.integer({ min: 1, max: 16_000 }), fc.nat(1), read), fuzzing(150));
});
