// What drives deliver when they are simply kept busy, with no scheduler.
import type { BufferPool } from "@k3-engine/io-scheduler";
import type { BenchVariant } from "@k3-engine/io-scheduler/instruments";
import { EXPERT_BYTES, type ScratchDrive, takeDigest, withReads } from "./scratch.ts";

/** Whole experts in flight on each drive. The kernel cuts each into many commands. */
const DEPTH = 4;
const MIN_RUN_MS = 500;

/** Keeps the `busy` drives reading until each has been through its whole file. */
export function saturation(
  name: string,
  busy: readonly ScratchDrive[],
  all: readonly ScratchDrive[],
  pool: BufferPool,
  signal?: AbortSignal,
): BenchVariant<"bytesPerSecond"> {
  const experts = busy[0].checksums.length;

  async function saturate(): Promise<{ bytesPerSecond: number; output: string }> {
    // Taken first, so that the first touch of fresh memory is not timed.
    const buffers = busy.map(() => Array.from({ length: DEPTH }, () => pool.take(EXPERT_BYTES)));
    const started = busy.map(() => 0);
    const digests = new Set<string>();
    const startMs = performance.now();
    const goesOn = (): boolean => Math.min(...started) < experts || performance.now() - startMs < MIN_RUN_MS;

    async function keepReading(index: number, into: Uint8Array): Promise<void> {
      while (goesOn()) {
        const expert = started[index]++ % experts;
        await busy[index].read({ path: busy[index].path, offset: expert * EXPERT_BYTES }, into, { signal });
        digests.add(`${expert}:${takeDigest(into)}`);
      }
    }
    const rates = await Promise.all(
      buffers.map(async (leases, index) => {
        await Promise.all(leases.map(({ bytes }) => keepReading(index, bytes)));
        return (started[index] * EXPERT_BYTES * 1000) / (performance.now() - startMs);
      }),
    );
    for (const lease of buffers.flat()) lease.release();
    return { bytesPerSecond: rates.reduce((sum, rate) => sum + rate), output: [...digests].sort().join() };
  }

  return {
    name,
    async run() {
      const { bytesPerSecond, output, reads } = await withReads(all, saturate);
      const fired = all.every((drive, index) => busy.includes(drive) === reads[index].bytesRead > 0);
      return { measures: { bytesPerSecond }, fired, output, reads };
    },
  };
}
