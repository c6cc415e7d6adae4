export type { SavedToken } from "./answers/saved-token.ts";
export { type ServeOptions, type Server, serve } from "./http/serve.ts";
export { type BatchOptions, type BatchSummary, runBatch } from "./jobs/batch.ts";
export type { BatchProgress } from "./jobs/dispatch.ts";
export type { Job } from "./jobs/job.ts";
export { type BatchEnd, runOnDone } from "./jobs/on-done.ts";
export { type BatchPreview, type Forecast, type PreviewOptions, previewBatch } from "./jobs/preview.ts";
export { type JobRunner, localRunner, type Outcome, type RunOptions, type Workload } from "./jobs/runner.ts";
export type { Pace, Range } from "./jobs/time-left.ts";
