// Sizes at which work is split between threads, tiles, chunks and slabs. The conformance suite's are mostly smaller.
import { createReferenceBackend, FORMATS, weightBytes } from "@k3-engine/kernels";
import { describe, expect, test } from "vitest";
import { createCpuBackend, supportedInstructions } from "./index.ts";

/** Makes the same seeded operands on any backend. */
function operands(backend) {
  let seed = 12345;
  const random = () => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return seed / 2 ** 32;
  };
  const floats = (length, size) => new Float32Array(length).map(() => (2 * random() - 1) * size);
  const at = (array) => ({ memory: backend.wrap(array.buffer), byteOffset: 0, array });
  const tensor = (rows, columns, size = 1) => ({ ...at(floats(rows * columns, size)), rows, columns, stride: columns });
  const weights = (format, rows, columns) => {
    const size = 2 / Math.sqrt(columns);
    const bytes = weightBytes(format, rows, columns);
    const shape = { format, rows, columns };
    if (format === "f32") return { ...shape, values: at(floats(rows * columns, size)) };
    if (format === "bf16") {
      const bits = new Uint32Array(floats(rows * columns, size).buffer);
      return { ...shape, values: at(new Uint16Array(bits.length).map((_, i) => bits[i] >>> 16)) };
    }
    if (format.includes("fp8")) {
      const [values, scales] = FORMATS[format].sample(rows, columns, size, () => 2 * random() - 1);
      return { ...shape, values: at(values), scales: at(scales) };
    }
    const values = at(new Int8Array(bytes.values).map(() => Math.floor(random() * 255) - 127));
    const scales =
      format === "int8" ? floats(rows, size / 127) : new Uint8Array(bytes.scales).map(() => 120 + random() * 3);
    return { ...shape, values, scales: at(scales) };
  };
  return { tensor, weights };
}

const activation = { gateCap: 4, upCap: 25 };
const FLOAT32 = 1e-5;
/** Relative L2 errors: rounding to n levels either side costs about 0.5 / n on uniform inputs. */
const ROUNDED = { f32: FLOAT32, bf16: FLOAT32, int8: 1 / 32767, mxfp4: 1 / 127 };

const linear =
  (format, rows, outs, columns, exact = false) =>
  ({ tensor, weights }) => ({
    kind: "linear",
    x: tensor(rows, columns),
    weights: weights(format, outs, columns),
    exact,
    out: tensor(rows, outs),
  });

const expert =
  (count, [gate, up, down]) =>
  ({ tensor, weights }) => ({
    kind: "expert",
    x: tensor(count, 288),
    slots: Uint32Array.from({ length: count }, (_, i) => 2 * (count - 1 - i) + (i % 2)),
    gate: weights(gate, 224, 288),
    up: weights(up, 224, 288),
    down: weights(down, 288, 224),
    activation,
    exact: false,
    out: tensor(2 * count, 288, 0),
  });

const attend =
  (rows, positions, heads, kvHeads) =>
  ({ tensor }) => ({
    kind: "attend",
    q: tensor(rows, heads * 100),
    keys: tensor(positions, kvHeads * 100),
    values: tensor(positions, kvHeads * 70),
    heads,
    kvHeads,
    scale: 0.7,
    out: tensor(rows, heads * 70),
  });

