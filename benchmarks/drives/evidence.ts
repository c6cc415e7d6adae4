import type { BenchRun } from "@k3-engine/io-scheduler/instruments";
import type { ReadStats } from "@k3-engine/moe-runtime";
import { counterOf, deliveredBytes } from "../../packages/io-scheduler/src/instruments/harness-evidence.ts";

/** Adds what the block devices under `paths` delivered during `work`, by their own counters. */
export async function counted<Result>(
  paths: readonly string[],
  work: () => Promise<Result>,
): Promise<[result: Result, deviceBytes: number]> {
  const counters = paths.map((path) => {
    const counter = counterOf(path);
    if (counter) return counter;
    throw new Error(`Expected block-device counters for ${path}, found none. Use ext4 or XFS on Linux.`);
  });
  const total = (): number => counters.reduce((sum, counter) => sum + deliveredBytes(counter), 0);
  const before = total();
  return [await work(), total() - before];
}

/** An engine's own count of its reads, as the harness wants it. */
export function claimedReads(
  drives: ReadStats["drives"],
  paths: readonly string[],
  warnings: string,
): BenchRun<never>["reads"] {
  return drives.map(({ path, bytesRead }) => ({
    path: paths.find((mount) => path.startsWith(mount)) ?? path,
    bytesRead,
    direct: !warnings.includes("refuses direct reads"),
  }));
}
