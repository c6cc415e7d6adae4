// For k3's other packages. It is not for users, and may change in any release.
export { createJob, formerIdOf } from "../jobs/job.ts";
export { Journal } from "../jobs/journal.ts";
export { lockOutput } from "../jobs/lock.ts";
export { measure } from "../jobs/measure.ts";
export { runJob, UnfinishedJobError } from "../jobs/runner.ts";
export { drawSchema } from "../openai/draw.ts";
export { parsed } from "../openai/json.ts";
export { ENDPOINTS } from "../openai/task.ts";
