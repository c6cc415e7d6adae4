import type { Op } from "../ops.ts";
import { activate, dot, geluOf, inverseRms, sigmoid, softmax, softplus, times, total, weightedSum } from "./math.ts";
import { elementwise, part, row } from "./memory.ts";

export function write({ values, out }: Op<"write">): void {
  for (let r = 0; r < out.rows; r++) row(out, r).set(part(values, r, out.rows));
}

export function read({ x, into }: Op<"read">): void {
  for (let r = 0; r < x.rows; r++) into.set(row(x, r), r * x.columns);
}

export function copy({ x, out }: Op<"copy">): void {
  for (let r = 0; r < x.rows; r++) row(out, r).set(row(x, r));
}

export const zero = ({ out }: Op<"zero">): void => elementwise(out, out, out, () => 0);
export const add = ({ x, y, scale, out }: Op<"add">): void => elementwise(x, y, out, (a, b) => a + scale * b);
export const gelu = ({ x, curve, out }: Op<"gelu">): void => elementwise(x, x, out, (a) => geluOf(a, curve));
export const sigmoidGate = (op: Op<"sigmoidGate">): void =>
  elementwise(op.x, op.gate, op.out, (x, g) => x * sigmoid(g));
export const glu = (op: Op<"glu">): void =>
  elementwise(op.gate, op.up, op.out, (g, u) => activate(g, u, op.activation));

export function addBias({ x, bias, ids, out }: Op<"addBias">): void {
  for (let r = 0; r < x.rows; r++) {
    const id = ids ? row(ids, r)[0] : 0;
    const added = id >= 0 && id < bias.rows ? row(bias, Math.floor(id)) : undefined;
    row(out, r).set(row(x, r).map((value, c) => value + (added?.[c] ?? 0)));
  }
}

export function rmsNorm({ x, weight, eps, out }: Op<"rmsNorm">): void {
  const w = row(weight, 0);
  const runs = x.columns / weight.columns;
  for (let r = 0; r < x.rows; r++) {
    for (let run = 0; run < runs; run++) {
      const v = part(row(x, r), run, runs);
      const result = part(row(out, r), run, runs);
      const scale = inverseRms(v, eps);
      for (let c = 0; c < v.length; c++) result[c] = w[c] * v[c] * scale;
    }
  }
}

export function layerNorm({ x, weight, bias, eps, out }: Op<"layerNorm">): void {
  const [w, b] = [row(weight, 0), bias && row(bias, 0)];
  const runs = x.columns / weight.columns;
  for (let r = 0; r < x.rows; r++) {
    for (let run = 0; run < runs; run++) {
      const v = [...part(row(x, r), run, runs)];
      const mean = total(v) / v.length;
      const scale = 1 / Math.sqrt(total(v.map((value) => (value - mean) ** 2)) / v.length + eps);
      part(row(out, r), run, runs).set(v.map((value, c) => w[c] * (value - mean) * scale + (b?.[c] ?? 0)));
    }
  }
}

export function rotate({ x, table, adjacent, before = 0, after = 0, out }: Op<"rotate">): void {
  const pairs = table.columns / 2;
  const [step, gap] = adjacent ? [2, 1] : [1, pairs];
  for (let r = 0; r < x.rows; r++) {
    const result = row(out, r);
    result.set(row(x, r));
    const [cos, sin] = [0, 1].map((half) => part(row(table, r), half, 2));
    for (let first = before; first < x.columns; first += before + table.columns + after) {
      for (let i = 0, c = first; i < pairs; i++, c += step) {
        const [a, b] = [result[c], result[c + gap]];
        result[c] = a * cos[i] - b * sin[i];
        result[c + gap] = b * cos[i] + a * sin[i];
      }
    }
  }
}

