// Every kernel once, on small inputs, against the CPU. It asks whether this compiler and this GPU run the kernels as
// they are written. The conformance suite, which takes far longer, asks whether they are written well.
import {
  type Backend,
  FORMATS,
  OPERATIONS,
  type Op,
  type Sample,
  sampleOps,
  VARIANTS,
  type Variant,
} from "@k3-engine/kernels";
import { LEAST_LARGE_TILES, LEAST_WIDE_TILES } from "../lowering/row-limits.ts";
import { rowsOf } from "../lowering/views.ts";
import { Operands } from "./operands.ts";

export interface SelfTestResult {
  readonly name: string;
  /** The largest relative error of any row. Absent if it is not finite, or if an operation failed. */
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
    { rows: 1, past: 599, kvHeads: 1 },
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
  const rounding = "exact" in OPERATIONS[kind].fields && format && !exact && FORMATS[format].inputRounding;
  if (!rounding) return FLOAT;
  return rounding.levels > 127 ? ROUNDED_FINELY : ROUNDED_COARSELY;
}

async function rowsOn(backend: Backend, build: (operands: Operands) => Op[]): Promise<Float32Array[]> {
  using operands = new Operands(backend);
  return await operands.run(build(operands));
}

type Comparison = (gpu: Backend, cpu: Backend) => Promise<[got: Float32Array[], want: Float32Array[]]>;

function check(name: string, tolerance: number, compare: Comparison): SelfTestCheck {
  return {
    name,
    async run(gpu, cpu) {
      try {
        const [got, want] = await compare(gpu, cpu);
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

function againstCpu(variant: Variant): SelfTestCheck {
  const { kind, format, exact } = variant;
  const name = format ? `${kind} (${format}${exact ? ", exact" : ""})` : kind;
  const build = (operands: Operands): Op[] => sampleOps(variant, operands, GPU_SAMPLES[kind]);
  return check(name, toleranceOf(variant), async (gpu, cpu) => [await rowsOn(gpu, build), await rowsOn(cpu, build)]);
}

/** A row has the same bits alone and in a tile only if this GPU's matrix units add integers exactly. */
function aloneAndInTile(variant: Variant, tile: Sample): SelfTestCheck {
  return check(`${variant.kind} (${variant.format}), alone and in a tile`, 0, async (gpu) => {
    const firstRow = async (isAlone: boolean): Promise<Float32Array[]> => {
      let height = 0;
      const rows = await rowsOn(gpu, (operands) => {
        const op = sampleOps(variant, operands, [tile]).at(-1) as Op<"linear" | "expert">;
        height = op.out.rows;
        if (!isAlone) return [op];
        if (op.kind === "expert") return [{ ...op, slots: op.slots.subarray(0, 1) }];
        return [{ ...op, x: rowsOf(op.x, 0, 1), out: rowsOf(op.out, 0, 1) }];
      });
      return [rows[rows.length - height]];
    };
    return [await firstRow(false), await firstRow(true)];
  });
}

/** A GPU is fit for use if all of these pass. Each of them writes and reads. */
export const selfTestChecks: readonly SelfTestCheck[] = [
  ...VARIANTS.filter(({ kind }) => kind !== "write" && kind !== "read").map(againstCpu),
  aloneAndInTile(
    { kind: "linear", format: "int8", exact: false },
    { rows: 33, outputs: 128 * LEAST_WIDE_TILES, columns: 32 },
  ),
  aloneAndInTile({ kind: "expert", format: "mxfp4", exact: false }, { rows: 9 }),
];
