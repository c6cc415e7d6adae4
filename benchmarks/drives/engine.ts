// The built `k3 run --cache 0` on the rig: synthetic weights, a small trunk and full mirrors.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type BenchVariant, compareVariants } from "@k3-engine/io-scheduler/instruments";
import { percent, table, withRange } from "../../packages/diagnostics/src/format.ts";
import { allServed, BOUND, RATES_MB, rigAt } from "./bench.ts";
import { claimedReads, counted } from "./evidence.ts";
import { report, runArguments, scratchFolder } from "./k3.ts";
import { mirrored, QUARTER_SIZE, REAL_SIZE } from "./shapes.ts";

type Job = [name: string, promptTokens: number, newTokens: number];

const JOBS: [sizes: string, jobs: Job[]][] = [
  [`${REAL_SIZE} experts=18`, [["Decode, 16 of 18 experts of 17.5 MB", 1, 5]]],
  [
    QUARTER_SIZE,
    [
      ["Decode, 16 of 64 experts of 4.4 MB", 1, 12],
      ["A 512-token prompt, the same model", 512, 1],
    ],
  ],
];

/** The bytes of the distinct experts that were asked for: once a layer for the prompt, and once for each later pass. */
function neededBytes(trace: string, promptTokens: number): { prompt: number; reply: number } {
  const records = readFileSync(trace, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  let rows = 0;
  const promptEndMs = records.find(({ name, details }) => {
    if (name === "pass") rows += details.rows;
    return rows === promptTokens;
  }).endMs;
  const [prompt, reply] = [new Map<string, number>(), new Map<string, number>()];
  for (const { type, barrier, layer, expert, bytes, endMs } of records) {
    if (type !== "read" || expert === undefined) continue;
    if (endMs <= promptEndMs) prompt.set(`${layer} ${expert}`, bytes);
    else reply.set(`${barrier} ${expert}`, bytes);
  }
  const sum = (experts: Map<string, number>): number => [...experts.values()].reduce((a, b) => a + b, 0);
  return { prompt: sum(prompt), reply: sum(reply) };
}

function running(
  model: string,
  paths: readonly string[],
  [name, promptTokens, newTokens]: Job,
  loadingBytes: number,
): BenchVariant<"share" | "overNeeded"> {
  return {
    name,
    async run() {
      using scratch = scratchFolder();
      const args = [...runArguments(model, promptTokens, newTokens), "--cache", "0"];
      const trace = join(scratch.path, "trace.jsonl");
      const [{ tokens, stats, stderr }, deviceBytes] = await counted(paths, () => report([...args, "--trace", trace]));
      const { prompt, reply } = neededBytes(trace, promptTokens);
      const bytesPerSecond =
        newTokens > 1 ? (reply / (newTokens - 1)) * stats.decodeTokensPerSecond : prompt / stats.firstTokenSeconds;
      const reads = claimedReads(stats.drives, paths, stderr);
      const served = reads.length === paths.length && allServed(reads.map(({ bytesRead }) => bytesRead));
      const measures = { share: bytesPerSecond / BOUND, overNeeded: (deviceBytes - loadingBytes) / (prompt + reply) };
      return {
        measures,
        fired: served && stats.cacheHits === 0 && measures.overNeeded >= 1,
        output: tokens.join(),
        reads,
      };
    },
  };
}

export async function engine(rounds: number): Promise<string> {
  const rows = [];
  for (const [sizes, jobs] of JOBS) {
    using rig = rigAt(RATES_MB);
    const { paths } = rig;
    const model = await mirrored(rig, sizes);
    // The first load also brings the small files into the page cache, where the later ones find them.
    const load = (): Promise<unknown> => report(runArguments(model, 1, 0));
    await load();
    const [, loadingBytes] = await counted(paths, load);
    for (const job of jobs) {
      const { results } = await compareVariants([running(model, paths, job, loadingBytes)], { paths, rounds });
      const { share, overNeeded } = results[0].measures;
      rows.push([job[0], withRange(share, percent), withRange(overNeeded, (ratio) => ratio.toFixed(3))]);
    }
  }
  return table(["Run", "Needed bytes a second, of the bound", "Bytes by the devices, over needed"], rows);
}
