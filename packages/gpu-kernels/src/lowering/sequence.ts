// Operations whose rows are consecutive tokens of one sequence.
import type { Op, Tensor } from "@k3-engine/kernels";
import { lowerAttend } from "./attend.ts";
import { lowerChoose } from "./choose.ts";
import { floatBits, input, output, type Recorder } from "./dispatch.ts";
import { DELTA_SCRATCH_BYTES } from "./row-limits.ts";
import { rowsOf, written } from "./views.ts";

/** A column of the delta rule's state lies in the registers of one SIMD-group at most, this many keys to a thread. */
const KEYS_PER_LANE = 32;
const WIDEST_DELTA_HEAD = 32 * KEYS_PER_LANE;

export function lowerSequence(
  op: Op<"convolve" | "deltaRule" | "attend" | "attendChosen" | "choose">,
  r: Recorder,
): void {
  if (op.out.rows === 0) return;
  if (op.kind === "convolve") convolve(op, r);
  else if (op.kind === "deltaRule") deltaRule(op, r);
  else if (op.kind === "choose") lowerChoose(op, r);
  else lowerAttend(op, r);
}

function convolve({ x, taps, history, commitRows, out }: Op<"convolve">, r: Recorder): void {
  const rowsPerThread = Math.max(4, history.rows, Math.ceil(x.rows / 65_535));
  const strides = [x.stride, taps.stride, history.stride, out.stride];
  r.dispatch({
    kernel: "convolve_rows",
    args: [x.rows, x.columns, taps.columns, commitRows, rowsPerThread, ...strides],
    // A single tap has no history, and a GPU may refuse to bind nothing.
    buffers: [input(x), input(taps), output(history.rows > 0 ? history : out), output(out)],
    groups: [Math.ceil(x.columns / 128), Math.ceil(x.rows / rowsPerThread)],
  });
}

function deltaRule(op: Op<"deltaRule">, r: Recorder): void {
  const { commitRows, forgetBias, aLog } = op;
  const [rows, heads, width] = [op.q.rows, op.beta.columns, op.state.columns];
  if (width > WIDEST_DELTA_HEAD) {
    throw new RangeError(
      `Expected "deltaRule" heads of at most ${WIDEST_DELTA_HEAD} columns on a GPU, found ${width}. Use the CPU backend.`,
    );
  }
  let lanes = 1;
  while (lanes * KEYS_PER_LANE < width) lanes *= 2;
  const rowBytes = heads * 3 * lanes * KEYS_PER_LANE * 4;
  const most = Math.min(rows, Math.max(1, Math.floor(DELTA_SCRATCH_BYTES / rowBytes)));
  const steps = r.temporary(most * rowBytes);

  let state = op.state;
  for (let first = 0, count = 0; first < rows; first += count) {
    count = Math.min(most, rows - first);
    const toCommit = Math.max(0, commitRows - first);
    const last = first + count === rows;
    // A piece saves one state. Before the last piece that must be the state at its end, and drafts save theirs aside.
    if (!last && toCommit > 0) count = Math.min(count, toCommit);
    const saved = !last && toCommit === 0 && state === op.state ? temporaryLike(state, r) : state;
    const saveRows = last ? toCommit : count;
    const [q, k, v, forget, beta, out] = [op.q, op.k, op.v, op.forget, op.beta, op.out].map((x) =>
      rowsOf(x, first, count),
    );
    r.dispatch({
      kernel: "delta_prepare",
      args: [heads, width, lanes * KEYS_PER_LANE, q.stride, k.stride, forget.stride, floatBits(op.lowerBound)],
      buffers: [input(q), input(k), input(forget), input(forgetBias), input(aLog), written(steps)],
      groups: [count * heads],
    });
    r.dispatch({
      kernel: "delta_rule",
      args: [count, saveRows, heads, width, lanes, v.stride, beta.stride, state.stride, saved.stride, out.stride],
      buffers: [steps, input(v), input(beta), input(state), output(saved), output(out)],
      groups: [Math.ceil((width * lanes) / 64), heads],
    });
    state = saved;
  }
}

/** Of the same shape, with no gaps between rows. */
export function temporaryLike({ rows, columns }: Tensor, r: Recorder): Tensor {
  const { memory, byteOffset } = r.temporary(rows * columns * 4);
  return { memory, byteOffset, rows, columns, stride: columns };
}
