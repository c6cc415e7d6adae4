// Packed BF16 against the plain BF16 that it is made from.
import assert from "node:assert/strict";
import type { Tensor, Weights } from "../backend.ts";
import { bytesOf, FORMATS, weightBytes } from "../formats.ts";
import type { Op } from "../ops.ts";
import { UNPACKABLE } from "../packed-bf16.ts";
import type { Cases } from "./checks.ts";
import { assertSameBits, type Rig, wordsOf } from "./rig.ts";

/** Packs on the backend, and checks that every row comes back whole but those whose numbers it returns. */
async function pack(rig: Rig, bits: Uint16Array, columns: number): Promise<[Weights, Weights, number[]]> {
  const rows = bits.length / columns;
  const bytes = weightBytes("packedBf16", rows, columns);
  const plain: Weights = { format: "bf16", rows, columns, values: rig.wrap(bits) };
  const room = rig.output(1, bytes.values / 4 + 1);
  const values = { ...room, byteOffset: room.byteOffset + (room.byteOffset % 8) };
  const packed: Weights = { format: "packedBf16", rows, columns, values, scales: rig.output(1, bytes.scales / 4) };
  await rig.runBoth({ kind: "pack", weights: plain, out: packed });
  for (const words of wordsOf(packed)) assertSameBits(rig.got(words), rig.want(words), `pack ${rows} x ${columns}`);

  const [codes, lists] = wordsOf(packed).map((words) => bytesOf(rig.got(words)));
  const [got, want] = [new Float32Array(columns), new Float32Array(columns)];
  const unpackable: number[] = [];
  for (let r = 0; r < rows; r++) {
    const list = lists.subarray((r * bytes.scales) / rows);
    FORMATS.packedBf16.decode(codes.subarray((r * bytes.values) / rows), list, got);
    FORMATS.bf16.decode(bytesOf(bits.subarray(r * columns)), list, want);
    if (list[2] + 256 * list[3] === UNPACKABLE) unpackable.push(r);
    else assertSameBits(got, want, `row ${r}, unpacked`);
  }
  return [plain, packed, unpackable];
}

export const packedCases: Cases = {
  async "pack: every 16-bit pattern, among its like and as an outlier"(rig) {
    const alike = new Uint16Array(2 ** 16).map((_, i) => (i >> 1) | (i << 15));
    for (const columns of [128, 4096]) assert.deepEqual((await pack(rig, alike, columns))[2], []);
    // Rows of 1.0, each with 7 of the patterns below 2^16. Larger ones do not pack in the same row as these.
    const apart = new Uint16Array(2 ** 15).fill(0x3f80);
    for (let i = 0; i < 7 * 32; i++) apart[(i % 32) * 1024 + Math.floor(rig.random() * 1024)] = alike[i * 163];
    assert.deepEqual((await pack(rig, apart, 1024))[2], []);
  },

  async "pack: a row with more outliers than its list holds is marked"(rig) {
    const rows: ((column: number) => number)[] = [
      (c) => (c % 170 === 3 ? 0 : 0x3f80),
      (c) => (c % 130 === 3 ? 0x8000 : 0x3f80),
      (c) => (c % 100 === 3 ? 0 : 0x3f80),
      () => 65536 * rig.random(),
      () => 0,
      // One huge weight would make outliers of all others.
      (c) => (c === 543 ? 0x4b00 : 0x3f80 + (c % 256)),
    ];
    const bits = new Uint16Array(rows.length * 544).map((_, i) => rows[Math.floor(i / 544)](i % 544));
    assert.deepEqual((await pack(rig, bits, 544))[2], [1, 2, 3]);
  },

  async "pack: products give the bits of plain BF16"(rig) {
    for (const [rows, outputs, columns] of [
      [1, 22, 4256],
      [2, 10, 1184],
      [3, 62, 544],
      [13, 62, 544],
      [6, 10, 1184],
    ]) {
      const bits = FORMATS.bf16.sample(outputs, columns, 1, () => rig.noise())[0] as Uint16Array;
      // Outliers that are large enough to show, at both ends of a row and side by side.
      for (let r = 0; r < outputs; r++) {
        const places = r % 3 === 0 ? [0, columns - 1] : [r * 37, r * 37 + 1, r * 37 + 16];
        if (r % 4 > 0) for (const column of places) bits[r * columns + (column % columns)] = 0x4800 + r;
      }
      const [plain, packed, unpackable] = await pack(rig, bits, columns);
      assert.deepEqual(unpackable, []);
      const [heads, keyRows] = [2, outputs / 2 - 2];
      const [x, perHead, queries] = [columns, heads * columns, heads * keyRows].map((width) => rig.tensor(rows, width));
      const products = (weights: Weights): (Op & { out: Tensor })[] => [
        { kind: "linear", x, weights, exact: true, out: rig.output(rows, outputs) },
        { kind: "expandValues", x: perHead, weights, heads, keyRows, out: rig.output(rows, heads * 2) },
        { kind: "absorbKeys", x: queries, weights, heads, keyRows, out: rig.output(rows, heads * columns) },
      ];
      const [got, want] = [products(packed), products(plain)];
      await rig.run(...got, ...want);
      for (const [i, { kind, out }] of got.entries()) {
        assertSameBits(rig.got(out), rig.got(want[i].out), `${kind} of ${rows} rows`);
      }
    }
  },
};
