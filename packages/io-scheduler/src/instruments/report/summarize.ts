// Where the time of a traced run went, in one pass over its records.

import { Barriers } from "./barriers.ts";
import { readTrace, type TraceSource } from "./read-trace.ts";
import { type PassTotals, passCount, type TraceSummary } from "./summary.ts";
import { Coverage, Repeats, Timeline, trim } from "./tallies.ts";
import type { HeaderRecord, PieceRecord, ReadRecord, SpanRecord, TraceRecord } from "./trace-format.ts";

const EXAMPLES_KEPT = 20;
const UNDELIVERED_KEPT = 1 << 16;

function ratio(part: number, whole: number): number {
  return whole > 0 ? part / whole : 0;
}

function noPasses(): PassTotals {
  return { passes: 0, rows: 0, tokens: 0, totalMs: 0, bytes: 0, waitMs: 0, expertComputeMs: 0, otherComputeMs: 0 };
}

class Summarizer {
  #complete = false;
  #startMs: number;
  #endMs: number;
  readonly #load: { ms: number; waitMs: number; endMs?: number } = { ms: 0, waitMs: 0 };
  #expertComputeMs = 0;
  #sincePass = { bytes: 0, expertComputeMs: 0 };
  #probeBytes = 0;
  readonly #passes = { prompt: noPasses(), oneRow: noPasses(), manyRows: noPasses() };
  readonly #prefetch = { bytes: 0, wastedBytes: 0 };
  readonly #faults: TraceSummary["faults"] = { count: 0, examples: [] };
  readonly #repeated: TraceSummary["repeatedExperts"] = { count: 0, examples: [] };
  readonly #drives: { name: string; loadBytes: number; bytes: number; busy: Coverage }[];
  readonly #undelivered = new Map<number, PieceRecord[]>();
  readonly #waiting = new Coverage();
  readonly #repeats = new Repeats();
  readonly #barriers: Barriers;
  /** Bytes of each drive, then the time that its pieces were in flight. */
  readonly #timeline: Timeline;

  constructor({ startMs, drives }: HeaderRecord) {
    this.#startMs = startMs;
    this.#endMs = startMs;
    this.#drives = drives.map((name) => ({ name, loadBytes: 0, bytes: 0, busy: new Coverage() }));
    this.#barriers = new Barriers(drives.length);
    this.#timeline = new Timeline(startMs, 2 * drives.length);
  }

  add(record: Exclude<TraceRecord, HeaderRecord>): void {
    if (record.type === "end" || record.type === "fault") {
      this.#endMs = Math.max(this.#endMs, record.atMs);
    } else {
      this.#startMs = Math.min(this.#startMs, record.startMs);
      this.#endMs = Math.max(this.#endMs, record.endMs);
    }
    if (record.type === "piece") this.#addPiece(record);
    else if (record.type === "read") this.#addRead(record);
    else if (record.type === "span") this.#addSpan(record);
    else if (record.type === "end") this.#complete = true;
    else if (record.type === "fault") {
      if (record.kind !== "recovered") this.#faults.count++;
      // A dying drive makes many bad copies, which must leave room for the news that it is down.
      const room = record.kind === "badCopy" ? EXAMPLES_KEPT / 2 : EXAMPLES_KEPT;
      if (this.#faults.examples.length < room) this.#faults.examples.push(record);
    }
  }

  #addPiece(piece: PieceRecord): void {
    const bytes = piece.failed ? 0 : piece.bytes;
    this.#drives[piece.drive].bytes += bytes;
    this.#drives[piece.drive].busy.add(piece);
    this.#timeline.add(piece.drive, piece, bytes);
    this.#timeline.add(this.#drives.length + piece.drive, piece, piece.endMs - piece.startMs);
    if (piece.priority === "probe") {
      this.#probeBytes += bytes;
      return;
    }
    if (piece.priority === "prefetch") {
      this.#prefetch.bytes += bytes;
      // Until its read is delivered.
      this.#prefetch.wastedBytes += bytes;
    }
    const pieces = this.#undelivered.get(piece.read);
    if (pieces) pieces.push(piece);
    else this.#undelivered.set(piece.read, [piece]);
    trim(this.#undelivered, UNDELIVERED_KEPT);
  }

  #addRead(read: ReadRecord): void {
    const pieces = this.#undelivered.get(read.read) ?? [];
    this.#undelivered.delete(read.read);
    for (const { priority, failed, bytes } of pieces) {
      if (priority === "prefetch" && !failed) this.#prefetch.wastedBytes -= bytes;
    }
    this.#sincePass.bytes += read.bytes;
    this.#waiting.add(read);
    this.#repeats.add(read);
    this.#barriers.addRead(read, pieces);
  }

