import {
  type Backend,
  createReferenceBackend,
  type Op,
  type Tensor,
  type WeightFormat,
  type Weights,
  weightBytes,
} from "@k3-engine/kernels";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createEmulatedBackend } from "../emulated.test-support.ts";
import type { Dispatch, Recorder } from "./dispatch.ts";
import { lowerExperts } from "./experts.ts";
import { lowerProduct } from "./products.ts";

const FORMATS = ["f32", "bf16", "int8", "mxfp4", "fp8x128"] as const;
const ALIGNMENTS = { f32: [0, 4], bf16: [0, 8, 2], int8: [0, 8, 3], mxfp4: [0, 8, 1], fp8x128: [0, 8, 4] };
const activation = { gateCap: 4, upCap: 6 };

let gpu: Backend;
beforeAll(async () => {
  gpu = await createEmulatedBackend({ checkAccesses: process.platform === "linux" });
}, 300_000);
afterAll(() => gpu[Symbol.asyncDispose]());

function randomFrom(seed: number) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** The same seed gives the same weights at any `offset`. Scales follow the values, or lie `apart` in another memory. */
function matrix(on: Backend, format: WeightFormat, rows: number, columns: number, seed = 1, offset = 0, apart = false) {
  const random = randomFrom(seed);
  const bytes = weightBytes(format, rows, columns);
  const floats = (count: number, size: number) => new Float32Array(count).map(() => (random() - 0.5) * size);
  let values: Uint8Array = new Uint8Array(bytes.values).map(() => (random() * 255 + 129) % 256);
  if (format === "f32") values = new Uint8Array(floats(rows * columns, 0.2).buffer);
  if (format === "bf16") values = new Uint8Array(floats(rows * columns, 0.2).buffer).filter((_, i) => i % 4 >= 2);
  if (format === "fp8x128") values = values.map((code) => code & 0xf7);
  const scales =
    format === "int8" || format === "fp8x128"
      ? new Uint8Array(floats(bytes.scales / 4, 0.002).buffer)
      : new Uint8Array(bytes.scales).map(() => 120 + random() * 3);
  const scalesAt = (format === "int8" ? Math.ceil(offset / 4) * 4 : offset) + bytes.values;
  const all = new Uint8Array(scalesAt + bytes.scales);
  all.set(values, offset);
  all.set(scales, scalesAt);
  const memory = on.wrap(all.buffer);
  return {
    ...{ format, rows, columns, values: { memory, byteOffset: offset } },
    scales: { memory: apart ? on.wrap(all.slice().buffer) : memory, byteOffset: scalesAt },
  } satisfies Weights;
}

function tensor(on: Backend, rows: number, columns: number, byteOffset = 0): Tensor {
  const buffer = new ArrayBuffer(byteOffset + rows * columns * 4);
  const random = randomFrom(7);
  new Float32Array(buffer, byteOffset).set(new Float32Array(rows * columns).map(() => random() - 0.5));
  return { memory: on.wrap(buffer), byteOffset, rows, columns, stride: columns };
}

async function result(on: Backend, ops: Op[], out: Tensor) {
  const into = new Float32Array(out.rows * out.columns);
  await on.run([...ops, { kind: "read", x: out, into }]);
  return into;
}

function dispatchesOf(lower: (recorder: Recorder) => void) {
  const dispatches: Dispatch[] = [];
  const temporary = (byteLength: number) => ({ memory: { byteLength, free() {} }, byteOffset: 0, byteLength });
  lower({ dispatch: (one) => dispatches.push(one), temporary, upload: (values) => temporary(values.byteLength) });
  return dispatches;
}

function expectClose(got: Float32Array, want: Float32Array) {
  const rms = Math.sqrt(want.reduce((sum, value) => sum + value ** 2, 0) / want.length);
  expect(got.findIndex((value, i) => !(Math.abs(value - want[i]) <= 1e-5 * (rms + Math.abs(want[i]))))).toBe(-1);
}

function expectSameBits(got: Float32Array, want: Float32Array) {
  const [a, b] = [got, want].map((values) => new Uint32Array(values.buffer, 0, got.length));
  expect(a.findIndex((word, i) => word !== b[i])).toBe(-1);
}

function linear(on: Backend, weights: Weights, rows: number, xOffset = 0) {
  const [x, out] = [tensor(on, rows, weights.columns, xOffset), tensor(on, rows, weights.rows)];
  return { kind: "linear", x, weights, exact: true, out } as const;
}

test.each(FORMATS)("%s: every kernel and alignment gives the same bits", async (format) => {
  const reference = createReferenceBackend();
  // The second shape has more chunks than a threadgroup has threads.
  for (const [outputs, columns, rowCounts, kernels] of [
    [133, 160, [83, 5, 1], ["linear_tile", "linear_two", "linear_one"]],
    [7, 4192, [3, 1], ["linear_two", "linear_one"]],
  ] as const) {
    const plain = linear(reference, matrix(reference, format, outputs, columns), rowCounts[0]);
    let first: Float32Array | undefined;
    for (const [turn, offset] of ALIGNMENTS[format].entries()) {
      const weights = matrix(gpu, format, outputs, columns, 1, offset, turn === 1);
      for (const [i, rows] of rowCounts.entries()) {
        const op = linear(gpu, weights, rows, turn === 1 ? 4 : 0);
        expect(dispatchesOf((recorder) => lowerProduct(op, recorder)).map((d) => d.kernel)).toEqual([kernels[i]]);
        const got = await result(gpu, [op], op.out);
        first ??= got;
        expectSameBits(got, first);
      }
    }
    expectClose(first as Float32Array, await result(reference, [plain], plain.out));
  }
});

