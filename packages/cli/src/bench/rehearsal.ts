// `k3 bench rehearsal`.
import type { MemoryPlan } from "@k3-engine/moe-runtime";
import { createRehearsalPool, type Measurement, type RunOptions, readRoutes } from "@k3-engine/moe-runtime/internal";
import { describePlan, openBackend } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import { appender } from "../io/output-file.ts";
import { interruption } from "../io/process.ts";
import { note, Progress, warn } from "../io/status.ts";
import { checkDriveFlags, RehearsalDrives } from "./rehearsal-drives.ts";
import { describe, describeShared, type Rates } from "./rehearsal-wording.ts";
import { gigabytes, percent } from "./results.ts";

interface RehearsalFlags extends EngineFlags {
  readonly paced?: number[];
  readonly prompt: number[];
  readonly tokens: number;
  readonly warmUp?: number;
  readonly sequences?: (number | "max")[];
  readonly sequencePrompt: number;
  readonly sequenceTokens: number;
  readonly preset: "release" | "tiny";
  readonly layers?: number;
  readonly size: number;
  readonly routes?: string;
  readonly json?: boolean;
}

/** A cache finds its level within a few tokens of being full. */
const SETTLING_TOKENS = 6;
/** The engine runs no more at once, whatever the memory. */
const MOST_SEQUENCES = 256;
const MOST_SHARED_ROWS = 8192;

export async function rehearsal(flags: RehearsalFlags): Promise<void> {
  const { preset, layers, paced, tokens, sequences = [], sequencePrompt, sequenceTokens } = flags;
  const signal = interruption();
  await checkDriveFlags(flags);
  const routes = flags.routes === undefined ? undefined : await readRoutes(flags.routes);
  await using backend = await openBackend(flags, signal);
  const pool = await createRehearsalPool({ preset, ...(layers && { layers }) }, flags.size);
  using drives = new RehearsalDrives();
  await drives.write(pool, flags, signal);

  // Each result is printed when it is known, so a run that is cut short still tells something.
  const print = (text: string, facts: object): void => console.log(flags.json ? JSON.stringify(facts) : text);
  const label =
    `A rehearsal on ${backend.name} with synthetic weights, replayed routes and ${paced ? "simulated" : "real"} ` +
    `drives: ${pool.layers} layers of ${preset === "release" ? "K3's" : "a toy's"} widths, ` +
    `${flags.exact ? "an exact" : "an int8"} trunk.`;
  let bytesPerSecond = paced?.reduce((sum, rate) => sum + rate) ?? 0;
  let plan: MemoryPlan | undefined;
  const prompts = flags.prompt.filter((length) => length > 0);
  // Prompts that start together need the rows of one prompt as long as all of them.
  const sharedRows = sequences.map((count) => (count === "max" ? MOST_SEQUENCES : count) * sequencePrompt);
  const longestPrompt = Math.max(1, ...prompts, ...sharedRows.map((rows) => Math.min(rows, MOST_SHARED_ROWS)));

  using loading = new Progress("Timing the drives, then loading the trunk");
  await using stage = await pool.start(drives.mirrors, backend, {
    exact: flags.exact,
    memory: flags.memory,
    cache: flags.cache,
    expectedTokens: { prompt: longestPrompt, total: Math.max(longestPrompt, tokens + (flags.warmUp ?? 0)) },
    trace: flags.trace === undefined ? undefined : appender(flags.trace),
    routes,
    signal,
    onWarning: warn,
    onProgress: ({ bytesRead, totalBytes }) => loading.update(bytesRead / totalBytes),
    onPlan(made) {
      plan = made;
      note(describePlan(made));
    },
    onBaseline(measured) {
      const ofPace = paced ? `, ${percent(measured / bytesPerSecond)} of their pace` : "";
      const facts = { backend: backend.name, preset, layers: pool.layers, paced };
      print(`${label}\nThe drives alone: ${gigabytes(measured)} GB/s${ofPace}.`, {
        result: "drives",
        label,
        ...facts,
        bytesPerSecond: measured,
      });
      bytesPerSecond ||= measured;
    },
  });
  loading[Symbol.dispose]();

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
    warmUpTokens?: number,
  ): Promise<void> {
    using progress = new Progress(`Timing ${result === "prompt" ? "a prompt" : "decode"}`);
    const measurement = await run({ seed: ++seed, signal, onProgress: (share) => progress.update(share) });
    progress[Symbol.dispose]();
    const facts = { ...rated(measurement), warmUpTokens };
    print(describe(facts), { result, label, ...facts, cachedExperts: plan?.cachedExperts });
  }

  for (const length of prompts) await time("prompt", (options) => stage.prompt(length, options));
  const cachedTokens = (plan?.cachedExperts ?? 0) / pool.tokenExperts;
  // Half of a token's experts are new, or so. Without a cache, one token touches the buffers.
  const warmUp = flags.warmUp ?? (cachedTokens > 0 ? Math.ceil(2 * cachedTokens) + SETTLING_TOKENS : 1);
  if (tokens > 0) await time("decode", (options) => stage.decode(tokens, warmUp, options), warmUp);

  const fitting = stage.roomFor(sequencePrompt + sequenceTokens);
  for (const count of sequences.map((count) => (count === "max" ? Math.max(1, fitting) : count))) {
    using progress = new Progress(`Timing ${count} at once`);
    const measurement = await stage.share(
      { sequences: count, promptTokens: sequencePrompt, tokens: sequenceTokens },
      { seed: seed + 1, signal, onProgress: (share) => progress.update(share) },
    );
    progress[Symbol.dispose]();
    seed += count;
    const facts = { ...rated(measurement), sequences: count, promptTokens: sequencePrompt, fitting };
    print(describeShared(facts), { result: "sequences", label, ...facts, cachedExperts: plan?.cachedExperts });
  }
}
