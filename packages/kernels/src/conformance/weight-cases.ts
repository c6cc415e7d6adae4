// Operations that read a weight matrix.
import assert from "node:assert/strict";
import type { Tensor, Weights } from "../backend.ts";
import { FORMATS, type WeightFormat } from "../formats.ts";
import type { Op } from "../ops.ts";
import { VARIANTS } from "../samples.ts";
import {
  assertAgrees,
  assertClose,
  assertRowsIndependent,
  type Cases,
  ROW_COUNTS,
  relative,
  SUMMED,
} from "./checks.ts";
import { type KnownWeights, knownWeights, mxfp4Weights, randomWeights } from "./random-weights.ts";
import { assertSameBits, type Rig, rowsOf, wordsOf } from "./rig.ts";
import { linearBound, roundedExpertBound } from "./rounding.ts";

/** Rows of x, rows of the weights, columns. */
const LINEAR_SHAPES = [
  ...ROW_COUNTS.map((rows, i) => [rows, [37, 1, 67, 16, 7, 33, 19][i], [160, 96, 32][i % 3]]),
  [1, 21, 3584],
  [5, 9, 2080],
  [1, 531, 96],
  [9, 131, 160],
];

function mayRound(format: WeightFormat, exact: boolean): boolean {
  return !exact && FORMATS[format].inputRounding !== undefined;
}

async function checkLinear(rig: Rig, x: Tensor, known: KnownWeights, exact: boolean, rounded: boolean): Promise<void> {
  const { weights } = known;
  const op: Op<"linear"> = { kind: "linear", x, weights, exact, out: rig.output(x.rows, weights.rows) };
  await assertAgrees(rig, op, linearBound(rig.got(x), known, rounded), `${weights.format}, ${x.columns} columns`);
  await assertRowsIndependent(rig, op, ["x"], ["out"]);
}

/** Rows with a single 1 pick out the weights, which must come exactly. */
async function checkEachWeight(rig: Rig, { weights }: KnownWeights): Promise<void> {
  const x = rig.tensor(weights.columns, weights.columns, (r, c) => Number(r === c));
  const op: Op<"linear"> = { kind: "linear", x, weights, exact: true, out: rig.output(x.rows, weights.rows) };
  await assertAgrees(rig, op, () => 0, weights.format);
  await assertRowsIndependent(rig, op, ["x"], ["out"]);
}

async function linearShapes(rig: Rig, format: WeightFormat, exact: boolean): Promise<void> {
  for (const [rows, outs, columns] of LINEAR_SHAPES) {
    // Rows and blocks differ in size, so a rounding step taken from the wrong one shows. Row 3 is all zeros.
    const x = rig.tensor(rows, columns, (r, c) =>
      r === 3 ? 0 : rig.noise(10 ** ((r % 5) - 2) * (1 + ((c >> 5) % 3))),
    );
    await checkLinear(rig, x, randomWeights(rig, format, outs, columns), exact, mayRound(format, exact));
  }
}

async function expertShapes(rig: Rig, format: WeightFormat, exact: boolean): Promise<void> {
  for (const [i, count] of ROW_COUNTS.entries()) {
    const [width, hidden, slotsPerRow] = i === 1 ? [1056, 32, 1] : [[96, 32, 160][i % 3], [160, 96, 32][i % 3], 3];
    const rows = Math.ceil(count / slotsPerRow) + 1;
    const shuffled = Array.from({ length: rows * slotsPerRow }, (_, slot) => ({ slot, key: rig.random() }));
    const slots = Uint32Array.from(shuffled.sort((a, b) => a.key - b.key).slice(0, count), ({ slot }) => slot);
    const [gate, up] = [0, 1].map(() => randomWeights(rig, format, hidden, width));
    const down = randomWeights(rig, format, width, hidden);
    const op: Op<"expert"> = {
      kind: "expert",
      x: rig.tensor(rows, width, () => rig.noise(2)),
      slots,
      gate: gate.weights,
      up: up.weights,
      down: down.weights,
      activation: i % 3 === 2 ? { gateCap: 0, upCap: 0, limit: i - 2 } : { gateCap: 4, upCap: 6 },
      exact,
      out: rig.output(rows * slotsPerRow, width),
    };
    await rig.runBoth(op);
    for (const slot of slots) {
      const z = rig.got(rowsOf(op.x, Math.floor(slot / slotsPerRow), 1));
      const bound = mayRound(format, exact) ? roundedExpertBound(z, [gate, up, down], op.activation) : relative(SUMMED);
      assertClose(rig, rowsOf(op.out, slot, 1), bound, `expert slot ${slot} of ${count}`);
    }
    for (const slot of [slots[0], slots[count - 1]]) {
      const x = rig.clone(rowsOf(op.x, Math.floor(slot / slotsPerRow), 1));
      const out = rig.output(1, width);
      await rig.run({ ...op, x, slots: Uint32Array.of(0), out }, { ...op, slots: new Uint32Array(0) });
      assertSameBits(rig.got(out), rig.got(rowsOf(op.out, slot, 1)), `expert: one of ${count} slots by itself`);
    }
  }
}

