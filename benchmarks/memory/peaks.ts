// The most memory that `k3 run` held, beside what it had planned.
import { gigabytes, percent, table } from "../../packages/diagnostics/src/format.ts";
import { DEMO, type RunReport, report, runArguments, scratchFolder, writeCheckpoint } from "../drives/k3.ts";
import { memoryLimit } from "./cgroup.ts";

const LIMIT_BYTES = 16e9;
const REPLY_TOKENS = 2000;
/** 4 layers of 256 experts of 0.84 MB. */
const SMALL = "experts=256 expertInput=1024 expertWidth=512";
/** K3's proportions at a quarter of its widths. */
const QUARTER_WIDTHS =
  "--preset release layers=4 hidden=1792 vocabulary=8192 kdaHeads=24 mlaHeads=24 queryRank=384 denseWidth=8448 " +
  "experts=64 expertInput=896 expertWidth=768";

function peakTable(runs: Record<string, RunReport>): string {
  const rows = Object.entries(runs).map(([name, { stats }]) => {
    const { plan, peakBytes } = stats.memory;
    const sizes = [plan.bytes.trunk, plan.bytes.pass, plan.bytes.cache, plan.totalBytes, peakBytes];
    return [name, `${plan.streamedLayers.length}`, ...sizes.map(gigabytes), percent(peakBytes / plan.totalBytes)];
  });
  return table(["Run", "Streamed layers", "Trunk, GB", "Pass", "Cache", "Whole plan", "Peak", "Of the plan"], rows);
}

async function fullShape(flags: readonly string[], wrapper?: readonly string[]): Promise<RunReport> {
  using scratch = scratchFolder();
  const model = await writeCheckpoint(scratch.path, "--preset release --sparse");
  const run = await report([...runArguments(model, 1, 2), ...flags], wrapper);
  if (run.tokens.length !== 2) throw new Error(`Expected 2 tokens, got ${run.tokens.length}.`);
  return run;
}

export async function full({ memory }: { memory?: string }): Promise<string> {
  const flags = memory ? ["--memory", memory] : [];
  return peakTable({ [flags.join(" ") || "No flag"]: await fullShape(flags) });
}

export async function limited(): Promise<string> {
  using limit = memoryLimit(LIMIT_BYTES);
  const run = await fullShape([], limit.wrapper);
  const { budgetSource } = run.stats.memory.plan;
  if (!budgetSource.includes("cgroup")) {
    throw new Error(`Expected the cgroup to set the budget, found ${budgetSource}. Free more memory.`);
  }
  return peakTable({ [`No flag, in a cgroup of ${LIMIT_BYTES / 1e9} GB`]: run });
}

export async function longReply(): Promise<string> {
  using scratch = scratchFolder();
  const small = await report([
    ...runArguments(await writeCheckpoint(scratch.path, SMALL), 1, REPLY_TOKENS),
    ...["--memory", "700MB"],
  ]);
  const { expertReads, memory } = small.stats;
  if (expertReads < 2 * memory.plan.cachedExperts) {
    throw new Error(`Expected a cache of ${memory.plan.cachedExperts} experts to fill, found ${expertReads} reads.`);
  }
  return peakTable({
    Demo: await report(runArguments(DEMO, 1, REPLY_TOKENS)),
    "Synthetic weights, 856 MB of experts, --memory 700MB": small,
  });
}

export async function widePass(): Promise<string> {
  using scratch = scratchFolder();
  const model = await writeCheckpoint(scratch.path, QUARTER_WIDTHS);
  const [narrow, wide] = [512, 2048];
  const measure = (rows: number): Promise<RunReport> => report([...runArguments(model, rows, 1), "--cache", "0"]);
  const runs = [await measure(narrow), await measure(wide)];
  const [before, after] = runs.map(({ stats }) => stats.memory);
  const kilobytes = (bytes: number): string => `${(bytes / (wide - narrow) / 1e3).toFixed(0)} KB`;
  return (
    `${peakTable({ [`${narrow} rows`]: runs[0], [`${wide} rows`]: runs[1] })}\n\n` +
    `A further row took ${kilobytes(after.peakBytes - before.peakBytes)}, ` +
    `and was planned at ${kilobytes(after.plan.totalBytes - before.plan.totalBytes)}.`
  );
}
