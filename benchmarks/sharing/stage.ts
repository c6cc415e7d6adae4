// K3's routing shape on a toy's widths, behind one slow simulated drive.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { NativeDrive } from "@k3-engine/io-scheduler";
import type { BenchVariant } from "@k3-engine/io-scheduler/instruments";
import type { Batch, SharedMeasurement } from "../../packages/diagnostics/src/rehearsal/contract.ts";
import { SyntheticPool } from "../../packages/diagnostics/src/rehearsal/pool.ts";
import { startRehearsal } from "../../packages/diagnostics/src/rehearsal/rehearsal.ts";
import { expertBufferBytes } from "../../packages/moe-runtime/src/memory/plan.ts";
import { scratchFolder } from "../drives/k3.ts";

const EXPERT_LAYERS = 2;
/** What 40 GB holds of each of K3's 92 layers. */
const CACHED_PER_LAYER = 25;
const pool = await SyntheticPool.create(
  { preset: "tiny", layers: 1 + EXPERT_LAYERS, experts: 896, expertsPerToken: 16 },
  4e6,
);

export type Measure = "tokensPerSecond" | "tokenReads" | "bytesRead" | "readingShare" | "meanGroup" | "passes";

export interface Setting {
  readonly hasCache: boolean;
  /** The drive's pace. */
  readonly expertsPerSecond: number;
}

/** On a new engine, so that the cache starts empty and nothing has been measured. */
async function measure(batch: Batch, { hasCache, expertsPerSecond }: Setting): Promise<SharedMeasurement> {
  using scratch = scratchFolder();
  const path = join(scratch.path, "pool");
  writeFileSync(path, Buffer.concat([...pool.contents()]));
  const drive = new NativeDrive({
    name: "paced",
    threads: 1,
    pacedBytesPerSecond: expertsPerSecond * pool.expertBytes,
  });
  try {
    await drive.read({ path, offset: 0 }, new Uint8Array(1));
    await using backend = createCpuBackend({ threads: 1 });
    const rows = batch.sequences * batch.promptTokens;
    await using stage = await startRehearsal(pool, [{ drive, path }], backend, {
      cache: hasCache ? CACHED_PER_LAYER * EXPERT_LAYERS * expertBufferBytes(pool) : 0,
      expectedTokens: { prompt: rows, total: rows + batch.sequences * batch.tokens },
    });
    return await stage.share(batch, { seed: 1 });
  } finally {
    drive.close();
  }
}

/** `comparesLogits` is for variants that run the same conversations. */
export function variant(batch: Batch, setting: Setting, comparesLogits = true): BenchVariant<Measure> {
  const isAlone = batch.inTurn || batch.sequences === 1;
  return {
    name: `${batch.sequences} ${batch.inTurn ? "in turn" : "together"}`,
    async run() {
      const { tokens, seconds, readingSeconds, expertReads, bytesRead, cacheHits, passes, digest } = await measure(
        batch,
        setting,
      );
      const widest = Math.max(...passes.map(({ sequences }) => sequences));
      const hitsFit = setting.hasCache ? cacheHits > 0 || passes.length === 1 : cacheHits === 0;
      return {
        measures: {
          tokensPerSecond: tokens / seconds,
          tokenReads: expertReads / tokens / EXPERT_LAYERS,
          bytesRead,
          readingShare: readingSeconds / seconds,
          meanGroup: tokens / passes.length,
          passes: passes.length,
        },
        fired: hitsFit && widest === (isAlone ? 1 : batch.sequences),
        output: comparesLogits ? digest : "",
        reads: [],
      };
    },
  };
}
