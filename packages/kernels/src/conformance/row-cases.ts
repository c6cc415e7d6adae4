// Operations that take each row by itself and read no weight matrix.
import assert from "node:assert/strict";
import type { Tensor } from "../backend.ts";
import type { Op } from "../ops.ts";
import {
  assertAgrees,
  assertClose,
  assertRowsIndependent,
  assertWorksInPlace,
  type Bound,
  type Cases,
  ELEMENTWISE,
  ROW_COUNTS,
  relative,
  SUMMED,
} from "./checks.ts";
import { assertSameBits, type Rig, rowsOf } from "./rig.ts";

const SHAPES = ROW_COUNTS.map((rows, i) => [rows, [7168, 1061, 160, 7, 96, 45, 32][i]]);

const ACTIVATIONS = [
  { gateCap: 4, upCap: 25 },
  { gateCap: 0, upCap: 0 },
  { gateCap: 2, upCap: 0 },
  { gateCap: 0, upCap: 3 },
  { gateCap: 0, upCap: 0, limit: 1.5 },
];

/** Around the points where `exp` overflows and underflows in float32, and far past them. */
const EXTREMES = [0, 1e-20, 1e-4, 0.3, 9, 17, 45, 87, 89, 104, 180, 1200, 1e4, 1e30].flatMap((x) => [x, -x]);

/** Each element by its own size. The floor admits a `tanh` built on `exp`, whose error near 0 is absolute. */
const byElement: Bound = (want) => SUMMED * (Math.abs(want) + 1);

function routeOp(rig: Rig, logits: Tensor, chosen: number, options: Partial<Op<"route">> = {}): Op<"route"> {
  const [ids, weights] = [rig.output(logits.rows, chosen), rig.output(logits.rows, chosen)];
  return { kind: "route", logits, scoring: "sigmoid", renormalize: true, scale: 1, ids, weights, ...options };
}

async function checkRoute(rig: Rig, op: Op<"route">): Promise<void> {
  await rig.runBoth(op);
  assert.deepEqual(rig.got(op.ids), rig.want(op.ids));
  assertClose(rig, op.weights, relative(ELEMENTWISE), `route by ${op.scoring}`);
  await assertRowsIndependent(rig, op, ["logits"], ["ids", "weights"]);
}

