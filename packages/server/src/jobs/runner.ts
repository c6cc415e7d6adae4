// A runner answers jobs, on this machine or on others.
import { isMachineLimit, type Model } from "@k3-engine/moe-runtime";
import { answer, DEFAULT_MODEL_NAME } from "../answers/answer.ts";
import { toApiError } from "../answers/errors.ts";
import type { SavedToken } from "../answers/saved-token.ts";
import type { Job } from "./job.ts";
import { prepareJob } from "./measure.ts";

/** An HTTP response, as a batch's output holds it. */
export interface Outcome {
  readonly status_code: number;
  readonly body: object;
}

export interface RunOptions {
  /** The tokens of earlier attempts at this job, on the same model. */
  readonly earlier?: readonly SavedToken[];
  onToken?(token: SavedToken): void;
  onPromptProgress?(share: number): void;
  readonly signal?: AbortSignal;
}

/** The job is sound, but this machine or these workers cannot finish it. The batch keeps it, and goes on with the others. */
export class UnfinishedJobError extends Error {
  override readonly name = "UnfinishedJobError";
}

/** What answers a batch's jobs. `localRunner` and `openQueue` make one. */
export interface JobRunner extends AsyncDisposable {
  /** Of the weights and the precision. Tokens are handed back only to a runner with the one that made them. */
  readonly fingerprint: string;
  /** What a journal of version 1 calls this runner. */
  readonly formerIdentity?: string;
  /** The most jobs to have under way at once. */
  readonly concurrency: number;
  /** Called before the first job, with an id that every run of the batch has, and the ids of the jobs that are left. */
  begin?(batchId: string, jobIds: ReadonlySet<string>): void;
  /** A job that the model refuses is an outcome. A failure or a limit of the machine rejects, and the job is still to do. */
  run(job: Job, options: RunOptions): Promise<Outcome>;
  /** Called once the job's outcome is safe on disk. */
  forget?(job: Job): Promise<void>;
}

/** A job without a seed takes one from its id, so every attempt on every machine gives the same answer. */
export async function runJob(
  model: Model,
  job: Job,
  options: RunOptions,
  prepared: ReturnType<typeof prepareJob> = prepareJob(job, model.info, options.signal),
): Promise<Outcome> {
  try {
    const task = await prepared;
    const seed = Number.parseInt(job.id.slice(0, 12), 16);
    return {
      status_code: 200,
      body: (await answer(model, task, { ...options, id: job.id, modelName: DEFAULT_MODEL_NAME, seed })).body,
    };
  } catch (error) {
    const { status, body, message } = toApiError(error);
    if (isMachineLimit(error)) throw new UnfinishedJobError(message, { cause: error });
    if (status >= 500) throw error;
    return { status_code: status, body };
  }
}

/** What is left to do of a batch, in tokens. */
export interface Workload {
  /** For `loadModel`, so that it plans its memory for these jobs. */
  readonly expectedTokens: { readonly prompt: number; readonly total: number };
  /** Of a prompt and its reply. */
  readonly meanTokens: number;
}

/** Answers on this machine. The model stays the caller's to dispose of. */
export function localRunner(model: Model, { meanTokens }: Workload): JobRunner {
  return {
    fingerprint: model.fingerprint,
    formerIdentity: model.formerIdentity,
    concurrency: Math.max(1, model.roomFor(meanTokens)),
    run: (job, options) => runJob(model, job, options),
    [Symbol.asyncDispose]: async () => {},
  };
}