test("a very large matrix is split into dispatches that cover each output once", () => {
  const at = () => ({ memory: { byteLength: 2 ** 40, free() {} }, byteOffset: 0 });
  const weights = { format: "int8", rows: 163_843, columns: 7168, values: at(), scales: at() } as const;
  const [x, out] = [7168, weights.rows].map((columns) => ({ ...at(), rows: 1, columns, stride: columns }));
  const dispatches = dispatchesOf((r) => lowerProduct({ kind: "linear", x, weights, exact: true, out }, r));
  let row = 0;
  for (const { buffers } of dispatches) {
    const rows = buffers[1].byteLength / 4;
    expect(buffers.map(({ byteOffset }) => byteOffset)).toEqual([0, row * 4, row * 7168, row * 4]);
    expect(buffers.map(({ byteLength }) => byteLength)).toEqual([7168 * 4, rows * 4, rows * 7168, rows * 4]);
    expect(rows).toBeLessThan(20_000);
    row += rows;
  }
  expect(row).toBe(weights.rows);
});

test("a very wide product is split into short dispatches that cover each row once", () => {
  const at = { memory: { byteLength: 2 ** 40, free() {} }, byteOffset: 0 };
  const weights = { format: "bf16", rows: 12288, columns: 7168, values: at } as const;
  const [x, out] = [7168, 12288].map((columns) => ({ ...at, rows: 4100, columns, stride: columns }));
  const dispatches = dispatchesOf((r) => lowerProduct({ kind: "linear", x, weights, exact: true, out }, r));
  let row = 0;
  for (const { buffers } of dispatches) {
    expect([buffers[0].byteOffset, buffers[1].byteOffset]).toEqual([row * 7168 * 4, row * 12288 * 4]);
    expect(buffers[1].byteLength / (12288 * 4)).toBeLessThan(1000);
    row += buffers[1].byteLength / (12288 * 4);
  }
  expect(row).toBe(4100);
});

/** Expert e has `counts[e]` slots. Every fifth mixes formats, keeps its scales apart and lies at an odd byte. */
function experts(on: Backend, counts: number[], mixed: boolean): Op<"expert">[] {
  const rows = Math.ceil(counts.reduce((a, b) => a + b) / 4) + 1;
  const [x, out] = [tensor(on, rows, 64), tensor(on, rows * 4, 64)];
  let slot = rows * 4;
  return counts.map((count, e) => {
    const odd = mixed && e % 5 === 0;
    const part = (format: WeightFormat, outputs: number, columns: number, seed: number) =>
      matrix(on, format, outputs, columns, e * 3 + seed, odd ? 5 : (e % 2) * 8, odd);
    const [gate, up] = [part("mxfp4", 96, 64, 0), part(odd ? "int8" : "mxfp4", 96, 64, 1)];
    const slots = new Uint32Array(count).map(() => --slot);
    return { kind: "expert", x, slots, gate, up, down: part("mxfp4", 64, 96, 2), activation, exact: true, out };
  });
}

test.each([
  ["one row each", Array(16).fill(1), false, Array(3).fill("expert_one")],
  ["more than fit a dispatch", Array(19).fill(1), true, Array(7).fill("expert_one")],
  ["a few rows", [3, 0, 1, 8], true, ["expert_two", "expert_two"]],
  ["many rows", [73, 1, 9], true, ["expert_tile", "expert_tile"]],
  ["more rows than fit a dispatch", [2050], false, ["expert_tile", "expert_tile", "expert_two", "expert_two"]],
])("merged experts give the bits of single rows: %s", async (_, counts, mixed, kernels) => {
  const reference = createReferenceBackend();
  const [merged, singles, plain] = [gpu, gpu, reference].map((on) => experts(on, counts, mixed));
  expect(dispatchesOf((recorder) => lowerExperts(merged, recorder)).map((d) => d.kernel)).toEqual(kernels);
  const got = await result(gpu, merged, merged[0].out);
  expectClose(got, await result(reference, plain, plain[0].out));
  for (const op of singles) {
    for (const slot of op.slots.filter((_, i) => i < 2 || i >= op.slots.length - 2)) {
      const row = { ...op.out, byteOffset: slot * 64 * 4, rows: 1 };
      const alone = await result(gpu, [{ ...op, slots: Uint32Array.of(slot) }], row);
      expectSameBits(alone, got.slice(slot * 64, slot * 64 + 64));
    }
  }
});

test("experts that share a slot, or differ in more than weights, are not merged", () => {
  const [a, b] = experts(gpu, [1, 1], false);
  const count = (second: Op<"expert">) => dispatchesOf((recorder) => lowerExperts([a, second], recorder)).length;
  expect(count(b)).toBe(2);
  expect(count({ ...b, slots: a.slots })).toBe(4);
  expect(count({ ...b, activation: { gateCap: 0, upCap: 6 } })).toBe(4);
  expect(count({ ...b, x: tensor(gpu, b.x.rows, 64) })).toBe(4);
  expect(count({ ...b, out: tensor(gpu, b.out.rows, 64) })).toBe(4);
});
