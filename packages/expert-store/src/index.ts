export { Checkpoint, listTensors } from "./checkpoint.ts";
export { CheckpointError } from "./checkpoint-error.ts";
export { metadataFolder } from "./deltafin.ts";
export { ExpertCache } from "./expert-cache.ts";
export {
  type ExpertLease,
  type ExpertPrefetch,
  ExpertStore,
  type ExpertStoreOptions,
  type ExpertStoreStats,
} from "./expert-store.ts";
export type { ExpertLayout, ExpertPart } from "./expert-table.ts";
export { readConfig } from "./files.ts";
export type { Pulled, PullOptions } from "./hub/job.ts";
export { type HubName, parseHubName } from "./hub/name.ts";
export { pull } from "./hub/pull.ts";
export { downloadFolder, type Examination, type ExaminedDrive, examine } from "./placement/examine.ts";
export { lock as lockFolder } from "./placement/lock.ts";
export { forgetDrives, type PlaceOptions, place } from "./placement/place.ts";
export type { Plan, PlannedDrive } from "./placement/planning.ts";
export type { DriveRequest } from "./placement/targets.ts";
export { type DamagedFile, type Verification, type VerifyOptions, verify } from "./placement/verify.ts";
export type { StoreLayout } from "./source.ts";
export type { TensorInfo, TensorNeed } from "./tensor.ts";
export { userFolder } from "./user-folders.ts";