/** Rounded inputs cost about 1% of a row's size, and a misplaced bias or pair 30% or more. */
async function biasedExperts(rig: Rig, format: WeightFormat, exact: boolean): Promise<void> {
  for (const [i, rows] of [1, 3, 9, 70].entries()) {
    const [width, inner] = [[96, 160][i % 2], [160, 32][i % 2]];
    const [x, out] = [rig.tensor(rows, width), rig.output(2 * rows, width)];
    const ops = [0, 1].map(
      (rank): Op<"biasedExpert"> => ({
        kind: "biasedExpert",
        gateUp: randomWeights(rig, format, 2 * inner, width).weights,
        down: randomWeights(rig, format, width, inner).weights,
        bias: rig.tensor(1, 2 * inner),
        slots: Uint32Array.from({ length: rows }, (_, row) => 2 * row + ((row + rank) % 2)),
        ...{ x, out, limit: [1.5, 7, 0][i % 3], alpha: 1.702, exact },
      }),
    );
    await rig.runBoth(...ops);
    assertClose(rig, out, relative(exact ? SUMMED : 0.07), `biasedExpert on ${rows} rows`);
    const alone = { ...ops[1], x: rowsOf(x, 0, 1), slots: Uint32Array.of(0), out: rig.output(1, width) };
    await rig.run(alone);
    assertSameBits(rig.got(alone.out), rig.got(rowsOf(out, 1, 1)), `biasedExpert: one of ${rows} rows by itself`);
  }
}

async function checkQuantize(rig: Rig, { weights }: KnownWeights): Promise<void> {
  const { rows, columns } = weights;
  const [values, scales] = [rig.output(1, (rows * columns) / 4), rig.output(1, rows)];
  const out: Weights = { format: "int8", rows, columns, values, scales };
  await rig.runBoth({ kind: "quantize", weights, out });
  for (const words of wordsOf(out)) assertSameBits(rig.got(words), rig.want(words), `quantize ${rows} x ${columns}`);
}

async function headProjections(rig: Rig, format: WeightFormat): Promise<void> {
  for (const [i, rows] of ROW_COUNTS.entries()) {
    const [heads, keyRows, valueRows, rope, latent] = [
      [3, 64, 32, 32, 96],
      [2, 32, 96, 0, 160],
      [5, 13, 19, 7, 32],
    ][(i + 2) % 3];
    const { weights } = randomWeights(rig, format, heads * (keyRows + valueRows), latent);
    const project = (
      kind: "absorbKeys" | "expandValues",
      from: number,
      to: number,
    ): Op<"absorbKeys" | "expandValues"> => {
      return { kind, weights, heads, keyRows, x: rig.tensor(rows, heads * from), out: rig.output(rows, heads * to) };
    };
    for (const op of [
      project("absorbKeys", keyRows + rope, latent + rope),
      project("expandValues", latent, valueRows),
    ]) {
      await assertAgrees(rig, op, relative(SUMMED / 2));
      await assertRowsIndependent(rig, op, ["x"], ["out"]);
    }
  }
}

function perVariant(
  kind: Op["kind"],
  name: string,
  run: (rig: Rig, format: WeightFormat, exact: boolean) => Promise<void>,
): Cases {
  const cases: Cases = {};
  for (const { format, exact = false } of VARIANTS.filter((variant) => variant.kind === kind)) {
    if (format) cases[`${name}${exact ? ", exact" : ""}: ${format}`] = (rig) => run(rig, format, exact);
  }
  return cases;
}

