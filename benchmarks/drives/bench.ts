// What the sections share: the rig's rates, scratch files on its drives, and the comparison.
import { BufferPool, type Scheduler } from "@k3-engine/io-scheduler";
import { type BenchVariant, type Comparison, compareVariants } from "@k3-engine/io-scheduler/instruments";
import {
  BARRIER_EXPERTS,
  type Barrier,
  type Dispatch,
  replay,
  warmScheduler,
} from "../../packages/diagnostics/src/drives/barriers.ts";
import { ScratchDrive, withReads } from "../../packages/diagnostics/src/drives/scratch.ts";
import { gigabytes, percent, withRange } from "../../packages/diagnostics/src/format.ts";
import { Rig } from "./rig.ts";

/** A Mac's internal drive and three Thunderbolt drives, divided by 50. */
export const RATES_MB: readonly number[] = [272, 142, 142, 114];
export const BOUND: number = RATES_MB.reduce((sum, rate) => sum + rate * 1e6, 0);

export type Throughput = Comparison<"bytesPerSecond">["results"][number];

export function rigAt(megabytesPerSecond: readonly number[]): Rig {
  const rig = Rig.up(megabytesPerSecond);
  if (rig) return rig;
  throw new Error(
    "The rig needs Linux, root, cc, /dev/fuse, loop devices and mkfs.ext4. Only `dispatch` runs without.",
  );
}

/** One section's rig. */
export class Bench implements Disposable {
  readonly pool = new BufferPool();
  readonly rig: Rig;
  readonly drives: readonly ScratchDrive[];
  readonly #schedulers: Scheduler[] = [];

  private constructor(megabytesPerSecond: readonly number[]) {
    this.rig = rigAt(megabytesPerSecond);
    this.drives = this.rig.paths.map((path) => new ScratchDrive(path));
  }

  static async up(megabytesPerSecond: readonly number[] = RATES_MB): Promise<Bench> {
    const bench = new Bench(megabytesPerSecond);
    await Promise.all(bench.drives.map((drive) => drive.write(BARRIER_EXPERTS)));
    return bench;
  }

  async scheduler(drives: readonly ScratchDrive[] = this.drives): Promise<Scheduler> {
    const scheduler = await warmScheduler(drives, this.pool);
    this.#schedulers.push(scheduler);
    return scheduler;
  }

  /** `fired` gets the bytes that each drive delivered. */
  replaying(
    name: string,
    dispatch: Dispatch,
    barriers: readonly Barrier[],
    fired: (bytesRead: number[]) => boolean,
  ): BenchVariant<"bytesPerSecond"> {
    return {
      name,
      run: async () => {
        const { bytesPerSecond, output, reads } = await withReads(this.drives, () => replay(dispatch, barriers));
        return { measures: { bytesPerSecond }, fired: fired(reads.map(({ bytesRead }) => bytesRead)), output, reads };
      },
    };
  }

  async compare<Measure extends string>(
    variants: readonly BenchVariant<Measure>[],
    rounds: number,
  ): Promise<Comparison<Measure>["results"]> {
    return (await compareVariants(variants, { paths: this.rig.paths, rounds })).results;
  }

  [Symbol.dispose](): void {
    for (const scheduler of this.#schedulers) scheduler.close();
    for (const drive of this.drives) drive[Symbol.dispose]();
    this.pool.close();
    this.rig[Symbol.dispose]();
  }
}

export const allServed = (bytesRead: readonly number[]): boolean => bytesRead.every((bytes) => bytes > 0);

/** GB/s, the share of the bound, and the share of the baseline. */
export function cells({ measures: { bytesPerSecond } }: Throughput, bound: number = BOUND): string[] {
  return [withRange(bytesPerSecond, gigabytes), percent(bytesPerSecond.median / bound), percent(bytesPerSecond.ratio)];
}
