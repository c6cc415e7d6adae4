export { checkQueueUrl } from "./address.ts";
export { cancelBatch } from "./cancel.ts";
export type { QueueOptions, WorkOptions } from "./options.ts";
export { openQueue } from "./submitter.ts";
export { work } from "./worker.ts";
