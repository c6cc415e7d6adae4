export { type ServeOptions, type Server, serve } from "./http/serve.ts";
export { type BatchOptions, type BatchSummary, runBatch } from "./jobs/batch.ts";
export type { BatchProgress } from "./jobs/dispatch.ts";
export type { Job } from "./jobs/job.ts";
export { type Attempt, type JobRunner, localRunner, type Outcome, type Workload } from "./jobs/runner.ts";
export type { Draw } from "./openai/draw.ts";
export { checkQueueUrl, openQueue, work } from "./queue/index.ts";
export type { QueueOptions, WorkOptions } from "./queue/options.ts";
