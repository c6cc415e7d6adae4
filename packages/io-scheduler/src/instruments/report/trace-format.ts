// The lines of a trace file. Times are by the scheduler's clock; a drive is an index into the header's names.
import type { Priority, Tag } from "../../scheduling/request.ts";

export const TRACE_FORMAT = "k3-trace";
export const TRACE_VERSION = 1;

export interface Interval {
  readonly startMs: number;
  readonly endMs: number;
}

export interface HeaderRecord {
  readonly type: typeof TRACE_FORMAT;
  readonly version: number;
  readonly startMs: number;
  readonly drives: readonly string[];
}

/** One call to a drive. */
export interface PieceRecord extends Interval, Tag {
  readonly type: "piece";
  readonly read: number;
  readonly drive: number;
  readonly priority: Priority;
  readonly bytes: number;
  readonly failed?: boolean;
}

/** From when it was demanded until it was delivered. */
export interface ReadRecord extends Interval, Tag {
  readonly type: "read";
  readonly read: number;
  readonly bytes: number;
}

/** Each list has one number per drive. */
export interface SampleRecord extends Interval, Readonly<Record<SampleKey, readonly number[]>> {
  readonly type: "sample";
}
type SampleKey = "bytes" | "operations" | "bytesPerSecond" | "inFlightBytes" | "inFlightReads";

/** A bad copy, or a drive that went down or came back. */
export interface FaultRecord extends Tag {
  readonly type: "fault";
  readonly kind: "badCopy" | "failed" | "stalled" | "recovered";
  readonly atMs: number;
  readonly drive: number;
  readonly message?: string;
}

export interface SpanRecord extends Interval {
  readonly type: "span";
  readonly name: string;
  readonly details?: Readonly<Record<string, number>>;
}

/** Missing from the trace of a run that was killed, or is still going. */
export interface EndRecord {
  readonly type: "end";
  readonly atMs: number;
}

export type TraceRecord = HeaderRecord | PieceRecord | ReadRecord | SampleRecord | FaultRecord | SpanRecord | EndRecord;
