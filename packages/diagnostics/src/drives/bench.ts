// What drives deliver: each alone, all together, and in barriers on more and more of them.
import { resolve } from "node:path";
import { BufferPool, deviceOf, type Scheduler } from "@k3-engine/io-scheduler";
import {
  type BenchSummary,
  type BenchVariant,
  type Comparison,
  compareVariants,
} from "@k3-engine/io-scheduler/instruments";
import type { Method } from "../format.ts";
import { beginStep, OptionError, type TaskOptions } from "../options.ts";
import { BARRIER_BYTES, rung, warmScheduler } from "./barriers.ts";
import { expectFolder } from "./folder.ts";
import { saturation } from "./rates.ts";
import { EXPERT_BYTES, ScratchDrive } from "./scratch.ts";

export interface DriveBenchOptions extends TaskOptions {
  /** The bytes of the scratch file on each drive. Default: 1 GB. */
  readonly size?: number;
  /** Default: 3. */
  readonly rounds?: number;
}

export interface DriveRates extends Method {
  readonly drives: readonly { readonly path: string; readonly bytesPerSecond: BenchSummary }[];
  readonly together: { readonly bytesPerSecond: BenchSummary; readonly shareOfSum: number };
}

export interface Ladder extends Method {
  /** The fastest drive, then the two fastest, and so on. */
  readonly rungs: readonly {
    readonly paths: readonly string[];
    readonly bytesPerSecond: BenchSummary;
    readonly barrierMs: number;
    readonly boundBytesPerSecond: number;
    readonly shareOfBound: number;
    readonly shareOfFullSet: number;
  }[];
}

/** Scratch files on the user's drives, for as long as one benchmark runs. */
class Bench implements Disposable {
  readonly pool = new BufferPool();
  readonly drives: ScratchDrive[] = [];
  readonly schedulers: Scheduler[] = [];

  constructor(private readonly options: DriveBenchOptions) {}

  async prepare(folders: readonly string[]): Promise<void> {
    const { size = 1e9, signal } = this.options;
    if (size < EXPERT_BYTES)
      throw new OptionError(`Expected \`size\` to be at least one expert, 18MB, got ${size} bytes.`);
    for (const folder of await onePerDevice(folders, this.options)) {
      const onProgress = beginStep(this.options, `Writing a scratch file in ${folder}`);
      const drive = new ScratchDrive(folder);
      this.drives.push(drive);
      await drive.write(Math.floor(size / EXPERT_BYTES), signal, onProgress);
    }
  }

  saturating(name: string, busy: readonly ScratchDrive[]): BenchVariant<"bytesPerSecond"> {
    return saturation(name, busy, this.drives, this.pool, this.options.signal);
  }

  async compare(label: string, variants: BenchVariant<"bytesPerSecond">[]): Promise<Comparison<"bytesPerSecond">> {
    const { rounds = 3, signal } = this.options;
    const paths = this.drives.map(({ name }) => name);
    const onProgress = beginStep(this.options, label);
    try {
      return await compareVariants(variants, { paths, rounds, signal, onProgress });
    } finally {
      // An interruption removes the files, so reads fail with errors of their own.
      signal?.throwIfAborted();
    }
  }

  [Symbol.dispose](): void {
    for (const scheduler of this.schedulers) scheduler.close();
    for (const drive of this.drives) drive[Symbol.dispose]();
    this.pool.close();
  }
}

/** Takes a writable folder on each drive. */
export async function benchDrives(folders: readonly string[], options: DriveBenchOptions = {}): Promise<DriveRates> {
  using bench = new Bench(options);
  await bench.prepare(folders);
  const variants = bench.drives.map((drive) => bench.saturating(drive.name, [drive]));
  if (variants.length > 1) variants.push(bench.saturating("All together", bench.drives));
  const comparison = await bench.compare("Reading", variants);

  const rates = comparison.results.map(({ measures }) => measures.bytesPerSecond);
  const sum = rates.slice(0, bench.drives.length).reduce((total, { median }) => total + median, 0);
  const all = rates[rates.length - 1];
  return {
    drives: bench.drives.map(({ name }, index) => ({ path: name, bytesPerSecond: rates[index] })),
    together: { bytesPerSecond: all, shareOfSum: all.median / sum },
    rounds: comparison.rounds,
    evidence: comparison.evidence,
  };
}

export async function benchLadder(
  folders: readonly string[],
  options: DriveBenchOptions & { barriers?: number } = {},
): Promise<Ladder> {
  const { barriers = 4, signal } = options;
  using bench = new Bench(options);
  await bench.prepare(folders);
  const alone = bench.drives.map((drive) => bench.saturating(drive.name, [drive]));
  const { results } = await bench.compare("Measuring each drive alone", alone);
  const ranked = bench.drives
    .map((drive, index) => ({ drive, rate: results[index].measures.bytesPerSecond.median }))
    .sort((a, b) => b.rate - a.rate);

  // The full set comes first, as the baseline.
  const sets = ranked.map((_, index) => ranked.slice(0, ranked.length - index));
  const variants: BenchVariant<"bytesPerSecond">[] = [];
  for (const set of sets) {
    beginStep(options, `Warming up ${set.length} of ${ranked.length} drives`);
    const holders = set.map(({ drive }) => drive);
    const scheduler = await warmScheduler(holders, bench.pool, signal);
    bench.schedulers.push(scheduler);
    variants.push(rung(`${set.length} of ${ranked.length} drives`, scheduler, bench.drives, barriers, signal));
  }
  const comparison = await bench.compare("Reading barriers", variants);

  const rungs = sets.map((set, index) => {
    const { bytesPerSecond } = comparison.results[index].measures;
    const boundBytesPerSecond = set.reduce((sum, { rate }) => sum + rate, 0);
    return {
      paths: set.map(({ drive }) => drive.name),
      bytesPerSecond,
      barrierMs: (1000 * BARRIER_BYTES) / bytesPerSecond.median,
      boundBytesPerSecond,
      shareOfBound: bytesPerSecond.median / boundBytesPerSecond,
      shareOfFullSet: bytesPerSecond.ratio,
    };
  });
  return { rungs: rungs.reverse(), rounds: comparison.rounds, evidence: comparison.evidence };
}

async function onePerDevice(folders: readonly string[], { onWarning }: TaskOptions): Promise<string[]> {
  if (folders.length === 0) throw new OptionError("Expected a folder on each drive, got none.");
  const byDevice = new Map<string, string>();
  for (const folder of folders.map((name) => resolve(name))) {
    await expectFolder(folder);
    const device = await deviceOf(folder);
    if (byDevice.has(device))
      onWarning?.(`${folder} is on the same drive as ${byDevice.get(device)}, so it is left out.`);
    else byDevice.set(device, folder);
  }
  return [...byDevice.values()];
}
