// Compares variants in interleaved rounds, and refuses a run that did not measure what it claims to.
import { expectInteger } from "../expect-integer.ts";
import { counterOf, deliveredBytes, isInMemory } from "./harness-evidence.ts";

/** A read that straddles the start of a run is counted by its device before it is counted by its reader. */
const MAX_UNSEEN_SHARE = 0.02;

/** What one run of a variant measured, with the evidence that it is to be trusted. */
export interface BenchRun<Measure extends string> {
  readonly measures: Readonly<Record<Measure, number>>;
  /** Whether the setting under test was seen to take effect. Count something; do not repeat the configuration. */
  readonly fired: boolean;
  /** What the run produced, or a digest of it. Every run of every variant must give the same. */
  readonly output: string;
  /** What it read from each of the comparison's `paths`, and whether its reader got past the page cache there. */
  readonly reads: readonly { readonly path: string; readonly bytesRead: number; readonly direct: boolean }[];
}

/** One side of a comparison. */
export interface BenchVariant<Measure extends string> {
  readonly name: string;
  run(): Promise<BenchRun<Measure>>;
}

export interface CompareOptions {
  /** A file or folder on each drive that the runs read. Empty for simulated drives. */
  readonly paths: readonly string[];
  /** How often each variant runs. Default 5. */
  readonly rounds?: number;
  /** Is looked at between runs. */
  readonly signal?: AbortSignal;
  onProgress?(share: number): void;
}

/** One measure of one variant, over all rounds. */
export interface BenchSummary {
  readonly median: number;
  readonly min: number;
  readonly max: number;
  /** The median, over the rounds, of this variant's value divided by the baseline's in the same round. */
  readonly ratio: number;
}

export interface Comparison<Measure extends string> {
  readonly rounds: number;
  /** What showed that each path's bytes came from a drive. The reader's report is used where no counters exist. */
  readonly evidence: readonly { readonly path: string; readonly kind: "block counters" | "reader's report" }[];
  /** In the order of the variants. */
  readonly results: readonly { readonly name: string; readonly measures: Record<Measure, BenchSummary> }[];
}

/** A run did not measure what it claims to. */
export class RefusedRunError extends Error {
  override readonly name = "RefusedRunError";

  constructor(
    readonly reason: "not fired" | "output changed" | "not from the drives" | "not a number",
    variant: string,
    detail: string,
  ) {
    super(`Refused to record a run of "${variant}": ${detail}`);
  }
}

/** The first variant is the baseline. Rejects with a `RefusedRunError` at the first run that cannot be trusted. */
export async function compareVariants<Measure extends string>(
  variants: readonly BenchVariant<Measure>[],
  { paths, rounds = 5, signal, onProgress }: CompareOptions,
): Promise<Comparison<Measure>> {
  expectInteger("variants.length", variants.length, 1, 1000);
  expectInteger("rounds", rounds, 1, 1_000_000);
  const counters = new Map(paths.map((path) => [path, counterOf(path)]));
  const runs = variants.map((): BenchRun<Measure>[] => []);
  const order = [...variants.keys()];

  for (let round = 0; round < rounds; round++) {
    for (const [turn, index] of order.entries()) {
      signal?.throwIfAborted();
      const { name } = variants[index];
      const before = readCounters(counters);
      const run = await variants[index].run();
      runs[index].push(run);
      checkRun(name, run, runs[0][0]);
      checkReads(name, run, counters, before);
      onProgress?.((round * order.length + turn + 1) / (rounds * order.length));
    }
    // A machine that warms up or slows down then favours no variant.
    order.reverse();
  }

  return {
    rounds,
    evidence: paths.map((path) => ({ path, kind: counters.get(path) ? "block counters" : "reader's report" })),
    results: variants.map(({ name }, index) => ({ name, measures: summarize(runs[index], runs[0]) })),
  };
}

function checkRun(variant: string, run: BenchRun<string>, first: BenchRun<string>): void {
  if (!run.fired) {
    throw new RefusedRunError("not fired", variant, "the setting under test never took effect. Check its wiring.");
  }
  if (run.output !== first.output) {
    const [expected, found] = [first, run].map(({ output }) => JSON.stringify(output.slice(0, 80)));
    const detail = `expected the first run's output, ${expected}, and got ${found}. Find the fault before timing it.`;
    throw new RefusedRunError("output changed", variant, detail);
  }
  for (const measure of Object.keys(first.measures)) {
    if (Number.isFinite(run.measures[measure])) continue;
    const detail = `expected a number for ${measure}, got ${run.measures[measure]}. Give the run more to do.`;
    throw new RefusedRunError("not a number", variant, detail);
  }
}

type Counters = ReadonlyMap<string, string | undefined>;

/** By counter, so that two paths on one device cannot both claim its bytes. */
function readCounters(counters: Counters): Map<string, number> {
  return new Map([...counters.values()].flatMap((counter) => (counter ? [[counter, deliveredBytes(counter)]] : [])));
}

function checkReads(variant: string, run: BenchRun<string>, counters: Counters, before: Map<string, number>): void {
  const refuse = (detail: string): never => {
    throw new RefusedRunError("not from the drives", variant, detail);
  };
  const reads = run.reads.filter(({ bytesRead }) => bytesRead > 0);
  if (counters.size > 0 && reads.length === 0) refuse("it read nothing from the drives. Turn off any cache.");

  const unclaimed = new Map([...readCounters(counters)].map(([key, bytes]) => [key, bytes - (before.get(key) ?? 0)]));
  let allowedBytes = MAX_UNSEEN_SHARE * reads.reduce((sum, { bytesRead }) => sum + bytesRead, 0);
  for (const { path, bytesRead, direct } of reads) {
    if (!counters.has(path)) refuse(`it read from ${path}, which was not watched. Add it to \`paths\`.`);
    if (isInMemory(path)) refuse(`${path} is in memory, not on a drive. Use a folder on a drive.`);
    // Also where counters exist: they count other processes' reads too.
    if (!direct) refuse(`${path} was read through the page cache. Use a file system that allows direct reads.`);
    const counter = counters.get(path);
    if (!counter) continue;
    const seenBytes = Math.min(bytesRead, unclaimed.get(counter) as number);
    unclaimed.set(counter, (unclaimed.get(counter) as number) - seenBytes);
    allowedBytes -= bytesRead - seenBytes;
    if (allowedBytes < 0) {
      refuse(
        `it read ${bytesRead} bytes from ${path}, and the device delivered ${seenBytes}. ` +
          "A cache or a sparse file served the rest. Read written data, with direct reads.",
      );
    }
  }
}

function summarize<Measure extends string>(
  runs: readonly BenchRun<Measure>[],
  baseline: readonly BenchRun<Measure>[],
): Record<Measure, BenchSummary> {
  const entries = (Object.keys(baseline[0].measures) as Measure[]).map((measure) => {
    const values = runs.map((run) => run.measures[measure]);
    const ratio = median(values.map((value, round) => value / baseline[round].measures[measure]));
    return [measure, { median: median(values), min: Math.min(...values), max: Math.max(...values), ratio }];
  });
  return Object.fromEntries(entries);
}

function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}
