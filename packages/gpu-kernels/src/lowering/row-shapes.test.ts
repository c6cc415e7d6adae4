// Shapes that the conformance suite does not reach: K3's own, the other kernel variants, and very long strides.
import type { Backend, Op, Tensor } from "@k3-engine/kernels";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { assertAgrees, assertClose, ELEMENTWISE, relative, SUMMED } from "../../../kernels/src/conformance/checks.ts";
import { assertSameBits, columnsOf, Rig, rowsOf } from "../../../kernels/src/conformance/rig.ts";
import { createEmulatedBackend } from "../emulated.test-support.ts";
import { lowerSequence } from "./sequence.ts";

// Three rows of a few hundred positions then take large tiles, and one row takes small ones.
vi.mock("./row-limits.ts", async (original) => ({ ...(await original<object>()), LEAST_LARGE_TILES: 8 }));
vi.setConfig({ testTimeout: 60_000 });

let backend: Backend;
let rig: Rig;
beforeAll(async () => {
  backend = await createEmulatedBackend({ checkAccesses: true });
}, 300_000);
afterAll(() => backend?.[Symbol.asyncDispose]());
beforeEach(() => {
  rig = new Rig(backend);
});
afterEach(() => rig.free());

/** Lowers without running. */
function plan(op: Op<"attend" | "deltaRule">): { kernels: string[]; temporaryBytes: number } {
  const found = { kernels: [] as string[], temporaryBytes: 0 };
  lowerSequence(op, {
    dispatch: ({ kernel }) => found.kernels.push(kernel),
    temporary(byteLength) {
      found.temporaryBytes += byteLength;
      return { memory: op.out.memory, byteOffset: 0, byteLength };
    },
    upload: () => expect.unreachable(),
  });
  return found;
}

function attendOp(keys: Tensor, values: Tensor, rows: number, heads: number, kvHeads: number): Op<"attend"> {
  const q = rig.tensor(rows, (heads * keys.columns) / kvHeads);
  const out = rig.output(rows, (heads * values.columns) / kvHeads);
  return { kind: "attend", q, keys, values, heads, kvHeads, scale: Math.sqrt(kvHeads / keys.columns), out };
}

function rowAlone(op: Op<"attend">, row: number): Op<"attend"> {
  const [keys, values] = [op.keys, op.values].map((x) => rowsOf(x, 0, x.rows - op.q.rows + row + 1));
  return { ...op, q: rowsOf(op.q, row, 1), keys, values, out: rig.output(1, op.out.columns) };
}

test.each([
  { name: "K3's heads", heads: 96, kvHeads: 1, keyWidth: 576, valueWidth: 512 },
  { name: "ragged heads", heads: 193, kvHeads: 2, keyWidth: 37, valueWidth: 131 },
])("attend gives the same bits on both tile sizes: $name", async ({ heads, kvHeads, keyWidth, valueWidth }) => {
  const keys = rig.tensor(258, kvHeads * keyWidth);
  const values = kvHeads === 1 ? columnsOf(keys, 0, valueWidth) : rig.tensor(258, kvHeads * valueWidth);
  const op = attendOp(keys, values, 3, heads, kvHeads);
  expect(plan(op).kernels).toContain("attend_scores_large");
  await assertAgrees(rig, op, relative(SUMMED));
  for (const row of [0, 2]) {
    const alone = rowAlone(op, row);
    expect(plan(alone).kernels).toContain("attend_scores_small");
    await rig.run(alone);
    assertSameBits(rig.got(alone.out), rig.got(rowsOf(op.out, row, 1)), `row ${row} alone`);
  }
});

test("attend keeps a later position's NaN out of earlier rows", async () => {
  const keys = rig.tensor(9, 32, (r) => (r === 8 ? Number.NaN : rig.noise()));
  const op = attendOp(keys, keys, 4, 2, 1);
  await rig.runBoth(op);
  assertClose(rig, rowsOf(op.out, 0, 3), relative(SUMMED), "the rows before the NaN");
});

test.each([
  [4096, 4096],
  [1, 1_000_000],
])("attend's temporaries stay bounded for %i rows of %i positions", (rows, positions) => {
  const { memory } = rig.output(1, 1);
  const shaped = (rows: number, columns: number) => ({ memory, byteOffset: 0, rows, columns, stride: columns });
  const [q, out, keys] = [shaped(rows, 96 * 576), shaped(rows, 96 * 512), shaped(positions, 576)];
  const values = columnsOf(keys, 0, 512);
  const { temporaryBytes } = plan({ kind: "attend", q, keys, values, heads: 96, kvHeads: 1, scale: 1, out });
  expect(temporaryBytes).toBeLessThan(130 * 2 ** 20);
});

