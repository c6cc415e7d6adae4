// Whether the kernels are right on this machine, and how fast.
import { supportedInstructions } from "@k3-engine/cpu-kernels";
import { type Backend, type Op, type WeightFormat, weightBytes } from "@k3-engine/kernels";
import { conformanceCases } from "@k3-engine/kernels/conformance";
import { MadeUpWeights, type Trial, tensorAt } from "@k3-engine/moe-runtime/internal";
import type { KernelRate } from "./estimate.ts";

export interface BackendFacts {
  /** The backend that a run would use. The rates are its own. */
  readonly name: string;
  /** The self-test of the GPU, where the machine has one or one was asked for. */
  readonly gpu?: Trial;
  /** The processor's, best first. */
  readonly instructions: readonly string[];
  readonly selfTest: { readonly cases: number; readonly failures: readonly string[] };
  readonly formats: Formats;
  readonly kernels: Readonly<Record<keyof Formats, KernelRate>>;
  /** How fast a discrete GPU gets through weights that lie in the host's memory. */
  readonly busBytesPerSecond?: number;
}

export type Formats = Readonly<Record<"trunk" | "experts", WeightFormat>>;

const COLUMNS = 3584;
/** More than a processor's caches hold, since a token reads each weight once. */
const WEIGHT_BYTES = 384 * 2 ** 20;
const MATRIX_ROWS = 3072;
/**
 * In a prompt of 512 tokens, the trunk gets them all and an expert of K3 gets about 12. A CPU has its full rate at 64
 * rows, and a GPU's matrix units do not.
 */
const WIDE_ROWS = { cpu: { trunk: 64, experts: 12 }, gpu: { trunk: 512, experts: 12 } };
const RUN_MS = 150;
/** A GPU ends one product sooner than it can be told of the next, so it gets more at once. */
const RUN_LENGTH = { cpu: 1, gpu: 8 };

export async function examineBackend(
  { backend, trial }: { backend: Backend; trial?: Trial },
  formats: Formats,
  exact: boolean,
  signal?: AbortSignal,
): Promise<BackendFacts> {
  const names = ["rmsNorm", "route", `linear: ${formats.trunk}`, `expert: ${formats.experts}`];
  if (exact) names.push("expert, exact: mxfp4");
  const cases = conformanceCases.filter(({ name }) => names.includes(name));
  const failures: string[] = [];
  for (const { name, run } of cases) await run(backend).catch((error) => failures.push(`${name}: ${error.message}`));

  const device = trial && trial.failure === undefined ? "gpu" : "cpu";
  const runLength = RUN_LENGTH[device];
  const roomBytes = Math.min(WEIGHT_BYTES, (backend.card?.freeBytes ?? Infinity) / 2);
  const shapes = [formats.trunk, formats.experts].map((format) => ({ format, rows: MATRIX_ROWS, columns: COLUMNS }));
  using weights = await new MadeUpWeights(backend, shapes, roomBytes).fill();
  using onHost =
    backend.card && (await new MadeUpWeights(backend, shapes, WEIGHT_BYTES).fill(backend.card.allocateOnHost));
  const measure = (part: keyof Formats, rows: number, opsPerRun: number, source = weights): Promise<number> =>
    rateOf(backend, source, { format: formats[part], rows, opsPerRun, exact }, signal);
  const rate = async (part: keyof Formats): Promise<KernelRate> => ({
    oneRow: await measure(part, 1, 8 * runLength),
    manyRows: await measure(part, WIDE_ROWS[device][part], runLength),
  });
  const kernels = { trunk: await rate("trunk"), experts: await rate("experts") };

  return {
    name: backend.name,
    gpu: trial,
    instructions: supportedInstructions(),
    selfTest: { cases: cases.length, failures },
    formats,
    kernels,
    busBytesPerSecond: onHost && (await measure("experts", 1, 8, onHost)),
  };
}

async function rateOf(
  backend: Backend,
  source: MadeUpWeights,
  { format, rows, opsPerRun, exact }: { format: WeightFormat; rows: number; opsPerRun: number; exact: boolean },
  signal?: AbortSignal,
): Promise<number> {
  const { values, scales } = weightBytes(format, MATRIX_ROWS, COLUMNS);
  const [x, out] = [COLUMNS, MATRIX_ROWS].map((columns) =>
    tensorAt({ memory: backend.allocate(4 * rows * columns), byteOffset: 0 }, rows, columns),
  );
  const inputs = Float32Array.from({ length: rows * COLUMNS }, (_, i) => Math.sin(i));
  await backend.run([{ kind: "write", values: inputs, out: x }]);

  const shape = { format, rows: MATRIX_ROWS, columns: COLUMNS };
  const next = (): Op => ({ kind: "linear", x, weights: source.matrix(shape), exact, out });
  // Other programs only ever slow a run down, so the quickest is the truest.
  let leastMs = Number.POSITIVE_INFINITY;
  const endMs = performance.now() + RUN_MS;
  for (let runs = 0; runs < 3 || performance.now() < endMs; runs++) {
    const startMs = performance.now();
    await backend.run(Array.from({ length: opsPerRun }, next), { signal });
    leastMs = Math.min(leastMs, performance.now() - startMs);
  }
  for (const tensor of [x, out]) tensor.memory.free();
  return (1000 * opsPerRun * rows * (values + scales)) / leastMs;
}
