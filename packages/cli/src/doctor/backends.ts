// Whether the kernels are right on this processor, and how fast.
import { createCpuBackend, supportedInstructions } from "@k3-engine/cpu-kernels";
import { type Backend, type Op, type Tensor, type WeightFormat, weightBytes } from "@k3-engine/kernels";
import { conformanceCases } from "@k3-engine/kernels/conformance";
import type { KernelRate, Setup } from "./estimate.ts";

export interface BackendFacts {
  readonly name: string;
  /** Best first. The first is in use. */
  readonly instructions: readonly string[];
  readonly selfTest: { readonly cases: number; readonly failures: readonly string[] };
  readonly formats: Formats;
  readonly kernels: Setup["kernels"];
}

type Formats = Readonly<Record<keyof Setup["kernels"], WeightFormat>>;

const COLUMNS = 3584;
/** More than a processor's caches hold, since a token reads each weight once. */
const WEIGHT_BYTES = 384 * 2 ** 20;
const MATRIX_ROWS = 3072;
/** In a prompt of 512 tokens, the trunk gets them all and an expert of K3 gets about 12. */
const WIDE_ROWS = { trunk: 64, experts: 12 };
const RUN_MS = 150;
/** All matrices share the MXFP4 scales at the start of the weights. */
const SCALE_BYTES = weightBytes("mxfp4", MATRIX_ROWS, COLUMNS).scales;

export async function examineBackend(
  formats: Formats,
  { exact = false, threads }: { exact?: boolean; threads?: number },
  signal: AbortSignal,
): Promise<BackendFacts> {
  await using backend = createCpuBackend({ threads });
  const names = ["rmsNorm", "route", `linear: ${formats.trunk}`, `expert: ${formats.experts}`];
  if (exact) names.push("expert, exact: mxfp4");
  const cases = conformanceCases.filter(({ name }) => names.includes(name));
  const failures: string[] = [];
  for (const { name, run } of cases) await run(backend).catch((error) => failures.push(`${name}: ${error.message}`));

  // Fresh memory is all one page of zeros until it is written. These bytes are ordinary values in every format.
  const weights = backend.wrap(new Uint8Array(WEIGHT_BYTES).fill(0x3c).fill(0x78, 0, SCALE_BYTES).buffer);
  const rate = (part: keyof Formats): Promise<KernelRate> =>
    rateOf(backend, weights, { format: formats[part], wideRows: WIDE_ROWS[part], exact }, signal);
  return {
    name: backend.name,
    instructions: supportedInstructions(),
    selfTest: { cases: cases.length, failures },
    formats,
    kernels: { trunk: await rate("trunk"), experts: await rate("experts") },
  };
}

async function rateOf(
  backend: Backend,
  memory: Tensor["memory"],
  { format, wideRows, exact }: { format: WeightFormat; wideRows: number; exact: boolean },
  signal: AbortSignal,
): Promise<KernelRate> {
  const { values, scales } = weightBytes(format, MATRIX_ROWS, COLUMNS);
  const matrices = Math.floor((WEIGHT_BYTES - SCALE_BYTES) / values);
  const tensor = (rows: number, columns: number): Tensor => {
    const buffer = Float32Array.from({ length: rows * columns }, (_, i) => Math.sin(i)).buffer;
    return { memory: backend.wrap(buffer), byteOffset: 0, rows, columns, stride: columns };
  };
  let turn = 0;

  async function best(rows: number, opsPerRun: number): Promise<number> {
    const [x, out] = [tensor(rows, COLUMNS), tensor(rows, MATRIX_ROWS)];
    const next = (): Op => {
      const byteOffset = SCALE_BYTES + (turn++ % matrices) * values;
      const scalesAt = scales === 0 ? undefined : { memory, byteOffset: format === "mxfp4" ? 0 : SCALE_BYTES };
      const weights = { format, rows: MATRIX_ROWS, columns: COLUMNS, values: { memory, byteOffset }, scales: scalesAt };
      return { kind: "linear", x, weights, exact, out };
    };
    // Other programs only ever slow a run down, so the quickest is the truest.
    let leastMs = Number.POSITIVE_INFINITY;
    const endMs = performance.now() + RUN_MS;
    for (let runs = 0; runs < 3 || performance.now() < endMs; runs++) {
      const startMs = performance.now();
      await backend.run(Array.from({ length: opsPerRun }, next), { signal });
      leastMs = Math.min(leastMs, performance.now() - startMs);
    }
    return (1000 * opsPerRun * rows * (values + scales)) / leastMs;
  }
  return { oneRow: await best(1, 8), manyRows: await best(wideRows, 1) };
}