const cases = [
  ...Object.entries(ROUNDED).flatMap(([format, limit]) => [
    [`linear, ${format}, one row`, linear(format, 1, 531, 2336), limit],
    [`linear, ${format}, three rows`, linear(format, 3, 203, 2336), limit],
    [`linear, ${format}, two slabs`, linear(format, 321, 29, 2336), limit],
  ]),
  ["linear, fp8x128, one row", linear("fp8x128", 1, 531, 2336), FLOAT32],
  ["linear, fp8x32, in panels", linear("fp8x32", 13, 203, 2336), FLOAT32],
  ["linear, exact mxfp4", linear("mxfp4", 7, 203, 2336, true), FLOAT32],
  ["expert, two slabs", expert(259, ["mxfp4", "mxfp4", "mxfp4"]), 3 * ROUNDED.mxfp4],
  ["expert, mixed formats", expert(70, ["int8", "bf16", "f32"]), 3 * ROUNDED.int8],
  ["attend, one row", attend(1, 700, 101, 1), FLOAT32],
  ["attend, uneven groups", attend(40, 150, 11, 3), FLOAT32],
  [
    "deltaRule",
    ({ tensor }) => ({
      kind: "deltaRule",
      ...Object.fromEntries(["q", "k", "v", "forget", "out"].map((name) => [name, tensor(9, 640)])),
      forgetBias: tensor(1, 640),
      beta: tensor(9, 5),
      aLog: tensor(1, 5),
      lowerBound: -5,
      state: tensor(640, 128),
      commitRows: 6,
    }),
    FLOAT32,
  ],
  [
    "convolve",
    ({ tensor }) => ({
      kind: "convolve",
      x: tensor(40, 1003),
      taps: tensor(1003, 4),
      history: tensor(3, 1003),
      commitRows: 38,
      out: tensor(40, 1003),
    }),
    FLOAT32,
  ],
  ...[
    ["absorbKeys", 80, 176],
    ["expandValues", 160, 64],
  ].map(([kind, inWidth, outWidth]) => [
    kind,
    ({ tensor, weights }) => ({
      kind,
      x: tensor(37, 5 * inWidth),
      weights: weights("int8", 5 * 128, 160),
      heads: 5,
      keyRows: 64,
      out: tensor(37, 5 * outWidth),
    }),
    FLOAT32,
  ]),
  [
    "glu, rows cut in pieces",
    ({ tensor }) => ({
      kind: "glu",
      gate: tensor(2, 70_001, 9),
      up: tensor(2, 70_001, 9),
      activation,
      out: tensor(2, 70_001),
    }),
    FLOAT32,
  ],
  [
    "mix",
    ({ tensor }) => ({
      kind: "mix",
      x: tensor(90, 3 * 500),
      norm: tensor(1, 500),
      projection: tensor(1, 500, 0.1),
      eps: 1e-5,
      out: tensor(90, 500),
    }),
    FLOAT32,
  ],
  [
    "route",
    ({ tensor }) => ({
      kind: "route",
      logits: tensor(40, 896, 3),
      scoring: "sigmoid",
      bias: tensor(1, 896),
      renormalize: true,
      scale: 1,
      ids: tensor(40, 16),
      weights: tensor(40, 16),
    }),
    FLOAT32,
  ],
];

async function outputs(backend, makeOp) {
  await using _ = backend;
  const op = makeOp(operands(backend));
  await backend.run([op]);
  return (op.kind === "route" ? [op.ids, op.weights] : [op.out, op.state, op.history]).flatMap((x) => x?.array ?? []);
}

function relativeError(got, want) {
  const error = want.reduce((sum, value, i) => sum + (got[i] - value) ** 2, 0);
  return Math.sqrt(error / want.reduce((sum, value) => sum + value ** 2, 0));
}

const sameBits = (a, b) => Buffer.from(a.buffer).equals(Buffer.from(b.buffer));

describe("1, 2 and 3 threads give the same bits, close to the reference", () => {
  test.each(cases)("%s", async (_name, makeOp, limit) => {
    const want = await outputs(createReferenceBackend(), makeOp);
    let alone = [];
    for (const instructions of supportedInstructions().reverse()) {
      if (instructions.endsWith("-vnni")) {
        const withVnni = await outputs(createCpuBackend({ instructions, threads: 2 }), makeOp);
        for (const [i, got] of withVnni.entries()) expect(sameBits(got, alone[i]), instructions).toBe(true);
        continue;
      }
      alone = await outputs(createCpuBackend({ instructions, threads: 1 }), makeOp);
      for (const [i, got] of alone.entries()) expect(relativeError(got, want[i]), instructions).toBeLessThan(limit);
      for (const threads of [2, 3]) {
        const shared = await outputs(createCpuBackend({ instructions, threads }), makeOp);
        for (const [i, got] of shared.entries()) expect(sameBits(got, alone[i]), instructions).toBe(true);
      }
    }
  });
});

