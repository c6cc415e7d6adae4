export type {
  Clock,
  Drive,
  DriveReadOptions,
  DriveStats,
  Extent,
  Lease,
  Offset,
  PieceEvent,
  Pool,
  Prefetch,
  Priority,
  ReadEvent,
  ReadOptions,
  ReadRequest,
  Replica,
  Scheduler,
  SchedulerEvents,
  SchedulerOptions,
  Tag,
} from "../index.ts";
export {
  type BenchRun,
  type BenchSummary,
  type BenchVariant,
  type CompareOptions,
  type Comparison,
  compareVariants,
  RefusedRunError,
} from "./harness.ts";
export { type DriveSample, Monitor, type MonitorSample } from "./monitor.ts";
export type { BarrierSummary, PlottedBarrier } from "./report/barriers.ts";
export { summaryToHtml } from "./report/html.ts";
export { traceToPerfetto } from "./report/perfetto.ts";
export type { TraceSource } from "./report/read-trace.ts";
export { summarizeTrace } from "./report/summarize.ts";
export type { DriveSummary, PassTime, PassTotals, TraceSummary } from "./report/summary.ts";
export type { FaultRecord, Interval, PieceRecord } from "./report/trace-format.ts";
export { summaryToText } from "./report/wording.ts";
export { Trace } from "./trace.ts";
