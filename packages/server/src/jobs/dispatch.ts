// Keeps a runner busy with a batch's jobs, and records what comes back.
import { setMaxListeners } from "node:events";
import type { ErrorBody } from "../openai/errors.ts";
import type { Job } from "./job.ts";
import type { JobFile } from "./job-file.ts";
import type { Journal } from "./journal.ts";
import { Meter } from "./meter.ts";
import type { Output } from "./output.ts";
import type { JobRunner } from "./runner.ts";
import type { Pending } from "./survey.ts";

export interface BatchProgress {
  readonly jobs: number;
  /** The jobs in the output, those of earlier runs too. */
  readonly finished: number;
  /** Generated in this run. */
  readonly tokens: number;
  /** An estimate of how much of this run's work is done, from 0 to 1. */
  readonly share: number;
}

interface Parts {
  readonly input: JobFile;
  readonly output: Output;
  readonly journal: Journal;
  readonly runner: JobRunner;
  readonly pending: Map<number, Pending>;
  readonly jobs: number;
  readonly modelName: string;
  readonly signal?: AbortSignal;
  onProgress?(progress: BatchProgress): void;
  onWarning?(message: string): void;
}

/** Resolves to the number of jobs that the model refused. The first failure stops all jobs, and is thrown. */
export async function dispatch(parts: Parts): Promise<number> {
  const { input, output, journal, runner, pending, jobs } = parts;
  const stopped = new AbortController();
  const { signal } = stopped;
  setMaxListeners(0, signal);
  const meter = new Meter(pending.size);
  const tell = (): void =>
    parts.onProgress?.({ jobs, finished: jobs - pending.size, tokens: meter.tokens, share: meter.share });
  let refused = 0;

  async function answer(job: Job, line: number): Promise<void> {
    const earlier = journal.drawsOf(job.id);
    const gauge = meter.gauge(pending.get(line) as Pending, earlier.length);
    const outcome = await runner.run(job, {
      earlier,
      signal,
      onDraw(draw) {
        journal.add(job.id, draw);
        gauge.onDraw();
        tell();
      },
      onPromptProgress(share) {
        gauge.onPromptProgress(share);
        tell();
      },
    });
    const body = "model" in outcome.body ? { ...outcome.body, model: parts.modelName } : outcome.body;
    output.append({ id: job.id, customId: job.customId, line, outcome: { ...outcome, body } });
    journal.finish(job.id);
    pending.delete(line);
    gauge.finish();
    if (outcome.status_code !== 200) {
      refused++;
      parts.onWarning?.(`Line ${line}: ${(outcome.body as ErrorBody).error.message}`);
    }
    tell();
    await runner.forget?.(job);
  }

  const lines = input.lines();
  async function work(): Promise<void> {
    while (!signal.aborted) {
      const { done, value: line } = lines.next();
      if (done) return;
      if (!pending.has(line.number)) continue;
      const entry = input.entryOf(line);
      if (!("job" in entry) || entry.job.id !== pending.get(line.number)?.id) throw input.changed();
      await answer(entry.job, line.number);
    }
  }

  const follow = (): void => stopped.abort(parts.signal?.reason);
  parts.signal?.throwIfAborted();
  tell();
  parts.signal?.addEventListener("abort", follow);
  const length = Math.min(runner.concurrency, pending.size);
  await Promise.all(Array.from({ length }, () => work().catch((error) => stopped.abort(error))));
  parts.signal?.removeEventListener("abort", follow);
  signal.throwIfAborted();
  if (pending.size > 0) throw input.changed();
  return refused;
}
