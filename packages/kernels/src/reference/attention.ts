// Attention, and the choice of what it reads.
import type { Tensor } from "../backend.ts";
import type { Op } from "../ops.ts";
import { dot, softmax, times, weightedSum } from "./math.ts";
import { part, row } from "./memory.ts";

/** The rows of `keys` that row `r` of the last `rows` sees. */
function visible(keys: Tensor, rows: number, r: number, window = 0): number[] {
  return times(keys.rows - rows + r + 1, (t) => t).slice(-window);
}

/** The numbers in a row that name one of `count` things. */
function listed(list: Tensor, r: number, count: number): number[] {
  return [...row(list, r)].filter((number) => number >= 0 && number < count).map(Math.floor);
}

function attendHead(
  op: Op<"attend" | "attendChosen">,
  r: number,
  head: number,
  keys: Float32Array[],
  values: Float32Array[],
): void {
  const query = part(row(op.q, r), head, op.heads);
  const sink = op.sinks ? row(op.sinks, 0)[head] : -Infinity;
  const weights = softmax([sink, ...keys.map((key) => op.scale * dot(query, key))]);
  weightedSum(weights.slice(1), values, part(row(op.out, r), head, op.heads));
}

export function attend(op: Op<"attend">): void {
  const { q, heads, kvHeads } = op;
  for (let head = 0; head < heads; head++) {
    const kvHead = Math.floor((head * kvHeads) / heads);
    const [keys, values] = [op.keys, op.values].map((x) => times(x.rows, (t) => part(row(x, t), kvHead, kvHeads)));
    for (let r = 0; r < q.rows; r++) {
      const seen = visible(op.keys, q.rows, r, op.window);
      const [seenKeys, seenValues] = [keys, values].map((all) => seen.map((t) => all[t]));
      attendHead(op, r, head, seenKeys, seenValues);
    }
  }
}

export function attendChosen(op: Op<"attendChosen">): void {
  const { q, entries, recent } = op;
  for (let r = 0; r < q.rows; r++) {
    const keys = listed(op.chosen, r, entries.rows).map((t) => row(entries, t));
    if (recent) for (const t of visible(recent, q.rows, r, op.window)) keys.push(row(recent, t));
    for (let head = 0; head < op.heads; head++) attendHead(op, r, head, keys, keys);
  }
}

export function choose({ weights, q, keys, start, tokensPerKey, blockKeys, within, unit, out }: Op<"choose">): void {
  for (let r = 0; r < q.rows; r++) {
    const tokens = start + r + 1;
    const seen = Math.min(keys.rows, Math.floor(tokens / tokensPerKey));
    const factors = row(weights, r);
    const queries = times(factors.length, (head) => part(row(q, r), head, factors.length));
    const scoreOf = (t: number): number => {
      if (unit === "blocks" && t === seen - 1) return Infinity;
      const key = row(keys, t);
      // Rounded, so that scores tie where a float32 model's do.
      const score = Math.fround(queries.reduce((sum, query, h) => sum + factors[h] * Math.max(0, dot(query, key)), 0));
      return Number.isNaN(score) ? -Infinity : score;
    };
    const blocks = within ? listed(within, r, seen) : times(Math.ceil(seen / blockKeys), (block) => block);
    const items = blocks.flatMap((block) => {
      const own = times(Math.min(blockKeys, seen - block * blockKeys), (i) => block * blockKeys + i);
      if (unit !== "blocks") return own.map((id) => ({ id, score: scoreOf(id) }));
      return own.length > 0 ? { id: block, score: Math.max(...own.map(scoreOf)) } : [];
    });
    const each = unit === "tokens" ? tokensPerKey : 1;
    const best = new Set([...items].sort((a, b) => b.score - a.score || 0).slice(0, Math.floor(out.columns / each)));
    const numbers = items.flatMap((item) => (best.has(item) ? times(each, (i) => item.id * each + i) : []));
    for (let t = tokens - (tokens % each); t < tokens; t++) numbers.push(t);
    row(out, r).fill(-1).set(numbers.slice(0, out.columns));
  }
}

export function poolRows({ members, x, gates, bias, out }: Op<"poolRows">): void {
  for (let group = 0; group < out.rows; group++) {
    const [values, logits] = [x, gates].map((rows) => times(members, (i) => row(rows, group * members + i)));
    const biases = bias && times(members, (i) => row(bias, i));
    const result = row(out, group);
    for (let c = 0; c < out.columns; c++) {
      const weights = softmax(logits.map((own, i) => own[c] + (biases?.[i][c] ?? 0)));
      result[c] = weights.reduce((sum, weight, i) => sum + weight * values[i][c], 0);
    }
  }
}
