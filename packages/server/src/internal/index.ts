// For k3's other packages. It is not for users, and may change in any release.

export { parsed } from "../answers/json.ts";
export { savedTokenSchema } from "../answers/saved-token.ts";
export { ENDPOINTS } from "../endpoints.ts";
export { replaceFile, writing } from "../jobs/durable.ts";
export { createJob, formerIdOf } from "../jobs/job.ts";
export { Journal } from "../jobs/journal.ts";
export { lockOutput } from "../jobs/lock.ts";
export { measure, prepareJob } from "../jobs/measure.ts";
export { runJob, UnfinishedJobError } from "../jobs/runner.ts";
