// Answers a file of jobs into a file of results. However a run ends, the same call goes on with it.
import { closeSync, openSync, statSync } from "node:fs";
import { announceTask, type TaskProgress } from "@k3-engine/expert-store/internal";
import type { ModelInfo } from "@k3-engine/moe-runtime";
import { CALLBACK, COUNT, checkOptions, FLAG, type Rules, SIGNAL, TEXT } from "@k3-engine/moe-runtime/internal";
import { DEFAULT_MODEL_NAME } from "../answers/answer.ts";
import type { ErrorBody } from "../answers/errors.ts";
import { type BatchProgress, dispatch } from "./dispatch.ts";
import { writing } from "./durable.ts";
import { JobFile } from "./job-file.ts";
import { Journal } from "./journal.ts";
import { lockOutput } from "./lock.ts";
import { Output } from "./output.ts";
import { BatchPlan, type PendingJob } from "./plan.ts";
import type { JobRunner, Workload } from "./runner.ts";
import { expectSameModel, otherAnswers, otherTokens } from "./same-model.ts";
import { SHARED_PROMPT_TOKENS } from "./time-left.ts";

const MOST_LINES_NAMED = 20;

export interface BatchOptions {
  /** Paths of JSON Lines files in OpenAI's batch formats. */
  readonly input: string;
  readonly output: string;
  readonly info: ModelInfo;
  /** Called after the whole input has been checked, and only if a job is left. The batch disposes of the runner. */
  openRunner(workload: Workload): Promise<JobRunner>;
  /**
   * For jobs that set no limit. Default: 32,768 for a chat, and 256 for a completion.
   * Answers that a lower limit cut go on from their tokens.
   */
  readonly maxTokens?: number;
  /** Lets jobs name images and files in the input's folder. Leave it out for input that others wrote. */
  readonly namedFiles?: boolean;
  /** What the answers call the model. Default: "k3". */
  readonly modelName?: string;
  /** The runner's, from `identifyModel`. With it, the output of another model is refused before a runner is opened. */
  readonly fingerprint?: string;
  /** Goes on with the output of other weights or another precision. Unfinished answers start again. */
  readonly mixModels?: boolean;
  /** Any text that changes with the options that decide speed. Only earlier runs with the same one tell the time. */
  readonly settings?: string;
  readonly signal?: AbortSignal;
  onProgress?(progress: BatchProgress): void;
  /** Is told of bad lines before any work starts. */
  onWarning?(message: string): void;
}

export const RULES: Rules<BatchOptions> = {
  input: TEXT,
  output: TEXT,
  info: ["the result of inspectModel", (value) => "contextLimit" in Object(value)],
  openRunner: CALLBACK,
  maxTokens: COUNT,
  modelName: TEXT,
  fingerprint: TEXT,
  mixModels: FLAG,
  namedFiles: FLAG,
  settings: TEXT,
  signal: SIGNAL,
  onProgress: CALLBACK,
  onWarning: CALLBACK,
};

/** The counts cover the whole input, earlier runs included. */
export interface BatchSummary {
  readonly jobs: number;
  /** The jobs without an answer. */
  readonly failed: number;
  /** Of those, the jobs that met a limit of the machine. They are not in the output, and the next run goes on with them. */
  readonly unfinished: number;
  /** The answers that a token limit ended. */
  readonly cut: number;
  /** Of those, the answers cut by a limit that the caller did not give: the default one, or the context's. */
  readonly cutByDefault: number;
  /** The jobs that were done before this run. */
  readonly earlier: number;
}

