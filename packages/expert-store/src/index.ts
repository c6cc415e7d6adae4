export type { ExpertLayout, ExpertPart } from "./checkpoint/expert-table.ts";
export type { StoreLayout } from "./checkpoint/source.ts";
export type { TensorInfo, TensorNeed } from "./checkpoint/tensor.ts";
export { CheckpointError, ExpertReadError } from "./checkpoint-error.ts";
export type { Pulled, PullOptions } from "./hub/options.ts";
export { pull } from "./hub/pull.ts";
export { type ResolveOptions, resolveModel } from "./hub/resolve.ts";
export type { DamagedFile } from "./placement/check.ts";
export { forgetDrives, type PlaceOptions, place } from "./placement/place.ts";
export type { Plan, PlannedDrive } from "./placement/plan.ts";
export type { DriveRequest } from "./placement/targets.ts";
export { type Verification, type VerifyOptions, verify } from "./placement/verify.ts";
export { openStore } from "./reading/engine-store.ts";
export type { Cached, ExpertCache } from "./reading/expert-cache.ts";
export type {
  ExpertLease,
  ExpertPrefetch,
  ExpertStore,
  ExpertStoreOptions,
  ExpertStoreStats,
  ReadOptions,
} from "./reading/expert-store.ts";
export { type RunningTask, runningTasks, type TaskProgress } from "./system/running.ts";
export type { WorkOptions } from "./system/work.ts";
