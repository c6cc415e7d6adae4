// What a batch would take. It checks all that a run checks before it loads the model, and writes nothing.
import { accessSync, constants, realpathSync } from "node:fs";
import { devNull } from "node:os";
import { dirname } from "node:path";
import type { MemoryPlan } from "@k3-engine/moe-runtime";
import { CALLBACK, checkOptions, MOST_SEQUENCES } from "@k3-engine/moe-runtime/internal";
import { DEFAULT_MODEL_NAME } from "../answers/answer.ts";
import { type BatchOptions, expectOutput, RULES, warnOfLines, workloadOf } from "./batch.ts";
import { writing } from "./durable.ts";
import { recallRuns } from "./history.ts";
import { JobFile } from "./job-file.ts";
import { Journal } from "./journal.ts";
import { Output } from "./output.ts";
import { BatchPlan } from "./plan.ts";
import { Backlog } from "./progress.ts";
import type { Workload } from "./runner.ts";
import { expectSameModel } from "./same-model.ts";
import { likelyWork, type Pace, promptSecondsAt, type Range, USUAL_REPLY, workAt } from "./time-left.ts";

/** What a machine would make of a workload. `forecast` of `@k3-engine/diagnostics` gives one. */
export interface Forecast {
  readonly plan?: MemoryPlan;
  /** Why there is no plan. */
  readonly refusal?: string;
  /** How many jobs would run at once. */
  readonly concurrency: number;
  readonly pace?: Pace;
}

export interface PreviewOptions extends Omit<BatchOptions, "openRunner" | "onProgress"> {
  /** Called only if a job is left. Without it there is no memory plan, and a time only after an earlier run. */
  forecast?(workload: Workload): Promise<Forecast>;
}

export interface BatchPreview extends Pick<Forecast, "plan" | "refusal"> {
  readonly jobs: number;
  /** The jobs that a run would answer. */
  readonly pending: number;
  /** The jobs that would be without an answer after it. */
  readonly failed: number;
  readonly promptTokens: number;
  /** The tokens that are likely to be generated, and the most that the limits allow. */
  readonly replyTokens: Range & { readonly most: number };
  /** Where the likely length of a reply comes from: the output, the last run of this input, or what is usual. */
  readonly repliesFrom: "output" | "earlierRun" | "nothing";
  /** Loading included. `most` is for replies that all reach their limits. Absent if the pace is unknown. */
  readonly seconds?: Range & { readonly most: number };
  readonly paceFrom?: "earlierRun" | "estimate";
}

/** By what factor a run may be faster or slower than a pace from each source. */
const PACE_ERROR = { earlierRun: 1.5, estimate: 2.5 };
const LENGTH_ERROR = 1.5;

/** Rejects for whatever `runBatch` would reject for before it opens a runner. Bad lines go to `onWarning`. */
export async function previewBatch(options: PreviewOptions): Promise<BatchPreview> {
  const { openRunner: _, onProgress: __, ...rules } = RULES;
  checkOptions("previewBatch", options, { ...rules, forecast: CALLBACK });
  const plan = await check(options);
  const pending = [...plan.pending.values()];
  const forecast = pending.length > 0 ? await options.forecast?.(workloadOf(pending)) : undefined;
  const earlier = await recallRuns(options);

  const { groups, promptTokens } = new Backlog(plan);
  const width = forecast?.concurrency ?? MOST_SEQUENCES;
  const most = workAt(groups.all, width, Number.POSITIVE_INFINITY);
  const repliesFrom = plan.lengths.count > 0 ? "output" : earlier.replyTokens ? "earlierRun" : "nothing";
  const [low, high] = (["low", "high"] as const).map((end) => {
    const factor = end === "low" ? 1 / LENGTH_ERROR : LENGTH_ERROR;
    if (repliesFrom !== "output") {
      return workAt(groups.all, width, earlier.replyTokens ? factor * earlier.replyTokens : USUAL_REPLY[end], factor);
    }
    const { tokens, cost } = likelyWork(groups.all, width, plan.lengths);
    return factor * tokens < most.tokens ? { tokens: factor * tokens, cost: factor * cost } : most;
  });
  const preview: BatchPreview = {
    jobs: plan.jobs,
    pending: pending.length,
    failed: plan.tally.failed + plan.tally.unfinished,
    promptTokens,
    replyTokens: { low: Math.round(low.tokens), high: Math.round(high.tokens), most: Math.round(most.tokens) },
    repliesFrom,
    plan: forecast?.plan,
    refusal: forecast?.refusal,
  };

  const pace = earlier.pace ?? forecast?.pace;
  if (!pace || pending.length === 0 || forecast?.refusal) return preview;
  const paceFrom = earlier.pace ? "earlierRun" : "estimate";
  const prompts = promptSecondsAt(pace, promptTokens);
  const slowly = (cost: number): number =>
    PACE_ERROR[paceFrom] * (pace.loadSeconds + prompts.high + cost * pace.tokenSeconds);
  const quickly = (pace.loadSeconds + prompts.low + low.cost * pace.tokenSeconds) / PACE_ERROR[paceFrom];
  return { ...preview, paceFrom, seconds: { low: quickly, high: slowly(high.cost), most: slowly(most.cost) } };
}

async function check(options: PreviewOptions): Promise<BatchPlan> {
  const { modelName = DEFAULT_MODEL_NAME, fingerprint } = options;
  using input = new JobFile(options.input, options.maxTokens, options.namedFiles);
  const exists = expectOutput(options.output, input);
  const path = exists ? realpathSync.native(options.output) : options.output;
  writing(options.output, () => {
    accessSync(`${dirname(path)}/`, constants.W_OK);
    if (exists) accessSync(path, constants.W_OK);
  });
  using output = new Output(exists ? path : devNull);
  using journal = new Journal(path);
  const plan = await BatchPlan.make(input, output, journal, options);
  if (!options.mixModels) expectSameModel(output, journal, { modelName, fingerprint });
  warnOfLines(plan, options.onWarning);
  return plan;
}
