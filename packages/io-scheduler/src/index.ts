export { hasAddon } from "./addon.ts";
export { BufferPool, type Lease } from "./buffer-pool.ts";
export type { Clock } from "./clock.ts";
export { crc32c } from "./crc32c.ts";
export { deviceOf } from "./device.ts";
export type { Drive, Extent } from "./drive.ts";
export { FsDrive } from "./fs-drive.ts";
export {
  type BenchRun,
  type BenchSummary,
  type BenchVariant,
  type CompareOptions,
  type Comparison,
  compareVariants,
  RefusedRunError,
} from "./instruments/harness.ts";
export { summaryToHtml } from "./instruments/html.ts";
export { type DriveSample, Monitor, type MonitorSample } from "./instruments/monitor.ts";
export { traceToPerfetto } from "./instruments/perfetto.ts";
export { summarizeTrace, type TraceSummary } from "./instruments/summary.ts";
export { Trace } from "./instruments/trace.ts";
export { summaryToText } from "./instruments/wording.ts";
export { NativeDrive, type NativeDriveOptions } from "./native-drive.ts";
export type { Pool } from "./plain-pool.ts";
export {
  type DriveStats,
  type PieceEvent,
  type Prefetch,
  ReadError,
  type ReadEvent,
  type ReadRequest,
  type Replica,
  type SchedulerEvents,
  type Tag,
} from "./request.ts";
export { Scheduler, type SchedulerOptions } from "./scheduling/scheduler.ts";
export { type SimulatedDrive, type SimulatedDriveOptions, Simulation } from "./simulation.ts";
