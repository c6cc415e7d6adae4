import { describeCacheUse, identifyModel, inspectModel, type Model } from "@k3-engine/moe-runtime";
import { type BatchSummary, localRunner, runBatch } from "@k3-engine/server";
import { load } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import { keepAwake } from "../io/keep-awake.ts";
import { withFlags } from "../io/messages.ts";
import { ending, interruption, UsageError } from "../io/process.ts";
import { note, Progress, warn } from "../io/status.ts";
import { resolveModel, servedName } from "../model-name.ts";

interface BatchFlags extends EngineFlags {
  readonly out: string;
  readonly maxTokens?: number;
  readonly mixModels?: boolean;
  readonly queue?: string | true;
  readonly cancel?: boolean;
  readonly dryRun?: boolean;
  readonly onDone?: string;
}

export async function batch(source: string, input: string, flags: BatchFlags): Promise<void> {
  // BullMQ loads only when it is needed.
  const queue = flags.queue === undefined ? undefined : (await import("./queue.ts")).queueOf(flags.queue, flags);
  const signal = interruption();
  if (flags.cancel) {
    if (!queue) throw new UsageError("--cancel removes a batch's jobs from a queue. Add --queue.");
    return note(`Jobs removed from the queue: ${await queue.cancel(flags.out, signal)}.`);
  }
  const folder = await resolveModel(source, { signal, skipWeights: flags.dryRun || queue !== undefined });
  using info = await inspectModel(folder, { context: flags.context });
  // Weights that cannot be read are reported by the runner, if it needs them.
  const identity = await identifyModel(info, { exact: flags.exact, drives: flags.drive }).catch(() => undefined);
  const { backend, threads, memory, gpuMemory, cache, drafter, drive } = flags;
  const options = {
    input,
    output: flags.out,
    info,
    modelName: servedName(source),
    fingerprint: identity?.fingerprint,
    mixModels: flags.mixModels,
    namedFiles: true,
    maxTokens: flags.maxTokens,
    settings: JSON.stringify([Boolean(queue), backend, threads, memory, gpuMemory, cache, drafter, drive]),
    signal,
    onWarning: warn,
  };
  using progress = new Progress(`Checking ${input}`);
  if (flags.dryRun) return await (await import("./dry-run.ts")).dryRun(options, flags);
  using _awake = keepAwake();
  let hasRun = false;
  let model: Model | undefined;
  const summary = await runBatch({
    ...options,
    async openRunner(workload) {
      progress.pause();
      hasRun = true;
      if (queue) return queue.open(info, signal);
      model = await load(info, flags, signal, workload.expectedTokens);
      return { ...localRunner(model, workload), [Symbol.asyncDispose]: model[Symbol.asyncDispose] };
    },
    onProgress({ share, finished, jobs, tokens, secondsLeft = null }) {
      progress.onStep("Answering");
      progress.update(share, `${finished} of ${jobs} jobs done${queue ? "" : `, ${tokens} tokens`}`, secondsLeft);
    },
  }).catch((error) => {
    if (signal.aborted) note("Run the same command to go on.");
    throw error;
  });
  progress.pause();
  // A run that was killed after its last answer has left that job in the queue.
  if (queue && !hasRun) await queue.cancel(flags.out, signal).catch((error) => warn(error.message));
  const message = `${describe(summary, flags.out)} ${model ? withFlags(describeCacheUse(model)) : ""}`.trimEnd();
  Object.assign(ending, { message, summary });
  note(message);
  if (summary.failed > 0 || summary.cutByDefault > 0) process.exitCode = 1;
}

function describe({ jobs, failed, unfinished, cut, cutByDefault, earlier }: BatchSummary, output: string): string {
  const sentences = [
    `Jobs: ${jobs}. Succeeded: ${jobs - failed - cut}. Failed: ${failed - unfinished}.`,
    cut > 0 && `Cut at a token limit: ${cut}.`,
    unfinished > 0 && `Left for the next run: ${unfinished}.`,
    earlier === jobs ? "Nothing was left to do." : earlier > 0 && `Done in earlier runs: ${earlier}.`,
    `The results are in ${output}.`,
    cutByDefault > 0 && `The default limit or the context cut ${cutByDefault} of them.`,
    cut > 0 && "A higher --max-tokens or --context continues the cut answers, unless a job's own limit cut it.",
  ];
  return sentences.filter(Boolean).join(" ");
}