describe.each(supportedInstructions().filter((name) => !name.endsWith("-vnni")))("%s", (instructions) => {
  test.each(Object.keys(ROUNDED))("a row of a wide %s product has the bits that it has alone", async (format) => {
    await using backend = createCpuBackend({ instructions, threads: 2 });
    const make = operands(backend);
    const op = linear(format, 321, 101, 2336)(make);
    const out = make.tensor(321, 101);
    const row = (tensor, r) => ({ ...tensor, rows: 1, byteOffset: r * tensor.stride * 4 });
    const alone = Array.from({ length: 321 }, (_, r) => ({ ...op, x: row(op.x, r), out: row(out, r) }));
    await backend.run([op, ...alone]);
    expect(sameBits(out.array, op.out.array)).toBe(true);
  });

  test.each([
    ["other slots", [4, 0, 2, 1, 3], false],
    ["one slot twice", [0, 0, 1, 1, 2, 2], false],
    ["each other's outputs", [0, 0, 0, 0], true],
  ])("a batch of small experts that fill %s has the bits of one at a time", async (_name, slots, isChained) => {
    await using backend = createCpuBackend({ instructions, threads: 2 });
    const { tensor, weights } = operands(backend);
    const [x, y, start] = [tensor(1, 512), tensor(isChained ? 1 : 5, 512, 0), tensor(1, 512)];
    const ops = slots.map((slot, i) => {
      // Every other one is slow, so that it would end after the next.
      const inner = i % 2 ? 32 : 1024;
      const [gate, up, down] = [0, 1, 2].map((m) => weights("bf16", ...(m < 2 ? [inner, 512] : [512, inner])));
      const ends = isChained && i % 2 ? { x: y, out: x } : { x, out: y };
      return { kind: "expert", ...ends, slots: Uint32Array.of(slot), gate, up, down, activation, exact: false };
    });
    const reset = { kind: "copy", x: start, out: x };
    for (const op of [reset, ...ops]) await backend.run([op]);

    // The second thread may sleep through any one batch, so one long batch repeats the case.
    const kept = Array.from({ length: 100 }, () => tensor(y.rows, 512, 0));
    const inTurn = y.array.slice();
    await backend.run(kept.flatMap((out) => [reset, ...ops, { kind: "copy", x: y, out }]));
    expect(kept.filter(({ array }) => !sameBits(array, inTurn))).toHaveLength(0);
  });

  test.each(["int8", "mxfp4"])("rounding for %s keeps a NaN, in its own row", async (format) => {
    await using backend = createCpuBackend({ instructions });
    const op = linear(format, 2, 5, 64)(operands(backend));
    op.x.array[41] = Number.NaN;
    await backend.run([op]);
    expect([...op.out.array].map(Number.isNaN)).toEqual([...Array(5).fill(true), ...Array(5).fill(false)]);
  });

  test("sigmoid and tanh are good to a few ulps over their whole range", async () => {
    await using backend = createCpuBackend({ instructions });
    const { tensor } = operands(backend);
    const [x, ones, gate, sigmoids, tanhs] = Array.from({ length: 5 }, () => tensor(1, 20_000));
    x.array.forEach((value, i) => {
      x.array[i] = value * 80 * 2 ** -(i % 24);
    });
    ones.array.fill(1);
    gate.array.fill(64);
    await backend.run([
      { kind: "sigmoidGate", x: ones, gate: x, out: sigmoids },
      { kind: "glu", gate, up: x, activation: { gateCap: 0, upCap: 1 }, out: tanhs },
    ]);
    const worst = (got, f) => Math.max(...got.array.map((value, i) => Math.abs(value / f(x.array[i]) - 1)));
    expect(worst(sigmoids, (value) => 1 / (1 + Math.exp(-value)))).toBeLessThan(3 * 2 ** -23);
    expect(worst(tanhs, (value) => 64 * Math.tanh(value))).toBeLessThan(3 * 2 ** -23);
  });
});
