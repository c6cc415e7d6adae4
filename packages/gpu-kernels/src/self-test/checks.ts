// Every kernel once, on small inputs, against the CPU. It asks whether this compiler and this GPU run the kernels as
// they are written. The conformance suite, which takes far longer, asks whether they are written well.
import type { Backend, Op, WeightFormat } from "@k3-engine/kernels";
import { LEAST_LARGE_TILES } from "../lowering/row-limits.ts";
import { Operands } from "./operands.ts";

export interface SelfTestResult {
  readonly name: string;
  /** The largest ‖gpu − cpu‖ / ‖cpu‖ of any row. Absent if it is not finite, or if an operation failed. */
  readonly error?: number;
  /** Absent if the check passed. */
  readonly failure?: string;
}

export interface SelfTestCheck {
  readonly name: string;
  /** Never rejects, and leaves both backends open. */
  run(gpu: Backend, cpu: Backend): Promise<SelfTestResult>;
}

/** Float32 sums in two orders. */
const FLOAT = 1e-5;
/** Either side may round the inputs of these products, each in its own way. A wrong code or scale costs 50% or more. */
const ROUNDED: Partial<Record<WeightFormat, number>> = { int8: 1e-3, mxfp4: 5e-2 };
/** One row, a few and a wide tile. */
const ROW_COUNTS = [1, 3, 40];
const FORMATS = ["f32", "bf16", "int8", "mxfp4"] as const;
const SITU = { gateCap: 4, upCap: 6 };

function relativeError(got: Float32Array, want: Float32Array): number {
  let [difference, size] = [0, 0];
  for (const [i, value] of want.entries()) {
    difference += (got[i] - value) ** 2;
    size += value ** 2;
  }
  return difference === 0 ? 0 : Math.sqrt(difference / size);
}

function check(name: string, tolerance: number, build: (make: Operands) => Op[]): SelfTestCheck {
  async function rowsOn(backend: Backend): Promise<Float32Array[]> {
    using make = new Operands(backend);
    return await make.run(build(make));
  }
  return {
    name,
    async run(gpu, cpu) {
      try {
        const [got, want] = [await rowsOn(gpu), await rowsOn(cpu)];
        const error = Math.max(...want.map((row, i) => relativeError(got[i], row)));
        if (error <= tolerance) return { name, error };
        const failure = `Expected a relative error of at most ${tolerance}, found ${error.toPrecision(2)}.`;
        return Number.isFinite(error) ? { name, error, failure } : { name, failure };
      } catch (error) {
        return { name, failure: error instanceof Error ? error.message : String(error) };
      }
    },
  };
}

function productChecks(format: WeightFormat, exact: boolean): SelfTestCheck[] {
  const tolerance = (!exact && ROUNDED[format]) || FLOAT;
  const variant = exact ? `${format}, exact` : format;
  return [
    check(`linear (${variant})`, tolerance, (make) =>
      [make.weights(format, 36, 256), make.weights(format, 8, 2080), make.weights(format, 19, 96, true)].flatMap(
        (weights) =>
          ROW_COUNTS.map((rows): Op => {
            const [x, out] = [make.input(rows, weights.columns), make.result(rows, weights.rows)];
            return { kind: "linear", x, weights, exact, out };
          }),
      ),
    ),
    check(`expert (${variant})`, tolerance, (make) => {
      const [gate, up] = [make.weights(format, 64, 96, true), make.weights(format, 64, 96, true)];
      const common = { gate, up, down: make.weights(format, 96, 64, true), activation: SITU, exact };
      return ROW_COUNTS.map((rows): Op => {
        const slots = Uint32Array.from({ length: rows }, (_, row) => 2 * row + (row % 2));
        return { kind: "expert", ...common, slots, x: make.input(rows, 96), out: make.result(2 * rows, 96) };
      });
    }),
  ];
}

const weightChecks = [
  ...FORMATS.flatMap((format) => productChecks(format, false)),
  ...FORMATS.flatMap((format) => (ROUNDED[format] ? productChecks(format, true) : [])),
  // Int8 values make no floats to compare, so a product reads them.
  check("quantize", FLOAT, (make) =>
    (["f32", "bf16"] as const).flatMap((format): Op[] => {
      const rounded = make.weights("int8", 12, 96);
      return [
        { kind: "quantize", weights: make.weights(format, 12, 96, true), out: rounded },
        { kind: "linear", x: make.input(1, 96), weights: rounded, exact: true, out: make.result(1, 12) },
      ];
    }),
  ),
  check("absorbKeys and expandValues", FLOAT, (make) =>
    (["f32", "bf16", "int8"] as const).flatMap((format) => {
      const common = { weights: make.weights(format, 2 * 64, 64), heads: 2, keyRows: 32 };
      return ROW_COUNTS.flatMap((rows): Op[] => [
        { kind: "absorbKeys", ...common, x: make.input(rows, 2 * 40), out: make.result(rows, 2 * 72) },
        { kind: "expandValues", ...common, x: make.input(rows, 2 * 64), out: make.result(rows, 2 * 32) },
      ]);
    }),
  ),
];

