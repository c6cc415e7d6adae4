// What a report says of a traced run.

import type { BarrierSummary, PlottedBarrier } from "./barriers.ts";
import type { FaultRecord } from "./trace-format.ts";

/** The parts of the time in passes. */
export interface PassTime {
  /** With a demanded read outstanding. Experts that have landed are computed meanwhile. */
  waitMs: number;
  /** In a barrier, with every read landed. */
  expertComputeMs: number;
  /** In a pass, outside its barriers, with no read outstanding. */
  otherComputeMs: number;
}

/** Summed over the passes of one kind. */
export interface PassTotals extends PassTime {
  passes: number;
  rows: number;
  /** Those generated beside the prompts' first: one a sequence and pass, and the drafts that were right. */
  tokens: number;
  totalMs: number;
  bytes: number;
}

/** All but `loadBytes` count from the end of loading, which reads the checkpoint's drive only. */
export interface DriveSummary {
  name: string;
  loadBytes: number;
  bytes: number;
  share: number;
  /** Busy is with at least one piece in flight. */
  bytesPerBusySecond: number;
  busyShare: number;
  /** In how many barriers. */
  landedLast: number;
  /** Behind the runner-up, over those of them that had one. */
  meanGapMs: number;
  totalGapMs: number;
}

/** Where the time of a traced run went. Times are milliseconds by the scheduler's clock. */
export interface TraceSummary {
  /** False if the trace was never closed: the run was killed, or is still going. */
  complete: boolean;
  startMs: number;
  totalMs: number;
  /** The parts add up to `totalMs`. */
  time: PassTime & { loadMs: number; outsideMs: number };
  /** Those with rows of a prompt, and those that only generate: with one row, or with drafts or several sequences. */
  passes: { prompt: PassTotals; oneRow: PassTotals; manyRows: PassTotals };
  drives: DriveSummary[];
  /** Those that read something. */
  barriers: number;
  /** Up to five of one row (or of unknown width), then up to five of several. */
  slowestBarriers: BarrierSummary[];
  /** Read more than once in a pass. The examples are the first few; passes count from 1. */
  repeatedExperts: { count: number; examples: { pass: number; layer?: number; expert: number }[] };
  prefetch: { bytes: number; wastedBytes: number };
  probeBytes: number;
  faults: { count: number; examples: FaultRecord[] };
  /** What the HTML page draws. Its shape may change between versions. */
  plots: {
    timeline: { startMs: number; stepMs: number; bytes: number[][]; inFlightMs: number[][] };
    loadEndMs?: number;
    /** The rest is of one-row barriers, if there are any. */
    layers: { layer: number; barriers: number; waitMs: number; computeMs: number }[];
    barriers: { title: string; barrier: PlottedBarrier }[];
  };
}

export function passCount(passes: TraceSummary["passes"]): number {
  return Object.values(passes).reduce((sum, kind) => sum + kind.passes, 0);
}
