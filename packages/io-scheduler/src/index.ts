export { hasAddon } from "./addon.ts";
export { crc32c, crc32cCombine } from "./crc32c.ts";
export { deviceOf } from "./drives/device.ts";
export type { Drive, DriveReadOptions, Extent, Offset } from "./drives/drive.ts";
export { FsDrive } from "./drives/fs-drive.ts";
export { NativeDrive, type NativeDriveOptions } from "./drives/native-drive.ts";
export { evictFromCache, readUncached, UncachedFile } from "./drives/uncached.ts";
export { BufferPool } from "./memory/buffer-pool.ts";
export type { Lease, Pool } from "./memory/lease.ts";
export type { Clock } from "./scheduling/clock.ts";
export {
  type DriveStats,
  type PieceEvent,
  type Prefetch,
  type Priority,
  ReadError,
  type ReadEvent,
  type ReadOptions,
  type ReadRequest,
  type Replica,
  type SchedulerEvents,
  type Tag,
} from "./scheduling/request.ts";
export { Scheduler, type SchedulerOptions } from "./scheduling/scheduler.ts";
