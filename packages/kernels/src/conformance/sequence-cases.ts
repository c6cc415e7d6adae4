// Operations whose rows are consecutive tokens of one sequence.
import type { Tensor } from "../backend.ts";
import type { Op } from "../ops.ts";
import { assertAgrees, assertClose, type Cases, ELEMENTWISE, ROW_COUNTS, relative, SUMMED } from "./checks.ts";
import { assertSameBits, columnsOf, type Rig, rowsOf } from "./rig.ts";

/** Cuts `rows` rows into pieces of the given sizes, over and over, as [first, count]. */
function pieces(rows: number, sizes: readonly number[]): [number, number][] {
  const cut: [number, number][] = [];
  for (let first = 0; first < rows; first += cut[cut.length - 1][1]) {
    cut.push([first, Math.min(sizes[cut.length % sizes.length], rows - first)]);
  }
  return cut;
}

const CUTS = [[1], [2, 9, 1, 17, 3, 5]];

/** `op` has run. Runs it again in pieces, each with the operands that `cut` gives, and expects the same bits. */
export async function assertCuts<T extends Op<"attend" | "attendChosen" | "choose">>(
  rig: Rig,
  op: T,
  cut: (first: number, count: number) => Partial<T>,
): Promise<void> {
  for (const sizes of CUTS) {
    const joined = rig.output(op.out.rows, op.out.columns);
    const steps = pieces(op.q.rows, sizes).map(([first, count]): T => {
      return { ...op, q: rowsOf(op.q, first, count), out: rowsOf(joined, first, count), ...cut(first, count) };
    });
    await rig.run(...steps);
    assertSameBits(rig.got(joined), rig.got(op.out), `${op.kind}: ${op.q.rows} rows in pieces of ${sizes}`);
  }
}

/** The operation on some of the sequence's rows. */
type Step = (
  first: number,
  rows: number,
  commitRows: number,
  state: Tensor,
  out: Tensor,
) => Op<"convolve" | "deltaRule">;

/** Feeds a sequence whole against the reference, then in pieces and with drafts against that first run's bits. */
async function checkRecurrence(rig: Rig, start: Tensor, out: Tensor, step: Step, tolerance: number): Promise<void> {
  const { rows, columns } = out;
  const end = rig.clone(start);
  await assertAgrees(rig, step(0, rows, rows, end, out), relative(tolerance));
  assertClose(rig, end, relative(tolerance), "the state");

  for (const sizes of CUTS) {
    const [state, joined] = [rig.clone(start), rig.output(rows, columns)];
    await rig.run(...pieces(rows, sizes).map(([first, n]) => step(first, n, n, state, rowsOf(joined, first, n))));
    assertSameBits(rig.got(joined), rig.got(out), `${rows} rows in pieces of ${sizes}`);
    assertSameBits(rig.got(state), rig.got(end), `the state after ${rows} rows in pieces of ${sizes}`);
  }
  for (const commitRows of new Set([0, 1, Math.min(2, rows), rows - 1])) {
    const rest = rows - commitRows;
    const [state, drafted, replayed] = [rig.clone(start), rig.output(rows, columns), rig.output(rest, columns)];
    await rig.run(step(0, rows, commitRows, state, drafted), step(commitRows, rest, rest, state, replayed));
    const what = `${rows} rows, of which ${rest} are drafts`;
    assertSameBits(rig.got(drafted), rig.got(out), what);
    assertSameBits(rig.got(replayed), rig.got(rowsOf(out, commitRows, rest)), `${what}, replayed`);
    assertSameBits(rig.got(state), rig.got(end), `the state after ${what}, replayed`);
  }
}