export function weighStreams(op: Op<"weighStreams">): void {
  const { streams: n, x, logits, scale, base, normEps, eps, iterations, out } = op;
  const [scales, bases] = [row(scale, 0), row(base, 0)];
  for (let r = 0; r < x.rows; r++) {
    const factor = inverseRms(row(x, r), normEps);
    const m = [...row(logits, r)].map((logit, c) => logit * factor * scales[Math.min(2, Math.floor(c / n))] + bases[c]);
    let carried = times(n, (i) => softmax(m.slice((i + 2) * n, (i + 3) * n)).map((weight) => weight + eps));
    for (let turn = 0; turn < iterations; turn++) {
      if (turn > 0) carried = carried.map((line) => line.map((weight) => weight / (total(line) + eps)));
      const sums = times(n, (j) => total(carried.map((line) => line[j])));
      carried = carried.map((line) => line.map((weight, j) => weight / (sums[j] + eps)));
    }
    row(out, r).set([
      ...times(n, (i) => sigmoid(m[i]) + eps),
      ...times(n, (i) => 2 * sigmoid(m[n + i])),
      ...carried.flat(),
    ]);
  }
}

export function mixStreams({ streams: n, y, weights, x }: Op<"mixStreams">): void {
  for (let r = 0; r < x.rows; r++) {
    const own = row(weights, r);
    const vectors = [row(y, r), ...times(n, (i) => part(row(x, r), i, n).slice())];
    const sharesOf = (j: number): number[] => times(n + 1, (i) => own[(i + 1) * n + j]);
    for (let j = 0; j < n; j++) weightedSum(sharesOf(j), vectors, part(row(x, r), j, n));
  }
}

export function gateStreams({ qWeight, kWeight, value, keys, eps, x }: Op<"gateStreams">): void {
  for (let r = 0; r < x.rows; r++) {
    for (let i = 0; i < qWeight.rows; i++) {
      const [stream, key] = [x, keys].map((all) => part(row(all, r), i, qWeight.rows));
      const [q, k] = [row(qWeight, i), row(kWeight, i)];
      const sum = total(times(key.length, (c) => stream[c] * q[c] * k[c] * key[c]));
      const d = (sum * inverseRms(stream, eps) * inverseRms(key, eps)) / Math.sqrt(key.length);
      const gate = sigmoid((d < 0 ? -1 : 1) * Math.sqrt(Math.max(Math.abs(d), 1e-6)));
      weightedSum([1, gate], [stream, row(value, r)], stream);
    }
  }
}

export function mix({ x, norm, projection, eps, out }: Op<"mix">): void {
  const count = x.columns / out.columns;
  const normWeights = row(norm, 0);
  const query = row(projection, 0).map((p, c) => p * normWeights[c]);
  for (let r = 0; r < x.rows; r++) {
    const vectors = times(count, (i) => part(row(x, r), i, count));
    weightedSum(softmax(vectors.map((v) => dot(query, v) * inverseRms(v, eps))), vectors, row(out, r));
  }
}

const SCORES: Record<Op<"route">["scoring"], (logits: number[]) => number[]> = {
  sigmoid: (logits) => logits.map(sigmoid),
  softmax,
  sqrtsoftplus: (logits) => logits.map((logit) => Math.sqrt(softplus(logit))),
};

export function route(op: Op<"route">): void {
  const bias = op.bias ? row(op.bias, 0) : new Float32Array(op.logits.columns);
  for (let r = 0; r < op.logits.rows; r++) {
    const logits = Array.from(row(op.logits, r));
    // Rounded before they are ranked, so that scores tie where a float32 model's do.
    const scores = Float32Array.from(SCORES[op.scoring](logits));
    const ranks = scores.map((score, id) => (Number.isNaN(score + bias[id]) ? -Infinity : score + bias[id]));
    const ids = times(scores.length, (id) => id)
      .sort((a, b) => (ranks[a] === ranks[b] ? a - b : ranks[b] - ranks[a]))
      .slice(0, op.ids.columns);
    const divisor = op.renormalize ? ids.reduce((sum, id) => sum + scores[id], 0) + 1e-20 : 1;
    row(op.ids, r).set(ids);
    row(op.weights, r).set(ids.map((id) => (op.scale * scores[id]) / divisor));
  }
}

export function combine({ slots, weights, out }: Op<"combine">): void {
  for (let r = 0; r < out.rows; r++) {
    const vectors = times(weights.columns, (j) => row(slots, r * weights.columns + j));
    weightedSum(row(weights, r), vectors, row(out, r));
  }
}
