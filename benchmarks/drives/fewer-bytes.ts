// What the router's look-ahead and the expert cache gain, each beside a run without it.
import { compareVariants } from "@k3-engine/io-scheduler/instruments";
import { resolveModel } from "../../packages/cli/src/model-name.ts";
import { gigabytes, percent, table, withRange } from "../../packages/diagnostics/src/format.ts";
import { readArchitecture } from "../../packages/moe-runtime/src/model-info.ts";
import { RATES_MB, rigAt } from "./bench.ts";
import { decoding, GRANITE, type Workload } from "./decode.ts";
import { DEMO, scratchFolder, writeCheckpoint } from "./k3.ts";
import { mirrored, QUARTER_SIZE, REAL_SIZE } from "./shapes.ts";

const rate = (tokensPerSecond: number): string => tokensPerSecond.toPrecision(3);
const times = (ratio: number): string => `${ratio.toFixed(3)}x`;

function onDisk(name: string, model: string, tokens: number): Workload {
  return { name, model, paths: [model], tokens };
}

async function lookAheadTable(workloads: readonly Workload[], rounds: number): Promise<string> {
  const rows = [];
  for (const workload of workloads) {
    const variants = [false, true].map((lookAhead) =>
      decoding(workload, { name: `Look-ahead ${lookAhead ? "on" : "off"}`, cachedExperts: 0, lookAhead }),
    );
    const { results } = await compareVariants(variants, { paths: workload.paths, rounds });
    const [off, on] = results.map(({ measures }) => measures);
    rows.push([
      workload.name,
      on.guessed.median > 0 ? percent(on.right.median / on.guessed.median) : "No guess read",
      percent(on.right.median),
      percent(on.overNeeded.median - off.overNeeded.median),
      percent(on.claimedOverNeeded.median - off.claimedOverNeeded.median),
      ...[off, on].map(({ tokensPerSecond }) => withRange(tokensPerSecond, rate)),
      times(on.tokensPerSecond.ratio),
    ]);
  }
  return table(
    ["Model", "Precision", "Prefetched", "Wasted, by the devices", "By the engine", "Off, tokens/s", "On", "Gain"],
    rows,
  );
}

export async function lookAheadTrained(rounds: number): Promise<string> {
  return lookAheadTable([onDisk("Demo", DEMO, 64), onDisk("Granite-MoE 1B", await resolveModel(GRANITE), 24)], rounds);
}

export async function lookAheadSynthetic(rounds: number): Promise<string> {
  using rig = rigAt(RATES_MB);
  const workload = { name: "Its own routes", model: await mirrored(rig, QUARTER_SIZE), paths: rig.paths, tokens: 12 };
  return await lookAheadTable([workload, { ...workload, name: "Replayed random routes", randomRoutes: true }], rounds);
}

export async function cacheSizes(rounds: number): Promise<string> {
  using scratch = scratchFolder();
  const synthetic = await writeCheckpoint(scratch.path, `${REAL_SIZE} experts=64`);
  const rows = [];
  for (const workload of [
    onDisk("Granite-MoE 1B, 8 tokens", await resolveModel(GRANITE), 8),
    onDisk("Granite-MoE 1B, 32 tokens", await resolveModel(GRANITE), 32),
    onDisk("Synthetic real-size experts, 32 tokens", synthetic, 32),
  ]) {
    const { layers, count, perToken } = (await readArchitecture(workload.model)).experts;
    const sizes = { None: 0, "Half a token": perToken / 2, "Half the experts": count / 2, All: count };
    const variants = Object.entries(sizes).map(([name, perLayer]) =>
      decoding(workload, { name, cachedExperts: perLayer * layers.length, lookAhead: true }),
    );
    for (const { name, measures } of (await compareVariants(variants, { paths: workload.paths, rounds })).results) {
      const { cacheBytes, hits, tokensPerSecond } = measures;
      const speed = [withRange(tokensPerSecond, rate), times(tokensPerSecond.ratio)];
      rows.push([workload.name, name, gigabytes(cacheBytes.median), percent(hits.median), ...speed]);
    }
  }
  return table(["Model", "Cache", "Filled, GB", "Hits", "Tokens/s", "Of none"], rows);
}