  #addSpan(span: SpanRecord): void {
    const ms = span.endMs - span.startMs;
    const waitMs = this.#waiting.msWithin(span);
    if (span.name === "barrier") {
      this.#expertComputeMs += ms - waitMs;
      this.#sincePass.expertComputeMs += ms - waitMs;
      this.#barriers.addSpan(span, waitMs);
    } else if (span.name === "pass") {
      this.#addPass(ms, waitMs, span.details);
    } else if (span.name === "load") {
      this.#load.ms += ms;
      this.#load.waitMs += waitMs;
      this.#sincePass = { bytes: 0, expertComputeMs: 0 };
      this.#repeats.take();
      // A load in mid-run must not take the bytes of the passes before it.
      if (this.#passCount() + this.#barriers.count > 0) return;
      this.#load.endMs = span.endMs;
      for (const drive of this.#drives) {
        Object.assign(drive, { loadBytes: drive.loadBytes + drive.bytes, bytes: 0, busy: new Coverage() });
      }
    }
  }

  #addPass(ms: number, waitMs: number, details: SpanRecord["details"] = {}): void {
    // Where a span tells only its rows, several are taken for a prompt.
    const { rows = 1, promptRows = rows > 1 ? rows : 0, tokens = rows - promptRows } = details;
    const totals = this.#passes[promptRows > 0 ? "prompt" : rows > 1 ? "manyRows" : "oneRow"];
    const { bytes, expertComputeMs } = this.#sincePass;
    this.#sincePass = { bytes: 0, expertComputeMs: 0 };
    totals.passes++;
    totals.rows += rows;
    totals.tokens += tokens;
    totals.totalMs += ms;
    totals.bytes += bytes;
    totals.waitMs += waitMs;
    totals.expertComputeMs += expertComputeMs;
    totals.otherComputeMs += Math.max(0, ms - waitMs - expertComputeMs);
    for (const expert of this.#repeats.take()) {
      if (this.#repeated.count++ < EXAMPLES_KEPT) this.#repeated.examples.push({ pass: this.#passCount(), ...expert });
    }
  }

  #passCount(): number {
    return passCount(this.#passes);
  }

  finish(): TraceSummary {
    this.#barriers.finishAll();
    const { narrow, wide, byDrive } = this.#barriers;
    const totalMs = this.#endMs - this.#startMs;
    const inside = {
      loadMs: this.#load.ms,
      waitMs: Math.max(0, this.#waiting.totalMs - this.#load.waitMs),
      expertComputeMs: this.#expertComputeMs,
      otherComputeMs: Object.values(this.#passes).reduce((sum, kind) => sum + kind.otherComputeMs, 0),
    };
    const outsideMs = Math.max(0, totalMs - Object.values(inside).reduce((sum, ms) => sum + ms));
    const totalBytes = this.#drives.reduce((sum, { bytes }) => sum + bytes, 0);
    // An idle end belongs in the plot too.
    this.#timeline.reach(this.#endMs);
    const { startMs, stepMs, series } = this.#timeline;
    const examples = narrow.slowest.length > 0 ? narrow : wide;
    const plotted = { "A typical barrier": examples.median(), "The slowest barrier": examples.slowest[0] };
    return {
      complete: this.#complete,
      startMs: this.#startMs,
      totalMs,
      time: { ...inside, outsideMs },
      passes: this.#passes,
      drives: this.#drives.map(({ name, loadBytes, bytes, busy }, i) => ({
        name,
        loadBytes,
        bytes,
        share: ratio(bytes, totalBytes),
        bytesPerBusySecond: ratio(1000 * bytes, busy.totalMs),
        busyShare: Math.min(1, ratio(busy.totalMs, this.#endMs - (this.#load.endMs ?? this.#startMs))),
        landedLast: byDrive[i].landedLast,
        meanGapMs: ratio(byDrive[i].gapMs, byDrive[i].gaps),
        totalGapMs: byDrive[i].gapMs,
      })),
      barriers: this.#barriers.count,
      slowestBarriers: [...narrow.slowest, ...wide.slowest].map(({ pieces: _, ...barrier }) => barrier),
      repeatedExperts: this.#repeated,
      prefetch: this.#prefetch,
      probeBytes: this.#probeBytes,
      faults: this.#faults,
      plots: {
        timeline: { startMs, stepMs, bytes: series.slice(0, byDrive.length), inFlightMs: series.slice(byDrive.length) },
        loadEndMs: this.#load.endMs,
        layers: [...examples.byLayer.values()].sort((a, b) => a.layer - b.layer),
        barriers: Object.entries(plotted).flatMap(([title, barrier]) => (barrier ? [{ title, barrier }] : [])),
      },
    };
  }
}

/** Reads a trace of any length in bounded memory. */
export async function summarizeTrace(source: TraceSource): Promise<TraceSummary> {
  let summarizer!: Summarizer;
  for await (const records of readTrace(source)) {
    for (const record of records) {
      if (record.type === "k3-trace") summarizer = new Summarizer(record);
      else summarizer.add(record);
    }
  }
  return summarizer.finish();
}
