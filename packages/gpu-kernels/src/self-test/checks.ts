// Every kernel once, on small inputs, against the CPU. It asks whether this compiler and this GPU run the kernels as
// they are written. The conformance suite, which takes far longer, asks whether they are written well.
import { type Backend, FORMATS, type Op, type Sample, sampleOps, VARIANTS, type Variant } from "@k3-engine/kernels";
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
/**
 * Either side may round the inputs of a product, each in its own way: to 15 bits, or to 7. A wrong code or scale costs
 * 50% or more.
 */
const [ROUNDED_FINELY, ROUNDED_COARSELY] = [1e-3, 5e-2];
/** One row, a few and a wide tile. */
const ROW_COUNTS = [1, 3, 40].map((rows) => ({ rows }));

/** Changes to an operation's own sample, which reach the kernels that only some sizes use. */
const GPU_SAMPLES: Partial<Record<Op["kind"], readonly Sample[]>> = {
  copy: [{ columns: 256 }],
  // This cap takes tanh past 45, where Metal's fast one gives NaN.
  glu: [{ activation: { gateCap: 0.005, upCap: 0.005 } }],
  rmsNorm: [{ width: 2304 }],
  mix: [{ width: 640 }],
  linear: [{ outputs: 36, columns: 256 }, { outputs: 8, columns: 2080 }, {}].flatMap((shape) =>
    ROW_COUNTS.map((rows) => ({ ...shape, ...rows })),
  ),
  expert: ROW_COUNTS,
  convolve: ROW_COUNTS.map(({ rows }) => ({ rows, commitRows: rows })),
  deltaRule: [
    { heads: 1, d: 128 },
    { heads: 1, d: 160, lowerBound: 0 },
  ],
  absorbKeys: ROW_COUNTS,
  expandValues: ROW_COUNTS,
  attend: [
    { rows: 1, past: 299, kvHeads: 1 },
    // Enough heads and rows for the large tiles.
    { rows: LEAST_LARGE_TILES, past: 0, heads: 33, kvHeads: 1 },
  ],
};

function relativeError(got: Float32Array, want: Float32Array): number {
  let [difference, size] = [0, 0];
  for (const [i, value] of want.entries()) {
    difference += (got[i] - value) ** 2;
    size += value ** 2;
  }
  return difference === 0 ? 0 : Math.sqrt(difference / size);
}

function toleranceOf({ kind, format, exact }: Variant): number {
  const rounding = (kind === "linear" || kind === "expert") && format && !exact && FORMATS[format].inputRounding;
  if (!rounding) return FLOAT;
  return rounding.levels > 127 ? ROUNDED_FINELY : ROUNDED_COARSELY;
}

function check(variant: Variant): SelfTestCheck {
  const { kind, format, exact } = variant;
  const name = format ? `${kind} (${format}${exact ? ", exact" : ""})` : kind;
  const tolerance = toleranceOf(variant);
  async function rowsOn(backend: Backend): Promise<Float32Array[]> {
    using operands = new Operands(backend);
    return await operands.run(sampleOps(variant, operands, GPU_SAMPLES[kind]));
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

/** A GPU is fit for use if all of these pass. Each of them writes and reads. */
export const selfTestChecks: readonly SelfTestCheck[] = VARIANTS.filter(
  ({ kind }) => kind !== "write" && kind !== "read",
).map(check);