async function checkDeltaRule(rig: Rig, shape: readonly number[], lowerBound: number, gateSize: number): Promise<void> {
  const [rows, heads, d] = shape;
  const width = heads * d;
  // In some rows q and k are so small that the 1e-6 under the root decides, and in row 4 they are zero.
  const [q, k] = [1, 2].map((n) => rig.tensor(rows, width, (r) => (r === 4 ? 0 : rig.noise(r % 3 === n ? 2e-4 : 1))));
  const v = rig.tensor(rows, width);
  const forget = rig.tensor(rows, width, () => rig.noise(gateSize));
  const beta = rig.tensor(rows, heads, () => rig.noise(gateSize));
  const forgetBias = rig.tensor(1, width, () => rig.noise() - 2);
  const aLog = rig.tensor(1, heads, () => rig.noise(0.5));
  const step: Step = (first, count, commitRows, state, out) => {
    const cut = (x: Tensor): Tensor => rowsOf(x, first, count);
    const tokens = { q: cut(q), k: cut(k), v: cut(v), forget: cut(forget), beta: cut(beta) };
    return { kind: "deltaRule", ...tokens, forgetBias, aLog, lowerBound, state, commitRows, out };
  };
  await checkRecurrence(rig, rig.tensor(width, d), rig.output(rows, width), step, SUMMED);
}

/** Rows, heads, head width. */
const DELTA_SHAPES = [
  [1, 3, 128],
  [2, 1, 160],
  [3, 2, 96],
  [5, 1, 128],
  [9, 5, 32],
  [17, 1, 64],
  [70, 1, 32],
];

/** Rows, earlier positions, heads, key-value heads, key width, value width. One key-value head means absorbed MLA. */
const ATTEND_SHAPES = [
  [1, 0, 2, 1, 96, 64],
  [2, 1100, 3, 1, 32, 32],
  [3, 30, 5, 1, 576, 512],
  [5, 126, 6, 2, 32, 96],
  [9, 0, 3, 3, 160, 32],
  [17, 7, 5, 2, 40, 24],
  [70, 0, 3, 1, 96, 64],
  [1, 257, 19, 1, 96, 64],
];

export function attendOp(rig: Rig, shape: readonly number[], querySize: number): Op<"attend"> {
  const [rows, earlier, heads, kvHeads, keyWidth, valueWidth] = shape;
  const keys = rig.tensor(earlier + rows, kvHeads * keyWidth);
  const values = kvHeads === 1 ? columnsOf(keys, 0, valueWidth) : rig.tensor(keys.rows, kvHeads * valueWidth);
  const q = rig.tensor(rows, heads * keyWidth, () => rig.noise(querySize));
  const out = rig.output(rows, heads * valueWidth);
  return { kind: "attend", q, keys, values, heads, kvHeads, scale: 0.8 / Math.sqrt(keyWidth), out };
}

export const sequenceCases: Cases = {
  async "convolve: whole, in pieces and with drafts"(rig) {
    for (const [i, rows] of ROW_COUNTS.entries()) {
      const [columns, tapCount] = [[1056, 96, 160, 37, 32, 45, 96][i], [4, 4, 2, 4, 1, 5, 4][i]];
      const x = rig.tensor(rows, columns, (r) => rig.noise(r === 7 ? 200 : 1));
      const taps = rig.tensor(columns, tapCount);
      const step: Step = (first, count, commitRows, history, out) => {
        return { kind: "convolve", x: rowsOf(x, first, count), taps, history, commitRows, out };
      };
      await checkRecurrence(rig, rig.tensor(tapCount - 1, columns), rig.output(rows, columns), step, ELEMENTWISE);
    }
  },

  async "deltaRule: whole, in pieces and with drafts"(rig) {
    for (const shape of DELTA_SHAPES) await checkDeltaRule(rig, shape, -5, 2);
  },

  async "deltaRule: softplus decay"(rig) {
    for (const shape of DELTA_SHAPES.slice(3, 5)) await checkDeltaRule(rig, shape, 0, 2);
  },

  async "deltaRule: extreme gates"(rig) {
    for (const lowerBound of [-5, 0]) await checkDeltaRule(rig, [4, 3, 32], lowerBound, 1e4);
  },

  async "attend: whole and in pieces"(rig) {
    for (const shape of ATTEND_SHAPES) {
      const op = attendOp(rig, shape, 2);
      await assertAgrees(rig, op, relative(SUMMED), `after ${shape[1]} positions`);
      await assertCuts(rig, op, (first, count) => ({
        keys: rowsOf(op.keys, 0, shape[1] + first + count),
        values: rowsOf(op.values, 0, shape[1] + first + count),
      }));
    }
  },

  async "attend: extreme scores"(rig) {
    for (const querySize of [0, 1e6]) {
      await assertAgrees(rig, attendOp(rig, [5, 140, 3, 1, 96, 64], querySize), relative(SUMMED));
    }
  },
};
