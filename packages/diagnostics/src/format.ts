// How the benchmarks print.
import type { BenchSummary, Comparison } from "@k3-engine/io-scheduler/instruments";
import { markdownTable } from "markdown-table";

/** A median with its range, such as `1.50 (1.42-1.61)`. */
export function withRange({ median, min, max }: BenchSummary, format: (value: number) => string): string {
  return `${format(median)} (${format(min)}-${format(max)})`;
}

export function gigabytes(bytes: number): string {
  return (bytes / 1e9).toFixed(bytes < 1e9 ? 3 : 2);
}

export function percent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}

/** Markdown that also lines up in a terminal. */
export function table(heading: readonly string[], rows: readonly (readonly string[])[]): string {
  return markdownTable([heading, ...rows]);
}

export type Method = Pick<Comparison<never>, "rounds" | "evidence">;

export function method({ rounds, evidence }: Method): string {
  const uncounted = evidence.filter(({ kind }) => kind !== "block counters").map(({ path }) => path);
  const proof =
    uncounted.length === 0
      ? "Block-device counters confirm that the bytes came from the drives."
      : `There are no block-device counters for ${uncounted.join(", ")}. The reader reports that it bypassed the cache.`;
  return `Medians and ranges of ${rounds} round${rounds === 1 ? "" : "s"}. ${proof}`;
}
