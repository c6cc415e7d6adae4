// Batches on several machines. BullMQ loads only when one of these runs.
import type { ModelInfo } from "@k3-engine/moe-runtime";
import type { JobRunner } from "../jobs/runner.ts";
import { addressOf } from "./address.ts";
import type { QueueOptions, WorkOptions } from "./options.ts";

/** Throws a `TypeError` that quotes nothing of the URL. */
export function checkQueueUrl(url: string): void {
  addressOf(url);
}

/** A runner that hands jobs to the workers with this model, precision and context limit. It loads no trunk. */
export async function openQueue(url: string, info: ModelInfo, options: QueueOptions = {}): Promise<JobRunner> {
  return (await import("./submitter.ts")).openSubmitter(url, info, options);
}

/** Answers jobs until the signal aborts. Rejects if the machine keeps failing. */
export async function work(url: string, info: ModelInfo, options: WorkOptions): Promise<void> {
  return (await import("./worker.ts")).runWorker(url, info, options);
}
