// A whole rehearsal: writes the pool, loads the engine, and times what was asked for.

import { join } from "node:path";
import { metadataFolder, readConfig } from "@k3-engine/expert-store/internal";
import { type BackendName, type LoadOptions, type MemoryPlan, openBackend } from "@k3-engine/moe-runtime";
import { MOST_SEQUENCES } from "@k3-engine/moe-runtime/internal";
import { beginStep } from "../options.ts";
import type { Decode, Measurement, RunOptions } from "./contract.ts";
import { checkDrives, type DriveOptions, RehearsalDrives } from "./drives.ts";
import { SyntheticPool } from "./pool.ts";
import { startRehearsal } from "./rehearsal.ts";
import { readRoutes } from "./route-file.ts";
import type { Rates, RehearsalResult } from "./wording.ts";

export interface RehearseOptions
  extends DriveOptions,
    Pick<LoadOptions, "exact" | "threads" | "gpuMemory" | "memory" | "cache" | "wire" | "trace" | "onPlan"> {
  /** Default: `auto`. */
  readonly backend?: BackendName;
  /** The folder of a model whose shape to take. It needs only a `config.json`. Default: K3, at the sizes of `preset`. */
  readonly model?: string;
  /** What the results call that model. Default: its folder. */
  readonly name?: string;
  /** Default: `release`. */
  readonly preset?: "release" | "tiny";
  readonly layers?: number;
  /** The bytes of the scratch file on each drive. Default: 3 GB. */
  readonly size?: number;
  /** The file of a recording to replay. Default: generated routes. */
  readonly routes?: string;
  /** The lengths of the prompts to time. Default: 512. */
  readonly prompt?: readonly number[];
  /** The tokens of decode to time. Default: 16. */
  readonly tokens?: number;
  /** The tokens to decode before those. Default: enough to fill the cache. */
  readonly warmUp?: number;
  /** The positions of made-up context that decode starts with. Default: 0. */
  readonly depth?: number;
  /** The drafts in each timed pass of decode, all of which are accepted. Default: none. */
  readonly drafts?: number;
  /** Batch sizes to time. `max` is as many sequences as fit in memory. */
  readonly sequences?: readonly (number | "max")[];
  /** The tokens that each of those reads and generates. Default: 1 and 4. */
  readonly sequencePrompt?: number;
  readonly sequenceTokens?: number;
  /** Hears each result when it is known, so that a run that is cut short still tells something. */
  onResult?(result: RehearsalResult): void;
}

/** A cache finds its level within a few tokens of being full. */
const SETTLING_TOKENS = 6;

const MOST_SHARED_ROWS = 8192;

export async function rehearse(options: RehearseOptions): Promise<RehearsalResult[]> {
  const { model, preset = "release", layers, depth = 0, size = 3e9, paced, signal } = options;
  const { prompt = [512], tokens = 16, sequences = [], sequencePrompt = 1, sequenceTokens = 4 } = options;
  await checkDrives(options);
  const routes = options.routes === undefined ? undefined : await readRoutes(options.routes);
  const shape = model
    ? { config: await readConfig(await metadataFolder(model)), source: join(model, "config.json") }
    : { preset };
  await using backend = await openBackend(options.backend ?? "auto", options);
  const pool = await SyntheticPool.create({ ...shape, ...(layers && { layers }) }, size);
  const [layerCount, { experts }] = [pool.architecture.layers.length, pool.architecture];
  using drives = new RehearsalDrives();
  await drives.write(pool, options);

  const results: RehearsalResult[] = [];
  function add(result: RehearsalResult): void {
    results.push(result);
    options.onResult?.(result);
  }
  const owner = model ? (options.name ?? model) : preset === "release" ? "K3" : "a toy";
  const label =
    `A rehearsal on ${backend.name} with synthetic weights, replayed routes and ${paced ? "simulated" : "real"} ` +
    `drives: ${layerCount} layers of ${owner}'s widths, ` +
    `${options.exact ? "an exact" : model ? "the default" : "an int8"} trunk.`;
  let bytesPerSecond = paced?.reduce((sum, rate) => sum + rate) ?? 0;
  let plan: MemoryPlan | undefined;
  const prompts = prompt.filter((length) => length > 0);
  // Prompts that start together need the rows of one prompt as long as all of them.
  const sharedRows = sequences.map((count) => (count === "max" ? MOST_SEQUENCES : count) * sequencePrompt);
  const longestPrompt = Math.max(1, ...prompts, ...sharedRows.map((rows) => Math.min(rows, MOST_SHARED_ROWS)));

  const onLoading = beginStep(options, "Timing the drives, then loading the trunk");
  await using stage = await startRehearsal(pool, drives.mirrors, backend, {
    ...options,
    expectedTokens: { prompt: longestPrompt, total: Math.max(longestPrompt, depth + tokens + (options.warmUp ?? 0)) },
    routes,
    onProgress: ({ bytesRead, totalBytes }) => onLoading(bytesRead / totalBytes),
    onPlan(made) {
      plan = made;
      options.onPlan?.(made);
    },
    onBaseline(measured) {
      const facts = { backend: backend.name, preset: model ? owner : preset, layers: layerCount, paced };
      add({ result: "drives", label, ...facts, bytesPerSecond: measured });
      bytesPerSecond ||= measured;
    },
  });

  const rated = <T extends Measurement>(run: T): T & Rates => ({
    ...run,
    tokensPerSecond: run.tokens / run.seconds,
    boundSeconds: run.bytesRead / bytesPerSecond,
    hitRate: run.cacheHits / (run.cacheHits + run.expertReads),
  });
  let seed = 0;
  async function time(
    result: "prompt" | "decode",
    run: (options: RunOptions) => Promise<Measurement>,
    decode?: Decode,
  ): Promise<void> {
    const onProgress = beginStep(options, `Timing ${result === "prompt" ? "a prompt" : "decode"}`);
    const measurement = await run({ seed: ++seed, signal, onProgress });
    const facts = { ...decode, ...rated(measurement) };
    add({ result, label, ...facts, cachedExperts: plan?.cachedExperts });
  }

  for (const length of prompts) await time("prompt", (run) => stage.prompt(length, run));
  const cachedTokens = (plan?.cachedExperts ?? 0) / (experts.layers.length * experts.perToken);
  // Half of a token's experts are new, or so. Without a cache, one token touches the buffers.
  const warmUp = options.warmUp ?? (cachedTokens > 0 ? Math.ceil(2 * cachedTokens) + SETTLING_TOKENS : 1);
  const decode = { tokens, warmUpTokens: warmUp, drafts: options.drafts, depth: options.depth };
  if (tokens > 0) await time("decode", (run) => stage.decode(decode, run), decode);

  const fitting = stage.roomFor(sequencePrompt + sequenceTokens);
  for (const count of sequences.map((count) => (count === "max" ? Math.max(1, fitting) : count))) {
    const onProgress = beginStep(options, `Timing ${count} at once`);
    const measurement = await stage.share(
      { sequences: count, promptTokens: sequencePrompt, tokens: sequenceTokens },
      { seed: seed + 1, signal, onProgress },
    );
    seed += count;
    const facts = { ...rated(measurement), sequences: count, promptTokens: sequencePrompt, fitting };
    add({ result: "sequences", label, ...facts, cachedExperts: plan?.cachedExperts });
  }
  return results;
}