export const weightCases: Cases = {
  ...perVariant("linear", "linear", linearShapes),
  ...perVariant("expert", "expert", expertShapes),
  ...perVariant("biasedExpert", "biasedExpert", biasedExperts),
  ...perVariant("absorbKeys", "absorbKeys and expandValues", headProjections),
  ...perVariant("quantize", "quantize, byte for byte", async (rig, format) => {
    for (const [, rows, columns] of LINEAR_SHAPES) await checkQuantize(rig, randomWeights(rig, format, rows, columns));
  }),

  async "linear: f16 from subnormal to the largest"(rig) {
    const codes = new Uint16Array(62 * 32).map((_, i) => (i & 32) * 1024 + (i >> 6) * 1024 + 33 * (i % 32));
    await checkEachWeight(rig, knownWeights(rig, "f16", 62, [codes]));
  },

  async "linear: every fp8 code, and NaN for the two that are"(rig) {
    const codes = new Uint8Array(256).map((_, code) => code);
    const scales = Float32Array.of(0.3);
    await checkEachWeight(
      rig,
      knownWeights(rig, "fp8x128", 8, [codes.map((code) => code - +(code % 128 === 127)), scales]),
    );
    const { weights } = knownWeights(rig, "fp8x128", 8, [codes, scales]);
    for (const rows of [1, 17]) {
      const out = rig.output(rows, 8);
      await rig.run({ kind: "linear", x: rig.tensor(rows, 32), weights, exact: false, out });
      rig
        .got(out)
        .forEach((value, i) => void assert.equal(Number.isNaN(value), i % 4 === 3, `output ${i} is ${value}`));
    }
  },

  async "linear: mxfp4 is sharp on inputs that are int8 already"(rig) {
    for (const [rows, outs, columns] of LINEAR_SHAPES) {
      const integer = (r: number, c: number): number => (c % 32 === r % 32 ? -127 : Math.round(rig.noise(42)));
      const x = rig.tensor(rows, columns, (r, c) => integer(r, c) * 2 ** ((r + (c >> 5)) % 4));
      await checkLinear(rig, x, randomWeights(rig, "mxfp4", outs, columns), false, false);
    }
  },

  async "linear: mxfp4 with zero blocks and far scales"(rig) {
    const code = (block: number): number => (block % 3 === 0 ? 8 * (block % 2) : Math.floor(rig.random() * 16));
    const scaleByte = (block: number): number =>
      block % 4 === 0 ? 0 : [127, 103, 60, 200, 150][Math.floor(block / 5)];
    const known = mxfp4Weights(rig, 5, 160, code, scaleByte);
    const x = rig.tensor(3, 160, (r, c) => (c >> 5 === r ? 0 : rig.noise()));
    for (const exact of [true, false]) await checkLinear(rig, x, known, exact, !exact);
  },

  async "linear: the largest products do not overflow an integer sum"(rig) {
    // As wide as the release's widest matrix.
    const columns = 33792;
    const x = rig.tensor(2, columns, (r) => (r === 0 ? 1 : -1));
    const values = rig.wrap(new Int8Array(2 * columns).fill(127).fill(-127, columns));
    const int8: Weights = { format: "int8", rows: 2, columns, values, scales: rig.wrap(Float32Array.of(1, 1)) };
    const sixes = (block: number): number => (block < columns / 32 ? 7 : 15);
    for (const weights of [int8, mxfp4Weights(rig, 2, columns, sixes, () => 127).weights]) {
      // A thousand equal terms round the same way each time, hence the wider tolerance. An overflow costs 100%.
      await assertAgrees(rig, { kind: "linear", x, weights, exact: false, out: rig.output(2, 2) }, relative(1e-4));
    }
  },

  async "linear: products of one input give the same bits in one call as in several"(rig) {
    for (const rows of [1, 19]) {
      const x = rig.tensor(rows, 96);
      const inputs = [x, x, x, x, x, rig.tensor(rows, 96)];
      const formats = ["int8", "int8", "int8", "bf16", "int8", "int8"] as const;
      const ops = [5, 67, 16, 9, 33, 7].map((outs, i): Op<"linear"> => {
        const { weights } = randomWeights(rig, formats[i], outs, 96);
        return { kind: "linear", x: inputs[i], weights, exact: false, out: rig.output(rows, outs) };
      });
      await rig.run(...ops);
      for (const op of ops) {
        const out = rig.output(rows, op.out.columns);
        await rig.run({ ...op, out });
        assertSameBits(rig.got(op.out), rig.got(out), `${out.columns} outputs`);
      }
    }
  },

  async "quantize: zeros and ties"(rig) {
    // Zeros, then halves under scales of 1 and 3, then near-halves that multiplying by 1 / scale would misround.
    const sizes = [0, 1, -3, ...Array.from({ length: 8 }, () => rig.random())];
    const dense = Float32Array.from({ length: sizes.length * 256 }, (_, i) => {
      return sizes[i >> 8] * (i % 256 < 254 ? (i % 256) - 126.5 : -127);
    });
    const upperHalves = new Uint16Array(dense.buffer).filter((_, i) => i % 2 === 1);
    await checkQuantize(rig, knownWeights(rig, "f32", sizes.length, [dense]));
    await checkQuantize(rig, knownWeights(rig, "bf16", sizes.length, [upperHalves]));
  },
};
