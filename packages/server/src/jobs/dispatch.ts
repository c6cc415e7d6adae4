// Keeps a runner busy with a batch's jobs, and records what comes back.
import { EventEmitter, once, setMaxListeners } from "node:events";
import { anySignal } from "@k3-engine/moe-runtime/internal";
import type { ErrorBody } from "../answers/errors.ts";
import { cutOf } from "./cut.ts";
import { recallRuns, recordRun } from "./history.ts";
import type { Job } from "./job.ts";
import type { JobFile } from "./job-file.ts";
import type { Journal, SavedJob } from "./journal.ts";
import type { Output } from "./output.ts";
import { type BatchPlan, countCut, isFinal, leftForLater, type PendingJob } from "./plan.ts";
import { ProgressEstimate } from "./progress.ts";
import { type JobRunner, type Outcome, UnfinishedJobError } from "./runner.ts";
import type { Range } from "./time-left.ts";

/** Jobs under way hold the files that they name, so no further one starts past this. */
const MOST_FILE_BYTES = 256 * 2 ** 20;

export interface BatchProgress {
  readonly jobs: number;
  /** The jobs in the output, those of earlier runs too. */
  readonly finished: number;
  /** Those of them that are errors. */
  readonly failed: number;
  /** Generated in this run. */
  readonly tokens: number;
  /** An estimate of how much of the batch is done, earlier runs included, from 0 to 1. */
  readonly share: number;
  /** Its ends meet once an answer has ended, in this run or an earlier one. Absent until the pace is known. */
  readonly secondsLeft?: Range;
}

interface Parts {
  readonly input: JobFile;
  readonly output: Output;
  readonly journal: Journal;
  readonly plan: BatchPlan;
  readonly runner: JobRunner;
  readonly modelName: string;
  readonly settings?: string;
  readonly loadSeconds: number;
  readonly signal?: AbortSignal;
  onProgress?(progress: BatchProgress): void;
  onWarning?(message: string): void;
}

/** Empties `plan.pending` and adds to `plan.tally`. The first failure of the machine stops all jobs, and is thrown. */
export async function dispatch(parts: Parts): Promise<void> {
  const { input, output, journal, runner } = parts;
  const { pending, jobs, tally, lengths } = parts.plan;
  const stopped = new AbortController();
  using either = anySignal(parts.signal, stopped.signal);
  const { signal } = either;
  setMaxListeners(0, signal);
  const name = { input: input.path, fingerprint: runner.fingerprint, settings: parts.settings };
  const estimate = new ProgressEstimate(parts.plan, runner.concurrency, (await recallRuns(name)).pace);
  const report = (): void => {
    const finished = jobs - pending.size - tally.unfinished;
    const { tokens, share, secondsLeft } = estimate;
    parts.onProgress?.({ jobs, finished, failed: tally.failed, tokens, share, secondsLeft });
  };

  async function answer(job: Job, line: number): Promise<void> {
    const { now, tokens } = journal.jobs.get(job.id) as SavedJob;
    const progress = estimate.track(pending.get(line) as PendingJob);
    let ending: "whole" | "cut" | undefined;
    try {
      const outcome = await runner.run(
        { ...job, now },
        {
          earlier: [...tokens],
          signal,
          onToken(token) {
            journal.add(job.id, token);
            progress.onToken();
            report();
          },
          onPromptProgress(share) {
            progress.onPromptProgress(share);
            report();
          },
        },
      );
      record(job, line, outcome);
      if (outcome.status_code === 200) ending = cutOf(outcome.body) ? "cut" : "whole";
    } catch (error) {
      if (!(error instanceof UnfinishedJobError)) throw error;
      tally.unfinished++;
      parts.onWarning?.(leftForLater(line, error.message));
    }
    pending.delete(line);
    progress.finish(ending);
    await runner.forget?.(job);
    report();
  }

  function record(job: Job, line: number, { status_code, body }: Outcome): void {
    const names = status_code === 200 && { model: parts.modelName, system_fingerprint: runner.fingerprint };
    output.append({ id: job.id, customId: job.customId, line, outcome: { status_code, body: { ...body, ...names } } });
    const cut = cutOf(body);
    if (cut) countCut(tally, job, cut);
    if (!cut || isFinal(job, cut)) journal.finish(job.id);
    if (status_code === 200) return;
    tally.failed++;
    parts.onWarning?.(`Line ${line}: ${(body as ErrorBody).error.message}`);
  }

  const lines = input.lines();
  let fileBytes = 0;
  const ends = new EventEmitter().setMaxListeners(0);
  async function work(): Promise<void> {
    while (!signal.aborted) {
      while (fileBytes > MOST_FILE_BYTES) await once(ends, "end", { signal });
      const { done, value: line } = lines.next();
      if (done) return;
      if (!pending.has(line.number)) continue;
      const entry = input.entryOf(line);
      if (!("job" in entry) || entry.job.id !== pending.get(line.number)?.id) {
        input.expectUnchanged();
        throw input.changed(`A file that line ${line.number} names`);
      }
      fileBytes += entry.fileBytes;
      await answer(entry.job, line.number);
      fileBytes -= entry.fileBytes;
      if (entry.fileBytes > 0) ends.emit("end");
    }
  }

  signal.throwIfAborted();
  runner.begin?.(journal.batchId, new Set(Array.from(pending.values(), ({ id }) => id)));
  report();
  const length = Math.min(runner.concurrency, pending.size);
  await Promise.all(Array.from({ length }, () => work().catch((error) => stopped.abort(error))));
  // The answers of a run that was stopped are its shortest.
  const replyTokens = pending.size === 0 && lengths.count > 0 ? lengths.totalTokens / lengths.count : undefined;
  if (estimate.pace) await recordRun(name, { pace: { ...estimate.pace, loadSeconds: parts.loadSeconds }, replyTokens });
  signal.throwIfAborted();
  if (pending.size > 0) throw input.changed();
}
