// Batches on several machines. BullMQ loads only when one of these runs.
import type { Model, ModelInfo } from "@k3-engine/moe-runtime";
import type { JobRunner } from "../jobs/job.ts";
import { addressOf } from "./address.ts";
import type { Voice } from "./connection.ts";
import type { TermsOptions } from "./terms.ts";

export interface QueueOptions extends TermsOptions, Voice {
  /** What the answers call the model. */
  readonly modelName: string;
  /** Stops the opening. */
  readonly signal?: AbortSignal;
}

export interface WorkOptions extends TermsOptions, Voice {
  /** Loads the model from the same `info`, `exact` and `drives`, once Redis has answered. `work` disposes of it. */
  load(): Promise<Model>;
  /** How long a silent worker keeps its jobs. The pauses after failures scale with it. Default: 10,000. */
  readonly lockMs?: number;
  /** Hands the jobs back and ends the work. */
  readonly signal?: AbortSignal;
}

/** Throws a `TypeError` that quotes nothing of the URL. */
export function checkQueueUrl(url: string): void {
  addressOf(url);
}

/** A runner that hands jobs to the workers with this model, precision and context limit. It loads no trunk. */
export async function openQueue(url: string, info: ModelInfo, options: QueueOptions): Promise<JobRunner> {
  return (await import("./submitter.ts")).openSubmitter(url, info, options);
}

/** Answers jobs until the signal aborts. Rejects if the machine keeps failing. */
export async function work(url: string, info: ModelInfo, options: WorkOptions): Promise<void> {
  return (await import("./worker.ts")).runWorker(url, info, options);
}
