// Answers a file of jobs into a file of results. However a run ends, the same call goes on with it.
import { closeSync, openSync, realpathSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { lockFolder } from "@k3-engine/expert-store/internal";
import type { ModelInfo } from "@k3-engine/moe-runtime";
import type { ErrorBody } from "../openai/errors.ts";
import { quote } from "../openai/json.ts";
import { DEFAULT_MODEL_NAME } from "../openai/wire.ts";
import { type BatchProgress, dispatch } from "./dispatch.ts";
import { cannotWrite, writing } from "./durable.ts";
import { JobFile } from "./job-file.ts";
import { Journal } from "./journal.ts";
import { Output } from "./output.ts";
import type { JobRunner, Workload } from "./runner.ts";
import { type Pending, survey } from "./survey.ts";

const MOST_FAULTS_TOLD = 20;

export interface BatchOptions {
  /** Paths of JSON Lines files in OpenAI's batch formats. */
  readonly input: string;
  readonly output: string;
  readonly info: ModelInfo;
  /** Called after the whole input has been checked, and only if a job is left. The batch disposes of the runner. */
  openRunner(workload: Workload): Promise<JobRunner>;
  /** For jobs that set no limit. Default: 4096 for a chat, and 256 for a completion. */
  readonly maxTokens?: number;
  /** What the answers call the model. The batch warns if the output holds another name. Default: "k3". */
  readonly modelName?: string;
  readonly signal?: AbortSignal;
  onProgress?(progress: BatchProgress): void;
  /** Is told of bad lines before any work starts. */
  onWarning?(message: string): void;
}

/** The counts cover the whole output, earlier runs included. */
export interface BatchSummary {
  readonly jobs: number;
  readonly failed: number;
  /** The jobs that were in the output before this run. */
  readonly earlier: number;
}

/** Resolves once every job is in the output. If the machine fails it rejects, and no job is marked as failed for it. */
export async function runBatch(options: BatchOptions): Promise<BatchSummary> {
  const { info, signal, modelName = DEFAULT_MODEL_NAME, onProgress, onWarning } = options;
  using input = new JobFile(options.input, options.maxTokens);
  const path = claimPath(options.output, input);
  await using _lock = await lock(path);
  using output = new Output(path);
  using journal = new Journal(path);
  const hasJournal = journal.existed;
  const { jobs, pending, faults, refused, stale } = await survey(input, output, { info, hasJournal, signal });

  for (const { line, outcome } of faults.slice(0, MOST_FAULTS_TOLD)) {
    onWarning?.(`Line ${line}: ${(outcome.body as ErrorBody).error.message}`);
  }
  if (faults.length > MOST_FAULTS_TOLD)
    onWarning?.(`The output names ${faults.length - MOST_FAULTS_TOLD} more bad lines.`);
  const otherName = [...output.modelNames].find((name) => name !== modelName);
  if (otherName) {
    onWarning?.(
      `${path} holds answers of the model ${quote(otherName)}, which stay. For new ones, name another output.`,
    );
  }

  const newFaults = faults.filter(({ id }) => !output.written.has(id));
  const earlier = jobs - pending.size - newFaults.length;
  let failed = faults.length + refused;
  if (earlier < jobs || stale.size > 0 || output.torn) output.repair(stale);
  output.written.clear();
  if (newFaults.length > 0) journal.create();
  for (const fault of newFaults) output.append(fault);
  if (pending.size > 0) {
    await using runner = await options.openRunner(workloadOf([...pending.values()]));
    const lost = journal.start(runner.identity, new Set(Array.from(pending.values(), ({ id }) => id)));
    if (lost > 0) onWarning?.(`Unfinished answers start again (${lost}): the model, precision or backend has changed.`);
    failed += await dispatch({
      input,
      output,
      journal,
      runner,
      pending,
      jobs,
      modelName,
      signal,
      onProgress,
      onWarning,
    });
  }
  journal.remove();
  input.expectUnchanged();
  return { jobs, failed, earlier };
}

/** The file is made first, so that every spelling of its path and every link to it leads to one lock. */
function claimPath(path: string, input: JobFile): string {
  return writing(path, () => {
    const stats = statSync(path, { throwIfNoEntry: false });
    const refuse = (found: string): Error =>
      new Error(`Expected a file for the results at ${path}, found ${found}. Name another output.`);
    if (!stats) closeSync(openSync(path, "a"));
    else if (!stats.isFile()) throw refuse(stats.isDirectory() ? "a folder" : "a pipe or a device");
    else if (stats.ino === input.stats.ino && stats.dev === input.stats.dev) throw refuse("the input itself");
    return realpathSync.native(path);
  });
}

function lock(path: string): Promise<AsyncDisposable> {
  const busy = (pid: number, file: string): Error =>
    new Error(
      `Another batch (process ${pid}) is writing ${path}. Wait until it ends. If there is none, delete ${file}.`,
    );
  return lockFolder(dirname(path), `${basename(path)}.k3`, busy).catch((cause) => {
    throw cannotWrite(path, cause);
  });
}

function workloadOf(pending: readonly Pending[]): Workload {
  const sum = (count: (job: Pending) => number): number => pending.reduce((total, job) => total + count(job), 0);
  return {
    promptTokens: sum((job) => job.promptTokens),
    longestTokens: pending.reduce((most, job) => Math.max(most, job.sequenceTokens), 0),
    meanTokens: Math.ceil(sum((job) => job.sequenceTokens) / pending.length),
  };
}
