import type { Tensor, Weights } from "../backend.ts";
import type { WeightFormat } from "../formats.ts";
import type { Op } from "../ops.ts";
import { randomWeights } from "./random-weights.ts";
import type { Rig } from "./rig.ts";

export interface BadOp {
  readonly op: Op;
  /** The error names the operand. */
  readonly message: RegExp;
}

/** Operations that are right but for one operand. */
export function badOps(rig: Rig): BadOp[] {
  const t = (rows: number, columns: number): Tensor => rig.tensor(rows, columns);
  const w = (format: WeightFormat, rows: number, columns: number): Weights =>
    randomWeights(rig, format, rows, columns).weights;
  const [x, y, out, row] = [t(2, 32), t(2, 32), t(2, 32), t(1, 32)];
  const [f32, int8, mxfp4] = [w("f32", 32, 32), w("int8", 32, 32), w("mxfp4", 32, 32)];
  const nearEnd = (memory: Tensor["memory"]): Weights["values"] => ({ memory, byteOffset: memory.byteLength - 8 });
  const activation = { gateCap: 4, upCap: 25 };
  const mlp = { gate: mxfp4, up: mxfp4, down: mxfp4, activation, exact: false };
  const gates = { forget: y, forgetBias: row, beta: t(2, 1), aLog: t(1, 1), lowerBound: -5 };

  /** Each of `changes` spoils the one operand that it names. */
  const spoil = <T extends Op>(op: T, ...changes: Partial<T>[]): BadOp[] =>
    changes.map((change) => ({ op: { ...op, ...change }, message: new RegExp(`\\b${Object.keys(change)[0]}\\b`) }));
  const bad = (op: Op, message: RegExp): BadOp[] => [{ op, message }];

  return [
    spoil<Op<"zero">>(
      { kind: "zero", out },
      ...[{ byteOffset: 2 }, { byteOffset: -4 }, { byteOffset: 2 ** 32 }, nearEnd(out.memory)].map((at) => ({
        out: { ...out, ...at },
      })),
      ...[1.5, -1, Number.NaN, 2 ** 32 + 1].map((rows) => ({ out: { ...out, rows } })),
      ...[31, 2 ** 32 + 32].map((stride) => ({ out: { ...out, stride } })),
    ),
    bad({ kind: "write", values: new Float32Array(63), out }, /values/),
    bad({ kind: "read", x, into: new Float32Array(63) }, /into/),
    bad({ kind: "copy", x, out: row }, /out/),
    bad({ kind: "add", x, y: row, scale: 1, out }, /\by\b/),
    bad({ kind: "sigmoidGate", x, gate: row, out }, /\bgate/),
    bad({ kind: "glu", gate: x, up: row, activation, out }, /\bup\b/),
    bad({ kind: "rmsNorm", x, weight: t(1, 5), eps: 1e-5, out }, /columns/),
    bad({ kind: "rotate", x, table: t(2, 6), out }, /table/),
    bad({ kind: "rotate", x, table: row, out }, /\bx\b/),
    bad({ kind: "mix", x, norm: t(1, 16), projection: row, eps: 1e-5, out }, /norm/),
    bad({ kind: "quantize", weights: mxfp4, out: int8 }, /mxfp4/),
    spoil<Op<"linear">>(
      { kind: "linear", x, weights: mxfp4, exact: false, out },
      { x: t(2, 64) },
      { out: t(2, 31) },
      { weights: { ...f32, columns: 16 } },
      { weights: { ...int8, scales: undefined } },
      { weights: { ...int8, scales: { ...row, byteOffset: 2 } } },
      { weights: { ...mxfp4, values: nearEnd(mxfp4.values.memory) } },
      { weights: { ...mxfp4, scales: nearEnd(row.memory) } },
    ),
    bad({ kind: "route", logits: t(2, 3), scoring: "sigmoid", renormalize: true, scale: 1, ids: x, weights: y }, /ids/),
    spoil<Op<"expert">>(
      { kind: "expert", x, slots: Uint32Array.of(0), ...mlp, out },
      { slots: Uint32Array.of(0, 2) },
      { slots: Uint32Array.of(1, 0, 1) },
      { down: w("mxfp4", 32, 64) },
      { out: t(3, 32) },
    ),
    bad({ kind: "combine", slots: t(5, 32), weights: t(2, 3), out }, /slots/),
    spoil<Op<"convolve">>(
      { kind: "convolve", x, taps: t(32, 4), history: t(3, 32), commitRows: 2, out },
      { commitRows: 3 },
      { history: y },
    ),
    spoil<Op<"deltaRule">>(
      { kind: "deltaRule", q: x, k: x, v: x, ...gates, state: t(32, 32), commitRows: 2, out },
      { commitRows: -1 },
      { state: t(31, 32) },
    ),
    bad({ kind: "absorbKeys", x, weights: f32, heads: 1, keyRows: 33, out }, /keyRows/),
    bad({ kind: "expandValues", x, weights: mxfp4, heads: 1, keyRows: 0, out }, /mxfp4/),
    spoil<Op<"attend">>(
      { kind: "attend", q: x, keys: y, values: y, heads: 1, kvHeads: 1, scale: 1, out },
      { keys: row },
      { values: row },
      { kvHeads: 0 },
    ),
  ].flat();
}
