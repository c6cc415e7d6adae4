// For k3's other packages. It is not for users, and may change in any release.
export { listTensors } from "../checkpoint/catalog.ts";
export { metadataFolder } from "../checkpoint/deltafin.ts";
export { readConfig } from "../checkpoint/files.ts";
export { quote } from "../checkpoint-error.ts";
export type { Holding } from "../disk/holding.ts";
export { type ModelOnDisk, modelsOnDisk } from "../disk/models.ts";
export { rootOf } from "../disk/weights.ts";
export { type HubName, parseHubName } from "../hub/name.ts";
export { downloadFolder } from "../hub/settings.ts";
export type {
  Cached,
  ExpertCache,
  ExpertLayout,
  ExpertLease,
  ExpertPart,
  ExpertPrefetch,
  ExpertStore,
  ExpertStoreOptions,
  ExpertStoreStats,
  ReadOptions,
  StoreLayout,
  TensorInfo,
  TensorNeed,
} from "../index.ts";
export { type Examination, type ExaminedDrive, examine } from "../placement/examine.ts";
export { EngineStore, type EngineStoreOptions } from "../reading/engine-store.ts";
export { type CacheHooks, RankedCache } from "../reading/expert-cache.ts";
export { type KnownModel, rememberModel } from "../system/known-models.ts";
export { lock as lockFolder } from "../system/lock.ts";
export { isInside, realPathOf } from "../system/paths.ts";
export { inspectProcess } from "../system/processes.ts";
export { announceTask, type TaskProgress } from "../system/running.ts";
export { StoredFile } from "../system/stored.ts";
export { userFolder } from "../system/user-folders.ts";
