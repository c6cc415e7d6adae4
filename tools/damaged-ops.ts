// Small operations of every kind with some of their numbers changed, for fuzzing a backend's checks.
import {
  type Address,
  type Memory,
  type Op,
  type Tensor,
  type WeightFormat,
  type Weights,
  weightBytes,
} from "@k3-engine/kernels";
import fc from "fast-check";

/** Each operand fills a memory of its own, so that any access past it is an access past an allocation. */
export function sampleOps(allocate: (byteLength: number) => Memory): Op[] {
  const at = (byteLength: number): Address => ({ memory: allocate(byteLength), byteOffset: 0 });
  const t = (rows: number, columns: number): Tensor => ({ ...at(rows * columns * 4), rows, columns, stride: columns });
  const w = (format: WeightFormat, rows: number, columns: number): Weights => {
    const { values, scales } = weightBytes(format, rows, columns);
    return { format, rows, columns, values: at(values), scales: at(scales) };
  };
  const [x, y, out, row] = [t(3, 64), t(3, 64), t(3, 64), t(1, 64)];
  const activation = { gateCap: 4, upCap: 25 };
  const mlp = { gate: w("mxfp4", 32, 64), up: w("int8", 32, 64), down: w("mxfp4", 64, 32), activation, exact: false };
  const gates = { forget: y, forgetBias: row, beta: t(3, 2), aLog: t(1, 2), lowerBound: -5 };
  const choice = { ids: t(3, 5), weights: t(3, 5) };
  return [
    { kind: "write", values: new Float32Array(192), out },
    { kind: "read", x, into: new Float32Array(192) },
    { kind: "copy", x, out },
    { kind: "zero", out },
    { kind: "add", x, y, scale: 2, out },
    { kind: "sigmoidGate", x, gate: y, out },
    { kind: "glu", gate: x, up: y, activation, out },
    { kind: "rmsNorm", x, weight: t(1, 32), eps: 1e-5, out },
    { kind: "rotate", x, turns: t(3, 32), out },
    { kind: "mix", x: t(3, 128), norm: row, projection: row, eps: 1e-5, out },
    { kind: "quantize", weights: w("bf16", 5, 64), out: w("int8", 5, 64) },
    ...(["f32", "bf16", "int8", "mxfp4"] as const).flatMap((format) =>
      [false, true].map((exact): Op => ({ kind: "linear", x, weights: w(format, 5, 64), exact, out: t(3, 5) })),
    ),
    { kind: "route", logits: x, bias: row, scoring: "sigmoid", renormalize: true, scale: 2, ...choice },
    { kind: "expert", x, slots: Uint32Array.of(0, 5), ...mlp, out: t(6, 64) },
    { kind: "combine", slots: t(6, 64), weights: t(3, 2), out },
    { kind: "convolve", x, taps: t(64, 5), history: t(4, 64), commitRows: 3, out },
    { kind: "deltaRule", q: x, k: x, v: y, ...gates, state: t(64, 32), commitRows: 3, out },
    { kind: "absorbKeys", x, weights: w("int8", 80, 32), heads: 2, keyRows: 24, out: t(3, 80) },
    { kind: "expandValues", x, weights: w("bf16", 80, 32), heads: 2, keyRows: 8, out },
    { kind: "attend", q: x, keys: t(5, 32), values: t(5, 32), heads: 4, kvHeads: 2, scale: 0.5, out },
  ];
}

const SMALL = [0, 1, 2, 3, 4, 8, 16, 31, 32, 33, 64, 65];
const AWKWARD = [-1, 0.5, Number.NaN, Infinity, 2 ** 31, 2 ** 32, 2 ** 32 + 64, 2 ** 52, 2 ** 53 - 1, 2 ** 64];

/** A change hits one number, or all that equal it, which often leaves the shapes in agreement. */
export function damagedOps(samples: readonly Op[]): fc.Arbitrary<Op> {
  const value = fc.oneof(fc.constantFrom(...SMALL), fc.constantFrom(0), fc.constantFrom(...AWKWARD));
  const changes = fc.array(fc.tuple(fc.nat(1000), value, fc.boolean()), { minLength: 1, maxLength: 3 });
  return fc.noBias(fc.tuple(fc.constantFrom(...samples), changes)).map(([sample, all]) =>
    all.reduce((op, [pick, put, everywhere]) => {
      const numbers: number[] = [];
      mapNumbers(op, (number) => numbers.push(number));
      const chosen = pick % numbers.length;
      let place = 0;
      return mapNumbers(op, (number) =>
        (everywhere ? number === numbers[chosen] : place++ === chosen) ? put : number,
      );
    }, sample),
  );
}

function mapNumbers<T>(value: T, change: (number: number) => number): T {
  if (typeof value === "number") return change(value) as T;
  if (value instanceof Uint32Array) return value.map(change) as T;
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value) || "byteLength" in value) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, mapNumbers(inner, change)])) as T;
}
