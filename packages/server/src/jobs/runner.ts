// A runner answers jobs, on this machine or on others.
import type { Model } from "@k3-engine/moe-runtime";
import { answer } from "../openai/answer.ts";
import type { Draw } from "../openai/draw.ts";
import { toApiError } from "../openai/errors.ts";
import { prepare } from "../openai/task.ts";
import { DEFAULT_MODEL_NAME } from "../openai/wire.ts";
import type { Job } from "./job.ts";

/** An HTTP response, as a batch's output holds it. */
export interface Outcome {
  readonly status_code: number;
  readonly body: object;
}

export interface RunOptions {
  /** The draws of earlier attempts at this job, on the same model. */
  readonly earlier?: readonly Draw[];
  onDraw?(draw: Draw): void;
  onPromptProgress?(share: number): void;
  readonly signal?: AbortSignal;
}

/** What answers a batch's jobs. `localRunner` and `openQueue` make one. */
export interface JobRunner extends AsyncDisposable {
  /** Draws are handed back only to a runner with the identity of the one that made them. */
  readonly identity: string;
  /** The most jobs to have under way at once. */
  readonly concurrency: number;
  /** A job that the model refuses is an outcome. A failure of the machine rejects, and the job is still to do. */
  run(job: Job, attempt: RunOptions): Promise<Outcome>;
  /** Called once the job's outcome is safe on disk. */
  forget?(job: Job): Promise<void>;
}

/** A job without a seed takes one from its id, so every attempt on every machine gives the same answer. */
export async function runJob(model: Model, job: Job, attempt: RunOptions): Promise<Outcome> {
  try {
    const task = prepare(model.info, job.url, job.body, job);
    const seed = Number.parseInt(job.id.slice(0, 12), 16);
    return {
      status_code: 200,
      body: await answer(model, task, { ...attempt, id: job.id, modelName: DEFAULT_MODEL_NAME, seed }),
    };
  } catch (error) {
    const { status, body } = toApiError(error);
    if (status >= 500) throw error;
    return { status_code: status, body };
  }
}

/** What is left to do of a batch, in tokens. */
export interface Workload {
  /** Of all prompts together. */
  readonly promptTokens: number;
  /** Of a prompt and its reply: the longest, and the mean. */
  readonly longestTokens: number;
  readonly meanTokens: number;
}

/** Answers on this machine. The model stays the caller's to dispose of. */
export function localRunner(model: Model, { meanTokens }: Workload): JobRunner {
  return {
    identity: model.identity,
    concurrency: Math.max(1, model.roomFor(meanTokens)),
    run: (job, attempt) => runJob(model, job, attempt),
    [Symbol.asyncDispose]: async () => {},
  };
}
