// Layers' barriers without a model: 16 experts are asked for at once, and the slowest decides.
import { type BufferPool, type Lease, type ReadRequest, Scheduler } from "@k3-engine/io-scheduler";
import type { BenchVariant } from "@k3-engine/io-scheduler/instruments";
import { EXPERT_BYTES, type ScratchDrive, takeDigest, withReads } from "./scratch.ts";

export const BARRIER_EXPERTS = 16;
export const BARRIER_BYTES: number = BARRIER_EXPERTS * EXPERT_BYTES;
/** Lets a scheduler learn the rates, and the pool touch its memory, before anything is timed. */
const WARM_UP_BARRIERS = 2;

export type Barrier = readonly ReadRequest[];
/** Starts a barrier's reads, and returns them in the same order. */
export type Dispatch = (barrier: Barrier) => Promise<Lease>[];

/** Any number of experts are aliased onto the few in the scratch files, which no cache holds. */
export function expertOn(holders: readonly ScratchDrive[], expert: number, barrier: number): ReadRequest {
  const slot = expert % holders[0].checksums.length;
  return {
    byteLength: EXPERT_BYTES,
    replicas: holders.map((drive) => ({ drive, path: drive.path, offset: slot * EXPERT_BYTES })),
    checksum: holders[0].checksums[slot],
    tag: { barrier, expert },
  };
}

export function mirroredBarriers(holders: readonly ScratchDrive[], count: number): Barrier[] {
  return Array.from({ length: count }, (_, barrier) =>
    Array.from({ length: BARRIER_EXPERTS }, (_, k) => expertOn(holders, barrier * BARRIER_EXPERTS + k, barrier)),
  );
}

export function through(scheduler: Scheduler, signal?: AbortSignal): Dispatch {
  return (barrier) => barrier.map((request) => scheduler.read(request, { signal }));
}

/** Runs barriers one after the other. */
export async function replay(
  dispatch: Dispatch,
  barriers: readonly Barrier[],
): Promise<{ timesMs: number[]; bytesPerSecond: number; output: string }> {
  const timesMs: number[] = [];
  const digests: number[] = [];
  for (const barrier of barriers) {
    const startMs = performance.now();
    const leases = await Promise.all(dispatch(barrier));
    timesMs.push(performance.now() - startMs);
    for (const lease of leases) {
      digests.push(takeDigest(lease.bytes));
      lease.release();
    }
  }
  const bytesPerSecond = (barriers.length * BARRIER_BYTES * 1000) / timesMs.reduce((sum, ms) => sum + ms);
  return { timesMs, bytesPerSecond, output: digests.join() };
}

/** A scheduler that has been told no rates and has read a few barriers. */
export async function warmScheduler(
  drives: readonly ScratchDrive[],
  pool: BufferPool,
  signal?: AbortSignal,
): Promise<Scheduler> {
  const scheduler = new Scheduler({ drives: [...drives], pool });
  await withReads(drives, () => replay(through(scheduler, signal), mirroredBarriers(drives, WARM_UP_BARRIERS)));
  return scheduler;
}

/** Full mirrors on the scheduler's drives. It fires if the scheduler has read each of them, and no other of `all`. */
export function rung(
  name: string,
  scheduler: Scheduler,
  all: readonly ScratchDrive[],
  barriers: number,
  signal?: AbortSignal,
): BenchVariant<"bytesPerSecond"> {
  const holders = all.filter((drive) => scheduler.drives.includes(drive));
  return {
    name,
    async run() {
      const work = (): ReturnType<typeof replay> =>
        replay(through(scheduler, signal), mirroredBarriers(holders, barriers));
      const { bytesPerSecond, output, reads } = await withReads(all, work);
      // Over its whole life: once it knows a very slow drive, it may rightly leave it out.
      const triedAll = scheduler.stats().every(({ bytesRead }) => bytesRead > 0);
      const noOther = all.every((drive, index) => holders.includes(drive) || reads[index].bytesRead === 0);
      return { measures: { bytesPerSecond }, fired: triedAll && noOther, output, reads };
    },
  };
}
