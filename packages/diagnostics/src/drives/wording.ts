import { gigabytes, method, percent, table, withRange } from "../format.ts";
import type { DriveRates, Ladder } from "./bench.ts";

export function driveRatesToText(rates: DriveRates): string {
  const { drives, together } = rates;
  const sum = drives.reduce((total, { bytesPerSecond }) => total + bytesPerSecond.median, 0);
  const rows = (drives.length > 1 ? [...drives, { path: "All together", ...together }] : drives).map(
    ({ path, bytesPerSecond }) => [path, withRange(bytesPerSecond, gigabytes), percent(bytesPerSecond.median / sum)],
  );
  return `${table(["Drive", "GB/s", "Of the sum"], rows)}\n\n${method(rates)}`;
}

export function ladderToText(ladder: Ladder): string {
  const rows = ladder.rungs.map(({ paths, bytesPerSecond, barrierMs, shareOfBound, shareOfFullSet }) => [
    `${paths.length}`,
    paths[paths.length - 1],
    withRange(bytesPerSecond, gigabytes),
    barrierMs.toFixed(1),
    percent(shareOfBound),
    percent(shareOfFullSet),
  ]);
  const heading = ["Drives", "Adds", "GB/s", "Barrier, ms", "Of the bound", "Of the full set"];
  return `${table(heading, rows)}\n\nThe bound is the sum of the drives' rates alone.\n${method(ladder)}`;
}