/** Resolves once every job has been tried. If the machine fails it rejects, and no job is marked as failed for it. */
export async function runBatch(options: BatchOptions): Promise<BatchSummary> {
  checkOptions("runBatch", options, RULES);
  const { modelName = DEFAULT_MODEL_NAME, fingerprint, mixModels, onWarning } = options;
  using input = new JobFile(options.input, options.maxTokens, options.namedFiles);
  // Before the lock is taken, so that a link to a file that does not exist yet leads to the same lock.
  if (!expectOutput(options.output, input))
    writing(options.output, () => closeSync(openSync(options.output, "a", 0o600)));
  await using lock = await lockOutput(options.output);
  let status: TaskProgress = { step: "checking" };
  using _note = await announceTask({ kind: "batch", subject: lock.path, folder: options.info.folder }, () => status);
  using output = new Output(lock.path);
  using journal = new Journal(lock.path);
  const plan = await BatchPlan.make(input, output, journal, options);
  const { jobs, pending, tally } = plan;
  if (!mixModels) expectSameModel(output, journal, { modelName, fingerprint });
  warnOfLines(plan, onWarning);
  const newFaults = plan.faults.filter(({ id }) => !output.written.has(id));
  const earlier = jobs - pending.size - newFaults.length - tally.unfinished;
  status = { step: "loading", jobs: { done: earlier, total: jobs } };
  const startMs = performance.now();

  function onProgress(progress: BatchProgress): void {
    const { finished, tokens, secondsLeft } = progress;
    status = { step: "answering", jobs: { done: finished, total: jobs }, tokens, secondsLeft };
    options.onProgress?.(progress);
  }

  {
    // Nothing is written until the runner is known to have the same model.
    await using runner = pending.size > 0 ? await options.openRunner(workloadOf([...pending.values()])) : undefined;
    if (runner) startJournal(runner, plan, output, journal, { ...options, modelName });
    else if (newFaults.length > 0) journal.create();
    if (earlier < jobs || plan.stale.size > 0 || output.tornId !== undefined) output.repair(plan.stale, plan.newIds);
    output.written.clear();
    for (const fault of newFaults) output.append(fault);
    const loadSeconds = (performance.now() - startMs) / 1000;
    if (runner)
      await dispatch({ ...options, input, output, journal, plan, runner, modelName, loadSeconds, onProgress });
  }
  journal.jobs = plan.saved;
  journal.end();
  input.expectUnchanged();
  return { jobs, ...tally, failed: tally.failed + tally.unfinished, earlier };
}

/** Returns whether there is one already. */
export function expectOutput(path: string, input: JobFile): boolean {
  return writing(path, () => {
    const stats = statSync(path, { throwIfNoEntry: false });
    const refuse = (found: string): Error =>
      new Error(`Expected a file for the results at ${path}, found ${found}. Name another output.`);
    if (!stats) return false;
    if (!stats.isFile()) throw refuse(stats.isDirectory() ? "a folder" : "a pipe or a device");
    if (stats.ino === input.stats.ino && stats.dev === input.stats.dev) throw refuse("the input itself");
    return true;
  });
}

export function warnOfLines({ faults, warnings }: BatchPlan, onWarning: BatchOptions["onWarning"]): void {
  const bad = faults.map(({ line, outcome }) => `Line ${line}: ${(outcome.body as ErrorBody).error.message}`);
  for (const messages of [bad, warnings]) {
    for (const message of messages.slice(0, MOST_LINES_NAMED)) onWarning?.(message);
    const more = messages.length - MOST_LINES_NAMED;
    if (more > 0)
      onWarning?.(`There are ${more} more such lines${messages === bad ? ", which the output will name" : ""}.`);
  }
}

function startJournal(
  runner: JobRunner,
  { saved }: BatchPlan,
  output: Output,
  journal: Journal,
  { modelName, mixModels, onWarning }: BatchOptions & { modelName: string },
): void {
  const facts = { modelName, fingerprint: runner.fingerprint, runner };
  if (!mixModels) expectSameModel(output, journal, facts);
  const [answers, tokens] = [otherAnswers(output, facts), otherTokens(journal, output, facts)];
  if (answers) onWarning?.(`${output.path} holds ${answers}, which stay.`);
  else if (!journal.existed && [...output.written.values()].some((line) => line.succeeded && !line.fingerprint)) {
    onWarning?.(`${output.path} holds answers of an earlier k3, which did not record their weights and precision.`);
  }
  if (tokens) {
    onWarning?.(`${journal.path} holds ${tokens}. Those answers start again.`);
    for (const job of saved.values()) job.tokens.length = 0;
  }
  journal.start(runner.fingerprint, saved);
}

export function workloadOf(pending: readonly PendingJob[]): Workload {
  const sum = (count: (job: PendingJob) => number): number => pending.reduce((total, job) => total + count(job), 0);
  const total = pending.reduce((most, job) => Math.max(most, job.sequenceTokens), 0);
  const promptTokens = sum((job) => job.promptTokens);
  return {
    expectedTokens: { prompt: Math.min(promptTokens, Math.max(total, SHARED_PROMPT_TOKENS)), total },
    meanTokens: Math.ceil(sum((job) => job.sequenceTokens) / pending.length),
  };
}
