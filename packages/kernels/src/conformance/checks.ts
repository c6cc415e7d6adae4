// What the cases assert, and the tolerances they share.
import assert from "node:assert/strict";
import type { Tensor } from "../backend.ts";
import type { Op } from "../ops.ts";
import { assertSameBits, type Rig, rowsOf } from "./rig.ts";

export type Cases = Record<string, (rig: Rig) => Promise<void>>;

/** Either side of the tile sizes that kernels use. */
export const ROW_COUNTS: readonly number[] = [1, 2, 3, 5, 9, 17, 70];

/** A handful of float32 roundings (6e-8 each), and a polynomial `exp` or `tanh` that is good to a few more. */
export const ELEMENTWISE = 2e-6;
/** Float32 sums of up to thousands of terms in any order, fed to `exp` or to a recurrence. BF16 is 400 times coarser. */
export const SUMMED = 1e-5;

/** The error allowed in one element, given the reference's value and the root mean square of its row. */
export type Bound = (want: number, rowRms: number, row: number, column: number) => number;

/** An element that is small through cancellation is judged by the size of its row. */
export function relative(tolerance: number): Bound {
  return (want, rowRms) => tolerance * (Math.abs(want) + rowRms);
}

export function assertClose(rig: Rig, out: Tensor, bound: Bound, what: string): void {
  const got = rig.got(out);
  const want = rig.want(out);
  const { rows, columns } = out;
  for (let r = 0; r < rows; r++) {
    let squares = 0;
    for (let c = 0; c < columns; c++) squares += want[r * columns + c] ** 2;
    const rowRms = Math.sqrt(squares / columns);
    for (let c = 0, i = r * columns; c < columns; c++, i++) {
      // The floor lets a backend flush subnormals to zero.
      const allowed = bound(want[i], rowRms, r, c) + 1e-30;
      if (Math.abs(got[i] - want[i]) <= allowed) continue;
      assert.fail(`${what}: expected ${want[i]} ± ${allowed} at [${r}, ${c}] of ${rows} x ${columns}, found ${got[i]}`);
    }
  }
}

type OpWithOut = Extract<Op, { out: Tensor }>;

/** Runs `op` on both backends and compares `out`. */
export async function assertAgrees(rig: Rig, op: OpWithOut, bound: Bound, what = ""): Promise<void> {
  await rig.runBoth(op);
  assertClose(rig, op.out, bound, `${op.kind} ${what}`);
}

type TensorKey<T> = { [K in keyof T]-?: T[K] extends Tensor ? K : never }[keyof T];

/** `op` has run. Runs it again on a few of its rows, moved to other addresses, and expects the same bits. */
export async function assertRowsIndependent<T extends Op>(
  rig: Rig,
  op: T,
  inputs: readonly TensorKey<T>[],
  outputs: readonly TensorKey<T>[],
): Promise<void> {
  const tensor = (of: T, key: TensorKey<T>): Tensor => of[key] as Tensor;
  const { rows } = tensor(op, inputs[0]);
  for (const [first, count] of [0, rows - 1].map((r) => [r, 1]).concat([2, 3, 5, 9].map((n) => [rows - n - 1, n]))) {
    if (first < 0 || count === rows) continue;
    const few: T = {
      ...op,
      ...Object.fromEntries(inputs.map((key) => [key, rig.clone(rowsOf(tensor(op, key), first, count))])),
      ...Object.fromEntries(outputs.map((key) => [key, rig.output(count, tensor(op, key).columns)])),
    };
    await rig.run(few);
    for (const key of outputs) {
      const what = `${op.kind}: ${count} of ${rows} rows, from row ${first}, run by themselves`;
      assertSameBits(rig.got(tensor(few, key)), rig.got(rowsOf(tensor(op, key), first, count)), what);
    }
  }
}

/** `op` has run. Runs it again with `out` being each of `inputs`, and expects the same bits. */
export async function assertWorksInPlace<T extends OpWithOut>(
  rig: Rig,
  op: T,
  inputs: readonly TensorKey<T>[],
): Promise<void> {
  for (const key of inputs) {
    const both = rig.clone(op[key] as Tensor);
    await rig.run({ ...op, [key]: both, out: both });
    assertSameBits(rig.got(both), rig.got(op.out), `${op.kind} in place of ${String(key)}`);
  }
}
