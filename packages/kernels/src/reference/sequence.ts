// Operations whose rows are consecutive tokens of one sequence.
import type { Op } from "../ops.ts";
import { accumulate, dot, sigmoid, softplus, times } from "./math.ts";
import { part, row } from "./memory.ts";

export function convolve({ x, taps, history, commitRows, out }: Op<"convolve">): void {
  const inputs = [...times(history.rows, (t) => row(history, t)), ...times(x.rows, (t) => row(x, t))];
  const channels = times(taps.rows, (c) => row(taps, c));
  for (let t = 0; t < x.rows; t++) {
    const result = row(out, t);
    for (let c = 0; c < x.columns; c++) {
      let sum = 0;
      for (let j = 0; j < taps.columns; j++) sum += channels[c][j] * inputs[t + j][c];
      result[c] = sum * sigmoid(sum);
    }
  }
  // Oldest first, so a row of the history is read before it is replaced.
  for (let t = 0; t < history.rows; t++) inputs[t].set(inputs[t + commitRows]);
}

export function deltaRule(op: Op<"deltaRule">): void {
  const d = op.state.columns;
  for (let head = 0; head < op.beta.columns; head++) {
    let state = times(d, (i) => row(op.state, head * d + i));
    for (let t = 0; t < op.q.rows; t++) {
      // Drafts go on with a copy.
      if (t === op.commitRows) state = state.map((values) => values.slice());
      deltaStep(op, t, head, state);
    }
  }
}

function deltaStep(op: Op<"deltaRule">, t: number, head: number, state: readonly Float32Array[]): void {
  const d = state.length;
  const heads = op.beta.columns;
  const [q, k, v, forget, out] = [op.q, op.k, op.v, op.forget, op.out].map((x) => part(row(x, t), head, heads));
  const forgetBias = part(row(op.forgetBias, 0), head, heads);
  const rate = Math.exp(row(op.aLog, 0)[head]);
  const beta = sigmoid(row(op.beta, t)[head]);
  const qScale = 1 / Math.sqrt(dot(q, q) + 1e-6) / Math.sqrt(d);
  const kScale = 1 / Math.sqrt(dot(k, k) + 1e-6);

  const recalled = new Float64Array(d);
  for (let i = 0; i < d; i++) {
    const f = forget[i] + forgetBias[i];
    const decay = Math.exp(op.lowerBound === 0 ? -rate * softplus(f) : op.lowerBound * sigmoid(rate * f));
    for (let j = 0; j < d; j++) state[i][j] *= decay;
    accumulate(recalled, k[i] * kScale, state[i]);
  }
  const update = recalled.map((value, j) => beta * (v[j] - value));
  const result = new Float64Array(d);
  for (let i = 0; i < d; i++) {
    for (let j = 0; j < d; j++) state[i][j] += k[i] * kScale * update[j];
    accumulate(result, q[i] * qScale, state[i]);
  }
  out.set(result);
}
