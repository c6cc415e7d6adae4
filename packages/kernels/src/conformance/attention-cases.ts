// Windows, sinks, chosen entries, and the indexer that chooses them.
import assert from "node:assert/strict";
import type { Tensor } from "../backend.ts";
import type { Op } from "../ops.ts";
import { assertAgrees, type Cases, ELEMENTWISE, relative, SUMMED } from "./checks.ts";
import { assertSameBits, columnsOf, type Rig, rowsOf } from "./rig.ts";
import { assertCuts, attendOp } from "./sequence-cases.ts";

/** Only the positions that some of the last `rows` rows see through a window. */
function seenBy(keys: Tensor, rows: number, first: number, count: number, window: number): Tensor {
  const start = Math.max(0, keys.rows - rows + first + 1 - window);
  return rowsOf(keys, start, keys.rows - rows + first + count - start);
}

/** A shape of `attendOp`, and the window. */
const WINDOWS = [
  [12, 0, 4, 2, 32, 32, 5],
  [3, 70, 3, 3, 40, 24, 1],
  [7, 125, 8, 1, 64, 64, 128],
  [2, 700, 2, 1, 32, 32, 520],
];

/** Rows, heads, value width, further key columns, entries, chosen ones, and the window if there is one. */
const CHOSEN_SHAPES = [
  [1, 5, 512, 64, 40, 17, 0],
  [6, 3, 32, 8, 30, 9, 0],
  [2, 2, 32, 0, 1300, 1100, 0],
  [9, 4, 64, 0, 70, 53, 6],
  [3, 2, 32, 0, 0, 4, 9],
];

/** Rows, heads, width, start, tokens a key, columns of the output. */
const CHOOSE_SHAPES = [
  [14, 3, 32, 0, 1, 5],
  [2, 32, 128, 300, 1, 64],
  [1, 50, 12, 1500, 1, 700],
  [11, 4, 32, 0, 4, 7],
  [5, 2, 37, 280, 2, 21],
];

/** Small whole numbers, so that every backend computes the same scores, and many of them tie. */
function chooseOp(rig: Rig, shape: readonly number[], unit: Op<"choose">["unit"]): Op<"choose"> {
  const [rows, heads, width, start, tokensPerKey, columns] = shape;
  const whole = (rows: number, columns: number): Tensor => rig.tensor(rows, columns, () => Math.round(rig.noise(0.7)));
  const [weights, q] = [whole(rows, heads), whole(rows, heads * width)];
  const keys = whole(Math.floor((start + rows) / tokensPerKey), width);
  return { kind: "choose", weights, q, keys, start, tokensPerKey, blockKeys: 3, unit, out: rig.output(rows, columns) };
}

async function checkChoose(rig: Rig, op: Op<"choose">): Promise<void> {
  await rig.runBoth(op);
  assert.deepEqual(rig.got(op.out), rig.want(op.out), `choose ${op.unit} from position ${op.start}`);
  await assertCuts(rig, op, (first, count) => ({
    start: op.start + first,
    weights: rowsOf(op.weights, first, count),
    keys: rowsOf(op.keys, 0, Math.floor((op.start + first + count) / op.tokensPerKey)),
    within: op.within && rowsOf(op.within, first, count),
  }));
}

