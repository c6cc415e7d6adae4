// `k3 bench drives` and `k3 bench ladder`.
import { resolve } from "node:path";
import { BufferPool, deviceOf, type Scheduler } from "@k3-engine/io-scheduler";
import { type BenchVariant, type Comparison, compareVariants } from "@k3-engine/io-scheduler/instruments";
import { expectFolder } from "../io/folder.ts";
import { interruption, UsageError } from "../io/process.ts";
import { note, Progress } from "../io/status.ts";
import { BARRIER_BYTES, rung, warmScheduler } from "./barriers.ts";
import { saturation } from "./rates.ts";
import { gigabytes, method, percent, table, withRange } from "./results.ts";
import { EXPERT_BYTES, ScratchDrive } from "./scratch.ts";

interface DriveFlags {
  readonly size: number;
  readonly rounds: number;
  readonly json?: boolean;
}

/** Scratch files on the user's drives, for as long as one command runs. */
class Bench implements Disposable {
  readonly signal = interruption();
  readonly pool = new BufferPool();
  readonly drives: ScratchDrive[] = [];
  readonly schedulers: Scheduler[] = [];

  constructor(private readonly flags: DriveFlags) {}

  async prepare(folders: readonly string[]): Promise<void> {
    const { size } = this.flags;
    if (size < EXPERT_BYTES) throw new UsageError(`Expected a --size of at least one expert, 18MB, got ${size} bytes.`);
    for (const folder of await onePerDevice(folders)) {
      using progress = new Progress(`Writing a scratch file in ${folder}`);
      const drive = new ScratchDrive(folder);
      this.drives.push(drive);
      await drive.write(Math.floor(size / EXPERT_BYTES), this.signal, (share) => progress.update(share));
    }
  }

  saturating(name: string, busy: readonly ScratchDrive[]): BenchVariant<"bytesPerSecond"> {
    return saturation(name, busy, this.drives, this.pool, this.signal);
  }

  async compare(label: string, variants: BenchVariant<"bytesPerSecond">[]): Promise<Comparison<"bytesPerSecond">> {
    using progress = new Progress(label);
    const paths = this.drives.map(({ name }) => name);
    const onProgress = (share: number): void => progress.update(share);
    try {
      return await compareVariants(variants, { paths, rounds: this.flags.rounds, signal: this.signal, onProgress });
    } finally {
      // An interruption removes the files, so reads fail with errors of their own.
      this.signal.throwIfAborted();
    }
  }

  [Symbol.dispose](): void {
    for (const scheduler of this.schedulers) scheduler.close();
    for (const drive of this.drives) drive[Symbol.dispose]();
    this.pool.close();
  }
}

export async function drives(folders: readonly string[], flags: DriveFlags): Promise<void> {
  using bench = new Bench(flags);
  await bench.prepare(folders);
  const variants = bench.drives.map((drive) => bench.saturating(drive.name, [drive]));
  if (variants.length > 1) variants.push(bench.saturating("All together", bench.drives));
  const comparison = await bench.compare("Reading", variants);

  const rates = comparison.results.map(({ measures }) => measures.bytesPerSecond);
  const sum = rates.slice(0, bench.drives.length).reduce((total, { median }) => total + median, 0);
  if (flags.json) {
    const { rounds, evidence } = comparison;
    const each = bench.drives.map(({ name }, index) => ({ path: name, bytesPerSecond: rates[index] }));
    const all = rates[rates.length - 1];
    const together = { bytesPerSecond: all, shareOfSum: all.median / sum };
    console.log(JSON.stringify({ drives: each, together, rounds, evidence }));
    return;
  }
  const rows = variants.map(({ name }, i) => [name, withRange(rates[i], gigabytes), percent(rates[i].median / sum)]);
  console.log(`${table(["Drive", "GB/s", "Of the sum"], rows)}\n\n${method(comparison)}`);
}

export async function ladder(folders: readonly string[], flags: DriveFlags & { barriers: number }): Promise<void> {
  using bench = new Bench(flags);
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
    using _progress = new Progress(`Warming up ${set.length} of ${ranked.length} drives`);
    const holders = set.map(({ drive }) => drive);
    const scheduler = await warmScheduler(holders, bench.pool, bench.signal);
    bench.schedulers.push(scheduler);
    variants.push(
      rung(`${set.length} of ${ranked.length} drives`, scheduler, bench.drives, flags.barriers, bench.signal),
    );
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
  rungs.reverse();
  if (flags.json) {
    console.log(JSON.stringify({ rungs, rounds: comparison.rounds, evidence: comparison.evidence }));
    return;
  }
  const rows = rungs.map(({ paths, bytesPerSecond, barrierMs, shareOfBound, shareOfFullSet }) => [
    `${paths.length}`,
    paths[paths.length - 1],
    withRange(bytesPerSecond, gigabytes),
    barrierMs.toFixed(1),
    percent(shareOfBound),
    percent(shareOfFullSet),
  ]);
  const heading = ["Drives", "Adds", "GB/s", "Barrier, ms", "Of the bound", "Of the full set"];
  console.log(`${table(heading, rows)}\n\nThe bound is the sum of the drives' rates alone.\n${method(comparison)}`);
}

async function onePerDevice(folders: readonly string[]): Promise<string[]> {
  const byDevice = new Map<string, string>();
  for (const folder of folders.map((name) => resolve(name))) {
    await expectFolder(folder);
    const device = await deviceOf(folder);
    if (byDevice.has(device)) note(`${folder} is on the same drive as ${byDevice.get(device)}, so it is left out.`);
    else byDevice.set(device, folder);
  }
  return [...byDevice.values()];
}
