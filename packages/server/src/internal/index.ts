// For k3's other packages. It is not for users, and may change in any release.
export { createJob } from "../jobs/job.ts";
export { runJob } from "../jobs/runner.ts";
export { drawSchema } from "../openai/draw.ts";
export { parsed, quote } from "../openai/json.ts";
export { ENDPOINTS, prepare } from "../openai/task.ts";
