// The integer kernels give one answer: in every shape, at every alignment, and on both platforms' matrix units.
import { type Backend, type Op, type Weights, weightBytes } from "@k3-engine/kernels";
import { conformanceCases } from "@k3-engine/kernels/conformance";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { randomWeights } from "../../../kernels/src/conformance/random-weights.ts";
import { assertSameBits, Rig, rowsOf } from "../../../kernels/src/conformance/rig.ts";
import { createEmulatedBackend } from "../emulated.test-support.ts";
import { Encoder } from "../gpu/encoder.ts";
import { readProgram } from "../gpu/program.ts";

vi.mock("./row-limits.ts", async (original) => ({ ...(await original<object>()), LEAST_WIDE_TILES: 4 }));

function forApple() {
  const program = readProgram();
  const files = program.files.map((file) => ({ ...file, source: file.source.replace("#ifdef HAS_MMA", "#if 0") }));
  return { ...program, files };
}

let nvidia: Backend;
let apple: Backend;
beforeAll(async () => {
  nvidia = await createEmulatedBackend({ checkAccesses: true });
  apple = await createEmulatedBackend({ checkAccesses: true, program: forApple() });
}, 300_000);
afterAll(() => Promise.all([nvidia, apple].map((backend) => backend?.[Symbol.asyncDispose]())));

async function kernelsOf(rig: Rig, ...ops: Op[]) {
  const spy = vi.spyOn(Encoder.prototype, "dispatch");
  await rig.run(...ops);
  const kernels = new Set(spy.mock.calls.map(([{ kernel }]) => kernel));
  spy.mockRestore();
  return [...kernels];
}

function linearOp(rig: Rig, rows: number, outputs: number, columns: number): Op<"linear"> {
  const x = rig.tensor(rows, columns, (r) => rig.noise(10 ** (r % 4)));
  const { weights } = randomWeights(rig, "int8", outputs, columns);
  return { kind: "linear", x, weights, exact: false, out: rig.output(rows, outputs) };
}

function expertOp(rig: Rig, rows: number, width: number, hidden: number): Op<"expert"> {
  const [gate, up] = [0, 1].map(() => randomWeights(rig, "mxfp4", hidden, width).weights);
  const { weights: down } = randomWeights(rig, "mxfp4", width, hidden);
  const [x, out] = [rig.tensor(rows, width), rig.output(rows, width)];
  const slots = Uint32Array.from({ length: rows }, (_, i) => rows - 1 - i);
  return { kind: "expert", x, slots, gate, up, down, activation: { gateCap: 4, upCap: 6 }, exact: false, out };
}

/** A copy of the matrix whose values start `shift` bytes later. */
function shifted(rig: Rig, weights: Weights, shift: number): Weights {
  const length = weightBytes(weights.format, weights.rows, weights.columns).values;
  const { buffer } = rig.got({ ...weights.values, rows: 1, columns: length / 4, stride: length / 4 });
  const bytes = new Uint8Array(shift + length);
  bytes.set(new Uint8Array(buffer, 0, length), shift);
  const { memory, byteOffset } = rig.wrap(bytes);
  return { ...weights, values: { memory, byteOffset: byteOffset + shift } };
}

test("int8: products that follow each other round their common input once, at any alignment", async () => {
  const rig = new Rig(nvidia);
  const op = linearOp(rig, 3, 21, 288);
  const ops = [0, 4, 8].map((shift) => ({ ...op, weights: shifted(rig, op.weights, shift), out: rig.output(3, 21) }));
  const spy = vi.spyOn(Encoder.prototype, "dispatch");
  await rig.run(op, ...ops);
  expect(spy.mock.calls.filter(([{ kernel }]) => kernel === "round_rows")).toHaveLength(1);
  spy.mockRestore();
  for (const { out } of ops) assertSameBits(rig.got(out), rig.got(op.out), "shifted weights");
});

test("int8: one row, narrow tiles and wide tiles give the same bits on both platforms", async () => {
  const results = [];
  for (const backend of [nvidia, apple]) {
    const rig = new Rig(backend);
    const op = linearOp(rig, 67, 131, 288);
    expect(await kernelsOf(rig, op)).toContain("int8_wide");
    for (const [first, rows, kernel] of [
      [66, 1, "int8_one"],
      [3, 2, "int8_one"],
      [48, 19, "int8_narrow"],
    ] as const) {
      const few = { ...op, x: rowsOf(op.x, first, rows), out: rig.output(rows, 131) };
      expect(await kernelsOf(rig, few)).toContain(kernel);
      assertSameBits(rig.got(few.out), rig.got(rowsOf(op.out, first, rows)), kernel);
    }
    results.push(rig.got(op.out));
    rig.free();
  }
  assertSameBits(results[1], results[0], "Apple's units against NVIDIA's");
});

// The second shape has more chunks than a threadgroup has threads.
test.each([
  [51, 160, 96],
  [3, 4192, 32],
])("MXFP4: a tile of %i rows of %i gives the bits of single rows on both platforms", async (rows, width, hidden) => {
  const results = [];
  for (const backend of [nvidia, apple]) {
    const rig = new Rig(backend);
    const op = expertOp(rig, rows, width, hidden);
    expect(await kernelsOf(rig, op)).toEqual(["round_chunks", "mxfp4_tile"]);
    const alone = { ...op, slots: Uint32Array.of(0, rows - 1), out: rig.output(rows, width) };
    expect(await kernelsOf(rig, alone)).toEqual(["round_chunks", "mxfp4_one"]);
    for (const row of alone.slots) {
      assertSameBits(rig.got(rowsOf(alone.out, row, 1)), rig.got(rowsOf(op.out, row, 1)), `row ${row}`);
    }
    results.push(rig.got(op.out));
    rig.free();
  }
  assertSameBits(results[1], results[0], "Apple's units against NVIDIA's");
});

test.each([1, 4, 8])("weights that start %i bytes late give the same bits", async (shift) => {
  const rig = new Rig(nvidia);
  const [linear, expert] = [linearOp(rig, 3, 9, 64), expertOp(rig, 3, 64, 32)];
  const moved = [
    { ...linear, weights: shifted(rig, linear.weights, shift), out: rig.output(3, 9) },
    { ...expert, up: shifted(rig, expert.up, shift), out: rig.output(3, 64) },
  ];
  await rig.run(linear, expert, ...moved);
  assertSameBits(rig.got(moved[0].out), rig.got(linear.out), "int8");
  assertSameBits(rig.got(moved[1].out), rig.got(expert.out), "mxfp4");
  rig.free();
});

test.each([Number.NaN, Number.POSITIVE_INFINITY])("rounding does not turn %f into a number", async (bad) => {
  const rig = new Rig(nvidia);
  const x = rig.tensor(3, 64, (r, c) => (r === 1 && c === 40 ? bad : rig.noise()));
  const ops = [linearOp(rig, 3, 9, 64), expertOp(rig, 3, 64, 32)].map((op) => ({ ...op, x }));
  await rig.run(...ops);
  for (const { out } of ops) {
    expect([0, 1, 2].map((row) => rig.got(rowsOf(out, row, 1)).some(Number.isFinite))).toEqual([true, false, true]);
  }
  rig.free();
});

describe("Apple's matrix units conform:", () => {
  const cases = conformanceCases.filter(({ name }) =>
    /^(linear: int8|expert: mxfp4|attend: extreme scores)$/.test(name),
  );
  test("three cases use them", () => expect(cases).toHaveLength(3));
  for (const { name, run } of cases) test(name, () => run(apple));
});