function deltaOp(rows: number, heads: number, width: number): Op<"deltaRule"> {
  const [q, k, v, forget] = [0, 1, 2, 3].map(() => rig.tensor(rows, heads * width));
  const decay = { forget, forgetBias: rig.tensor(1, heads * width), aLog: rig.tensor(1, heads), lowerBound: -5 };
  const [beta, state] = [rig.tensor(rows, heads), rig.tensor(heads * width, width)];
  return { kind: "deltaRule", q, k, v, ...decay, beta, state, commitRows: rows, out: rig.output(rows, heads * width) };
}

test.each([
  [96, 128],
  [3, 16],
  [2, 45],
  [1, 513],
])("deltaRule with %i heads of %i", async (heads, width) => {
  const op = deltaOp(2, heads, width);
  await assertAgrees(rig, op, relative(SUMMED));
  assertClose(rig, op.state, relative(SUMMED), "the state");
});

test("deltaRule refuses heads that do not fit in registers", async () => {
  await expect(rig.run(deltaOp(1, 1, 1025))).rejects.toThrow(/at most 1024 columns on a GPU, found 1025/);
});

test("convolve with more history than a thread usually has rows", async () => {
  const [x, taps, history, out] = [rig.tensor(20, 130), rig.tensor(130, 8), rig.tensor(7, 130), rig.output(20, 130)];
  await assertAgrees(rig, { kind: "convolve", x, taps, history, commitRows: 3, out }, relative(ELEMENTWISE));
  assertSameBits(rig.got(history), rig.want(history), "the history");
});

test.each([512, 513, 7168, 8200])("rmsNorm and a mix of nine blocks, %i wide", async (width) => {
  const [x, norm, eps] = [rig.tensor(2, 9 * width), rig.tensor(1, width), 1e-5];
  const projection = rig.tensor(1, width, () => rig.noise(1 / Math.sqrt(width)));
  await assertAgrees(rig, { kind: "mix", x, norm, projection, eps, out: rig.output(2, width) }, relative(SUMMED));
  const out = rig.output(2, 9 * width);
  await assertAgrees(rig, { kind: "rmsNorm", x, weight: norm, eps, out }, relative(ELEMENTWISE));
});

test("route chooses more experts than it has threads", async () => {
  const [logits, ids, weights] = [rig.tensor(2, 1500), rig.output(2, 140), rig.output(2, 140)];
  await rig.runBoth({ kind: "route", logits, scoring: "sigmoid", renormalize: true, scale: 1, ids, weights });
  expect(rig.got(ids)).toEqual(rig.want(ids));
  assertClose(rig, weights, relative(ELEMENTWISE), "the weights");
});

test("copy takes every alignment, stride and tail", async () => {
  const [from, to] = [rig.tensor(1, 13_000), rig.output(1, 13_000)];
  for (const [rows, stride] of [1, 3].flatMap((rows) => [4104, 4105].map((stride) => [rows, stride]))) {
    for (let shifts = 0; shifts < 16; shifts++) {
      const shape = { rows, stride, columns: 4100 + (shifts % 3) };
      const x = { ...columnsOf(from, shifts % 4, 1), ...shape };
      await rig.runBoth({ kind: "copy", x, out: { ...columnsOf(to, shifts >> 2, 1), ...shape } });
      assertSameBits(rig.got(to), rig.want(to), `${rows} rows with stride ${stride}`);
    }
  }
});

test("rows may lie more than 4 GiB apart", async () => {
  const stride = 2 ** 29 + 64;
  // Only the pages that are touched take memory.
  const memory = backend.allocate(2 * stride * 4 + 256);
  const [x, y, z] = [0, 64, 132].map((byteOffset) => ({ memory, byteOffset, rows: 3, columns: 8, stride }));
  const values = Float32Array.from({ length: 24 }, (_, i) => i + 1);
  const into = new Float32Array(24);
  const rows = [0, 1, 2];
  await backend.run([
    ...rows.map((r): Op => ({ kind: "write", values: values.subarray(8 * r, 8 * r + 8), out: rowsOf(x, r, 1) })),
    { kind: "copy", x, out: y },
    { kind: "copy", x, out: z },
    { kind: "zero", out: columnsOf(z, 0, 1) },
    { kind: "add", x: y, y: z, scale: 2, out: z },
    ...rows.map((r): Op => ({ kind: "read", x: rowsOf(z, r, 1), into: into.subarray(8 * r, 8 * r + 8) })),
  ]);
  memory.free();
  expect(into).toEqual(values.map((value, i) => (i % 8 === 0 ? value : 3 * value)));
});