const rowChecks = [
  check("copy, zero and add", FLOAT, (make) => [
    { kind: "copy", x: make.input(3, 70), out: make.result(3, 70) },
    { kind: "copy", x: make.input(2, 256), out: make.result(2, 256) },
    { kind: "zero", out: make.result(3, 70) },
    { kind: "add", x: make.input(3, 70), y: make.input(3, 70), scale: 0.3, out: make.result(3, 70) },
  ]),
  check("sigmoidGate and glu", FLOAT, (make) => [
    { kind: "sigmoidGate", x: make.input(3, 70), gate: make.input(3, 70), out: make.result(3, 70) },
    // The smallest cap takes tanh past 45, where Metal's fast one gives NaN.
    ...[SITU, { gateCap: 0, upCap: 0 }, { gateCap: 0.005, upCap: 0.005 }].map((activation): Op => {
      return { kind: "glu", gate: make.input(3, 70), up: make.input(3, 70), activation, out: make.result(3, 70) };
    }),
  ]),
  check("rmsNorm", FLOAT, (make) =>
    [64, 2304].map((width) => {
      const [x, out] = [make.input(2, 2 * width), make.result(2, 2 * width)];
      return { kind: "rmsNorm", x, weight: make.input(1, width), eps: 1e-5, out };
    }),
  ),
  check("rotate", FLOAT, (make) => [
    { kind: "rotate", x: make.input(3, 96), turns: make.input(3, 32), out: make.result(3, 96) },
  ]),
  check("mix", FLOAT, (make) =>
    [96, 640].map((width) => {
      const [norm, projection] = [make.input(1, width), make.input(1, width)];
      // Scores grow with the width. A large eps keeps them where every vector counts.
      return { kind: "mix", x: make.input(2, 3 * width), norm, projection, eps: 30, out: make.result(2, width) };
    }),
  ),
  check("route", FLOAT, (make) =>
    (["sigmoid", "softmax"] as const).map((scoring) => {
      const bias = scoring === "sigmoid" ? make.input(1, 300) : undefined;
      const results = { ids: make.result(2, 4), weights: make.result(2, 4) };
      return { kind: "route", logits: make.input(2, 300), scoring, bias, renormalize: !!bias, scale: 2, ...results };
    }),
  ),
  check("combine", FLOAT, (make) => [
    { kind: "combine", slots: make.input(2 * 4, 70), weights: make.input(2, 4), out: make.result(2, 70) },
  ]),
];

const sequenceChecks = [
  check("convolve", FLOAT, (make) =>
    ROW_COUNTS.map((rows) => {
      const results = { history: make.result(3, 70), out: make.result(rows, 70) };
      return { kind: "convolve", x: make.input(rows, 70), taps: make.input(70, 4), commitRows: rows, ...results };
    }),
  ),
  check("deltaRule", FLOAT, (make) =>
    [32, 64, 128, 160].map((width, i) => {
      const [rows, heads] = [3, width < 128 ? 2 : 1];
      const columns = heads * width;
      const [q, k, v, forget] = Array.from({ length: 4 }, () => make.input(rows, columns));
      const gates = { forget, forgetBias: make.input(1, columns), beta: make.input(rows, heads) };
      const decay = { aLog: make.input(1, heads), lowerBound: i % 2 ? 0 : -5 };
      const results = { state: make.result(columns, width), out: make.result(rows, columns) };
      return { kind: "deltaRule", q, k, v, ...gates, ...decay, commitRows: 2, ...results };
    }),
  ),
  check("attend", FLOAT, (make) =>
    [
      { rows: 1, positions: 300, heads: 4, kvHeads: 1 },
      { rows: 5, positions: 24, heads: 4, kvHeads: 2 },
      // Enough heads and rows for the large tiles.
      { rows: LEAST_LARGE_TILES, positions: LEAST_LARGE_TILES, heads: 33, kvHeads: 1 },
    ].map(({ rows, positions, heads, kvHeads }) => {
      const [keys, values] = [make.input(positions, kvHeads * 40), make.input(positions, kvHeads * 32)];
      const [q, out] = [make.input(rows, heads * 40), make.result(rows, heads * 32)];
      return { kind: "attend", q, keys, values, heads, kvHeads, scale: 0.5, out };
    }),
  ),
];

/** A GPU is fit for use if all of these pass. */
export const selfTestChecks: readonly SelfTestCheck[] = [...rowChecks, ...sequenceChecks, ...weightChecks];