export const attentionCases: Cases = {
  async "attend: windows and sinks"(rig) {
    for (const [i, shape] of WINDOWS.entries()) {
      const [rows, , heads, , , , window] = shape;
      const sinks = i === 1 ? undefined : rig.tensor(1, heads, (_, head) => [3, -200, 0.5, 60][head % 4]);
      const op: Op<"attend"> = { ...attendOp(rig, shape, 2), window, sinks };
      await assertAgrees(rig, op, relative(SUMMED), `with a window of ${window}`);
      await assertCuts(rig, op, (first, count) => ({
        keys: seenBy(op.keys, rows, first, count, window),
        values: seenBy(op.values, rows, first, count, window),
      }));
    }
  },

  async "attendChosen: reads only the chosen entries, whole and in pieces"(rig) {
    for (const [rows, heads, valueWidth, rest, count, k, window] of CHOSEN_SHAPES) {
      const width = valueWidth + rest;
      // No row chooses entry 3. Later rows choose more, and those of a window may choose none.
      const entries = rig.tensor(count, width, (t) => (t === 3 ? Number.NaN : rig.noise()));
      const listed = (r: number): number => Math.ceil((k * (window ? r : r + 1)) / rows);
      const chosen = rig.tensor(rows, k, (r, c) => (c < listed(r) ? 4 + Math.floor(rig.random() * (count - 4)) : -1));
      const op: Op<"attendChosen"> = {
        kind: "attendChosen",
        heads,
        q: rig.tensor(rows, heads * width, () => rig.noise(2)),
        entries,
        chosen,
        ...(window && { recent: rig.tensor(rows + 3, width), window, sinks: rig.tensor(1, heads) }),
        scale: 0.8 / Math.sqrt(width),
        out: rig.output(rows, heads * valueWidth),
      };
      await assertAgrees(rig, op, relative(SUMMED), `${k} of ${count}`);
      await assertCuts(rig, op, (first, count) => ({
        chosen: columnsOf(rowsOf(chosen, first, count), 0, Math.max(1, listed(first + count - 1))),
        recent: op.recent && seenBy(op.recent, rows, first, count, window),
      }));
    }
  },

  async "attendChosen: choosing every position gives the bits of attend"(rig) {
    const dense = attendOp(rig, [3, 530, 3, 1, 40, 32], 2);
    const { heads, q, keys: entries, scale } = dense;
    const chosen = rig.tensor(3, 533, (r, c) => (c <= 530 + r ? c : [Number.NaN, 533, 1e30][(r + c) % 3]));
    const out = rig.output(3, dense.out.columns);
    await rig.run(dense, { kind: "attendChosen", heads, q, entries, chosen, scale, out });
    assertSameBits(rig.got(out), rig.got(dense.out), "attendChosen");
  },

  async "choose: keys and tokens, with ties"(rig) {
    for (const shape of CHOOSE_SHAPES) {
      await checkChoose(rig, chooseOp(rig, shape, "keys"));
      if (shape[4] > 1) await checkChoose(rig, chooseOp(rig, shape, "tokens"));
    }
  },

  async "choose: blocks, and keys within them"(rig) {
    for (const shape of [CHOOSE_SHAPES[0].with(5, 2), CHOOSE_SHAPES[4]]) {
      const blocks = chooseOp(rig, shape, "blocks");
      await checkChoose(rig, blocks);
      await checkChoose(rig, { ...chooseOp(rig, shape.with(5, 5), "keys"), within: blocks.out });
    }
  },

  async "choose: -0 ties with 0, and NaN comes last"(rig) {
    const op = chooseOp(rig, [1, 1, 32, 5, 1, 4], "keys");
    // The scores are NaN, -32, -0, -0, -32 and -64.
    const keys = rig.tensor(6, 32, (t) => [Number.NaN, 1, -1, 0, 1, 2][t]);
    await rig.run({ ...op, keys, q: rig.tensor(1, 32, () => 1), weights: rig.tensor(1, 1, () => -1) });
    assert.deepEqual([...rig.got(op.out)], [1, 2, 3, 4]);
  },

  async poolRows(rig) {
    for (const [groups, members, columns] of [
      [1, 4, 128],
      [5, 2, 517],
      [3, 1, 7],
      [17, 3, 70],
    ]) {
      const x = rig.tensor(groups * members, columns);
      const gates = rig.tensor(x.rows, columns, (r) =>
        rig.noise(r < members ? 2 : [1, 1e6][Math.floor(r / members) % 2]),
      );
      const bias = members === 2 ? undefined : rig.tensor(members, columns);
      const op: Op<"poolRows"> = { kind: "poolRows", members, x, gates, bias, out: rig.output(groups, columns) };
      await assertAgrees(rig, op, relative(ELEMENTWISE));
      const [last, out] = [x.rows - members, rig.output(1, columns)];
      await rig.run({ ...op, x: rowsOf(x, last, members), gates: rowsOf(gates, last, members), out });
      assertSameBits(rig.got(out), rig.got(rowsOf(op.out, groups - 1, 1)), "poolRows: the last group by itself");
    }
  },
};