export const rowCases: Cases = {
  async add(rig) {
    for (const [rows, columns] of SHAPES) {
      const [x, y] = [rig.tensor(rows, columns), rig.tensor(rows, columns)];
      const op: Op<"add"> = { kind: "add", x, y, scale: rows % 3 === 0 ? 1 : -0.37, out: rig.output(rows, columns) };
      await assertAgrees(rig, op, relative(ELEMENTWISE / 4));
      await assertRowsIndependent(rig, op, ["x", "y"], ["out"]);
      await assertWorksInPlace(rig, op, ["x", "y"]);
    }
  },

  async addBias(rig) {
    for (const [i, [rows, columns]] of SHAPES.entries()) {
      const [x, bias] = [rig.tensor(rows, columns), rig.tensor(3, columns)];
      const ids = i % 2 ? rig.tensor(rows, 1, (r) => [2, 0, 3, 1, -1, Number.NaN][r % 6]) : undefined;
      const op: Op<"addBias"> = { kind: "addBias", x, bias, ids, out: rig.output(rows, columns) };
      await assertAgrees(rig, op, relative(ELEMENTWISE / 4));
      await assertWorksInPlace(rig, op, ["x"]);
    }
  },

  async gateStreams(rig) {
    for (const [i, [rows, width]] of SHAPES.slice(0, 5).entries()) {
      const streams = [4, 1, 3][i % 3];
      const [qWeight, kWeight] = [0, 1].map(() => rig.tensor(streams, width));
      // A key of zeros has only eps to keep it finite.
      const keys = rig.tensor(rows, streams * width, (r) => rig.noise([1, 3e-3, 0][r % 3]));
      const [x, value] = [rig.tensor(rows, streams * width), rig.tensor(rows, width)];
      const op: Op<"gateStreams"> = { kind: "gateStreams", qWeight, kWeight, value, keys, eps: 1e-5, x };
      const alone = { ...op, value: rowsOf(value, 0, 1), keys: rowsOf(keys, 0, 1), x: rig.clone(rowsOf(x, 0, 1)) };
      await rig.runBoth(op, alone);
      assertClose(rig, x, relative(SUMMED), "gateStreams");
      assertSameBits(rig.got(alone.x), rig.got(rowsOf(x, 0, 1)), "gateStreams: the first row by itself");
    }
  },

  async gelu(rig) {
    for (const curve of ["erf", "tanh"] as const) {
      for (const [rows, columns] of SHAPES.slice(0, 4)) {
        const x = rig.tensor(rows, columns, () => rig.noise(2));
        const op: Op<"gelu"> = { kind: "gelu", x, curve, out: rig.output(rows, columns) };
        await assertAgrees(rig, op, relative(ELEMENTWISE));
        await assertRowsIndependent(rig, op, ["x"], ["out"]);
        await assertWorksInPlace(rig, op, ["x"]);
      }
      const x = rig.tensor(1, EXTREMES.length, (_, c) => EXTREMES[c]);
      await assertAgrees(rig, { kind: "gelu", x, curve, out: rig.output(1, x.columns) }, byElement);
    }
  },

  async sigmoidGate(rig) {
    for (const [rows, columns] of SHAPES) {
      const [x, gate] = [rig.tensor(rows, columns), rig.tensor(rows, columns, () => rig.noise(3))];
      const op: Op<"sigmoidGate"> = { kind: "sigmoidGate", x, gate, out: rig.output(rows, columns) };
      await assertAgrees(rig, op, relative(ELEMENTWISE));
      await assertRowsIndependent(rig, op, ["x", "gate"], ["out"]);
      await assertWorksInPlace(rig, op, ["x", "gate"]);
    }
  },

  async glu(rig) {
    for (const [i, [rows, columns]] of SHAPES.entries()) {
      const [gate, up] = [4, 15].map((deviation) => rig.tensor(rows, columns, () => rig.noise(deviation)));
      const op: Op<"glu"> = { kind: "glu", gate, up, activation: ACTIVATIONS[i % 4], out: rig.output(rows, columns) };
      await assertAgrees(rig, op, relative(ELEMENTWISE));
      await assertRowsIndependent(rig, op, ["gate", "up"], ["out"]);
      await assertWorksInPlace(rig, op, ["gate", "up"]);
    }
  },

  async "sigmoidGate and glu: extreme inputs"(rig) {
    const n = EXTREMES.length;
    const gate = rig.tensor(n, n, (_, c) => EXTREMES[c]);
    const up = rig.tensor(n, n, (r) => EXTREMES[r]);
    const x = rig.tensor(n, n);
    const out = rig.output(n, n);
    await assertAgrees(rig, { kind: "sigmoidGate", x, gate, out }, byElement);
    await assertAgrees(rig, { kind: "glu", gate, up, activation: ACTIVATIONS[0], out }, byElement);
    await assertAgrees(rig, { kind: "glu", gate, up: x, activation: ACTIVATIONS[1], out }, byElement);
  },

  async rotate(rig) {
    for (const [i, rows] of ROW_COUNTS.entries()) {
      const width = [128, 6, 64, 80, 2, 34, 32][i];
      const [before, after, adjacent] = [[0, 0, 5, 0, 3, 0, 32][i], [0, 0, 0, 64, 1, 0, 0][i], i > 1 && i !== 4];
      const columns = (before + width + after) * [3, 1, 5][i % 3];
      const [x, table] = [rig.tensor(rows, columns), rig.tensor(rows, width)];
      const op: Op<"rotate"> = { kind: "rotate", x, table, adjacent, before, after, out: rig.output(rows, columns) };
      await assertAgrees(rig, op, relative(ELEMENTWISE));
      await assertRowsIndependent(rig, op, ["x", "table"], ["out"]);
      await assertWorksInPlace(rig, op, ["x"]);
    }
  },

  async rmsNorm(rig) {
    for (const [i, [rows, width]] of SHAPES.entries()) {
      const columns = width * (i < 2 ? 1 : [3, 1][i % 2]);
      // Some rows are so small that eps decides, and row 4 is all zeros.
      const x = rig.tensor(rows, columns, (r) => (r === 4 ? 0 : rig.noise([1, 1e-3, 1e6][r % 3])));
      const [weight, out] = [rig.tensor(1, width), rig.output(rows, columns)];
      const op: Op<"rmsNorm"> = { kind: "rmsNorm", x, weight, eps: [1e-5, 1e-6][i % 2], out };
      await assertAgrees(rig, op, relative(ELEMENTWISE));
      await assertRowsIndependent(rig, op, ["x"], ["out"]);
      await assertWorksInPlace(rig, op, ["x"]);
    }
  },

  async layerNorm(rig) {
    for (const [i, [rows, width]] of SHAPES.entries()) {
      const columns = width * (i < 2 ? 1 : [3, 1][i % 2]);
      const x = rig.tensor(rows, columns, (r) => (r === 4 ? 0 : (2 + rig.noise()) * [1, 1e-3, 1e6][r % 3]));
      const [weight, bias] = [rig.tensor(1, width), i === 2 ? undefined : rig.tensor(1, width)];
      const op: Op<"layerNorm"> = { kind: "layerNorm", x, weight, bias, eps: 1e-5, out: rig.output(rows, columns) };
      await assertAgrees(rig, op, relative(SUMMED));
      await assertRowsIndependent(rig, op, ["x"], ["out"]);
      await assertWorksInPlace(rig, op, ["x"]);
    }
  },

  async "weighStreams and mixStreams"(rig) {
    for (const [i, [rows, width]] of SHAPES.slice(0, 6).entries()) {
      const streams = [4, 4, 1, 16, 2, 3][i];
      const columns = streams * (streams + 2);
      const x = rig.tensor(rows, streams * width, (r) => rig.noise([1, 3e-3][r % 2]));
      const weigh: Op<"weighStreams"> = {
        kind: "weighStreams",
        streams,
        x,
        logits: rig.tensor(rows, columns, (r) => rig.noise([1, 3e-3][r % 2])),
        scale: rig.tensor(1, 3),
        base: rig.tensor(1, columns),
        normEps: 1e-5,
        eps: [1e-6, 1e-2][i % 2],
        iterations: [20, 1, 2][i % 3],
        out: rig.output(rows, columns),
      };
      await assertAgrees(rig, weigh, relative(SUMMED));
      await assertRowsIndependent(rig, weigh, ["x", "logits"], ["out"]);

      const [y, weights, alone] = [rig.tensor(rows, width), rig.tensor(rows, columns), rig.clone(rowsOf(x, 0, 1))];
      const mix: Op<"mixStreams"> = { kind: "mixStreams", streams, y, weights, x };
      await rig.runBoth(mix, { ...mix, y: rowsOf(y, 0, 1), weights: rowsOf(weights, 0, 1), x: alone });
      assertClose(rig, x, relative(ELEMENTWISE), "mixStreams");
      assertSameBits(rig.got(alone), rig.got(rowsOf(x, 0, 1)), "mixStreams: the first row by itself");
    }
  },

  async mix(rig) {
    for (const [i, [rows, width]] of SHAPES.entries()) {
      const op: Op<"mix"> = {
        kind: "mix",
        x: rig.tensor(rows, width * [3, 1, 9, 2, 17, 5, 4][i], (r) => rig.noise([1, 3e-3, 50][r % 3])),
        norm: rig.tensor(1, width),
        projection: rig.tensor(1, width, () => rig.noise(1 / Math.sqrt(width))),
        eps: 1e-5,
        out: rig.output(rows, width),
      };
      await assertAgrees(rig, op, relative(SUMMED));
      await assertRowsIndependent(rig, op, ["x"], ["out"]);
      // Scores in the millions: one vector wins outright, unless the softmax overflows.
      await assertAgrees(rig, { ...op, projection: rig.tensor(1, width, () => rig.noise(1e6)) }, relative(SUMMED));
    }
  },

  async combine(rig) {
    for (const [i, [rows, columns]] of SHAPES.entries()) {
      const k = [2, 1, 16, 5, 4, 7, 3][i];
      const [slots, weights] = [rig.tensor(rows * k, columns), rig.tensor(rows, k)];
      const op: Op<"combine"> = { kind: "combine", slots, weights, out: rig.output(rows, columns) };
      await assertAgrees(rig, op, relative(ELEMENTWISE));
      const last = rows - 1;
      const out = rig.output(1, columns);
      await rig.run({ ...op, slots: rig.clone(rowsOf(slots, last * k, k)), weights: rowsOf(weights, last, 1), out });
      assertSameBits(rig.got(out), rig.got(rowsOf(op.out, last, 1)), "combine: the last row by itself");
    }
  },

  async route(rig) {
    for (const [i, rows] of ROW_COUNTS.entries()) {
      const experts = [896, 1, 5, 257, 896, 28, 13][i];
      const logits = rig.tensor(rows, experts);
      const bias = rig.tensor(1, experts, () => rig.noise(0.05));
      const chosen = [16, 1, 5, 8, 16, 4, 3][i];
      for (const scoring of ["sigmoid", "softmax", "sqrtsoftplus"] as const) {
        await checkRoute(rig, routeOp(rig, logits, chosen, { scoring, bias, scale: 2.446 }));
        await checkRoute(rig, routeOp(rig, logits, chosen, { scoring, renormalize: false, scale: 0.5 }));
      }
    }
  },

  async "route: ties and extreme logits"(rig) {
    const levels = rig.tensor(3, 37, (r) => Math.floor(rig.random() * (r + 1)));
    const far = rig.tensor(2, 37, (r, c) => (c % 7 === 3 + r ? 1e4 : -1e4));
    for (const scoring of ["sigmoid", "softmax", "sqrtsoftplus"] as const) {
      await checkRoute(rig, routeOp(rig, levels, 20, { scoring }));
      await checkRoute(rig, routeOp(rig, far, 4, { scoring }));
    }
    // Different logits whose scores are all exactly 1.
    const saturated = rig.tensor(1, 37, (_, c) => 50 + c);
    await checkRoute(rig, routeOp(rig, saturated, 5));
  },

  async "route: NaN gives distinct ids in range"(rig) {
    const odd = [Number.NaN, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
    const logits = rig.tensor(6, 19, (r, c) => (r < 3 || c % 2 === 0 ? odd[r % 3] : rig.noise()));
    for (const scoring of ["sigmoid", "softmax", "sqrtsoftplus"] as const) {
      const op = routeOp(rig, logits, 12, { scoring, bias: rig.tensor(1, 19) });
      await rig.run(op);
      for (let r = 0; r < logits.rows; r++) {
        const ids = rig.got(rowsOf(op.ids, r, 1));
        const valid = new Set(ids.filter((id) => Number.isInteger(id) && id >= 0 && id < 19));
        assert.equal(valid.size, 12, `route by ${scoring} chose ${ids.join(", ")} in row ${r}`);
      }
    }
  },
};
