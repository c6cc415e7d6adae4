import { describe, expect, test } from "vitest";
import { type Backend, createReferenceBackend, type Op, type Tensor, weightBytes } from "../index.ts";
import { activate } from "../reference/math.ts";
import { bufferOf, elementwise, row } from "../reference/memory.ts";
import { linear } from "../reference/weights.ts";
import { conformanceCases } from "./index.ts";
import { rowsOf } from "./rig.ts";

describe("the reference", () => {
  const backend = createReferenceBackend();
  test.each(conformanceCases)("$name", ({ run }) => run(backend));
});

/** The reference, with each operation replaced by what `change` returns. `change` sees the results of earlier ones. */
function altered(change: (op: Op, backend: Backend) => Op | Op[]): Backend {
  const inner = createReferenceBackend();
  return {
    name: "altered",
    allocate: (byteLength) => inner.allocate(byteLength),
    wrap: (buffer) => inner.wrap(buffer),
    async run(ops, options) {
      for (const op of ops) await inner.run([change(op, inner)].flat(), options);
    },
    [Symbol.asyncDispose]: () => inner[Symbol.asyncDispose](),
  };
}

function rounded(x: Tensor, run: number, levels: number, backend: Backend): Tensor {
  const values = new Float32Array(x.rows * x.columns);
  for (let r = 0; r < x.rows; r++) values.set(row(x, r), r * x.columns);
  for (let start = 0; start < values.length; start += run) {
    const block = values.subarray(start, start + run);
    const step = block.reduce((max, value) => Math.max(max, Math.abs(value)), 0) / levels;
    if (step > 0) block.set(block.map((value) => Math.round(value / step) * step));
  }
  return { ...x, memory: backend.wrap(values.buffer), byteOffset: 0, stride: x.columns };
}

function changedBytes(
  op: Op,
  part: "values" | "scales",
  change: (byte: number, i: number) => number,
  backend: Backend,
) {
  if (op.kind !== "linear") return op;
  const { format, rows, columns, [part]: at } = op.weights;
  const bytes = new Uint8Array(bufferOf(at), at.byteOffset, weightBytes(format, rows, columns)[part]).map(change);
  return { ...op, weights: { ...op.weights, [part]: { memory: backend.wrap(bytes.buffer), byteOffset: 0 } } };
}

const on = (kind: string, change) => (op, backend) => (op.kind === kind ? change(op, backend) : op);
const named = (name: string) => conformanceCases.find((candidate) => candidate.name === name);
const int8Inputs = on("linear", (op, backend) => ({ ...op, x: rounded(op.x, 32, 127, backend) }));
const int16Inputs = on("linear", (op, backend) => ({ ...op, x: rounded(op.x, op.x.columns, 32767, backend) }));

/** An expert as three products of rounded inputs. It runs when it is asked for, and leaves nothing to do. */
const roundedExpert = (run: number | undefined, levels: number) =>
  on("expert", (op, backend) => {
    const product = (
      x,
      weights,
      out = {
        ...x,
        columns: weights.rows,
        stride: weights.rows,
        byteOffset: 0,
        memory: backend.allocate(weights.rows * 4),
      },
    ) => {
      linear({ x: rounded(x, run ?? x.columns, levels, backend), weights, out });
      return out;
    };
    for (const slot of op.slots) {
      const z = rowsOf(op.x, Math.floor((slot * op.x.rows) / op.out.rows), 1);
      const [gate, up] = [product(z, op.gate), product(z, op.up)];
      elementwise(gate, up, gate, (g, u) => activate(g, u, op.activation));
      product(gate, op.down, rowsOf(op.out, slot, 1));
    }
    return [];
  });

test("the rounding that the contract allows passes", async () => {
  await named("linear: mxfp4").run(altered(int8Inputs));
  await named("linear: mxfp4 is sharp on inputs that are int8 already").run(altered(int8Inputs));
  await named("linear: int8").run(altered(int16Inputs));
  await named("expert: mxfp4").run(altered(roundedExpert(32, 127)));
  await named("expert: int8").run(altered(roundedExpert(undefined, 32767)));
});

const kda = "deltaRule: whole, in pieces and with drafts";

test.each([
  ["swapped nibbles", "linear: mxfp4", /±/, (op, b) => changedBytes(op, "values", (x) => (x >> 4) | (x << 4), b)],
  ["one wrong scale", "linear: mxfp4", /±/, (op, b) => changedBytes(op, "scales", (x, i) => x + +(i === 7), b)],
  ["int8 inputs where 15 bits are due", "linear: int8", /±/, int8Inputs],
  ["rounding under exact", "linear, exact: int8", /±/, int16Inputs],
  [
    "other arithmetic for a single row",
    "linear: int8",
    /by themselves/,
    (op, backend) => (op.x?.rows === 1 ? int16Inputs(op, backend) : op),
  ],
  [
    "a write past the end of a row",
    "add",
    /outside the outputs/,
    on("add", (op) => [
      op,
      { kind: "zero", out: { ...op.out, rows: 1, columns: 1, byteOffset: op.out.byteOffset + op.out.columns * 4 } },
    ]),
  ],
  ["a clobbered input", "mix", /outside the outputs/, on("mix", (op) => [op, { kind: "zero", out: op.norm }])],
  ["a fixed eps", "rmsNorm", /±/, on("rmsNorm", (op) => ({ ...op, eps: 1e-5 }))],
  ["no router bias", "route", /deep-equal/, on("route", (op) => ({ ...op, bias: undefined }))],
  ["gate and up swapped", "expert: mxfp4", /±/, on("expert", (op) => ({ ...op, gate: op.up, up: op.gate }))],
  ["an expert that rounds two bits more", "expert: mxfp4", /±/, roundedExpert(32, 31)],
  ["committed drafts", kda, /drafts/, on("deltaRule", (op) => ({ ...op, commitRows: op.q.rows }))],
  ["a decay off by 0.1%", kda, /±/, on("deltaRule", (op) => ({ ...op, lowerBound: -5.005 }))],
  [
    "a scale off by 0.01%",
    "attend: whole and in pieces",
    /±/,
    on("attend", (op) => ({ ...op, scale: op.scale * 1.0001 })),
  ],
])("the suite catches %s", async (_fault, name, message, change) => {
  await expect(named(name).run(altered(change))).rejects.toThrow(message);
});
