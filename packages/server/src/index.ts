export { type ServeOptions, type Server, serve } from "./http/serve.ts";
export { type BatchOptions, type BatchSummary, runBatch } from "./jobs/batch.ts";
export type { BatchProgress } from "./jobs/dispatch.ts";
export { type JobRunner, localRunner, type Workload } from "./jobs/job.ts";
export { checkQueueUrl, openQueue, type QueueOptions, type WorkOptions, work } from "./queue/index.ts";
