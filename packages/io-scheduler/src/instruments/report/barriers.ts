// Groups delivered reads by their barrier, and finds the drive that each barrier waited for.

import { trim } from "./tallies.ts";
import type { Interval, PieceRecord, ReadRecord, SpanRecord } from "./trace-format.ts";

/** Reads that were waited for together. */
export interface BarrierSummary extends Interval {
  readonly barrier: number;
  readonly layer?: number;
  /** Known from a "barrier" span only. */
  readonly rows?: number;
  readonly reads: number;
  readonly bytes: number;
  /** When its last read was delivered. */
  readonly landedMs: number;
  /** An index into the drives. Absent if all had landed before it was demanded. */
  readonly lastDrive?: number;
  /** How long after the runner-up that drive finished. Absent if the barrier waited for no other drive. */
  readonly gapMs?: number;
}

export interface PlottedBarrier extends BarrierSummary {
  /** Of a wide barrier, the latest only. */
  readonly pieces: readonly PieceRecord[];
}

interface OpenBarrier {
  readonly barrier: number;
  readonly layer?: number;
  startMs: number;
  landedMs: number;
  reads: number;
  bytes: number;
  readonly landedMsByDrive: Map<number, number>;
  readonly pieces: PieceRecord[];
}

const OPEN_KEPT = 1024;
const LAYERS_KEPT = 512;
const PIECES_KEPT = 256;
const SLOWEST_KEPT = 5;
const SAMPLE_KEPT = 128;

const longestFirst = (a: Interval, b: Interval): number => b.endMs - b.startMs - (a.endMs - a.startMs);

/** Keeps the slowest barriers, an even sample from which to pick a typical one, and totals by layer. */
class Examples {
  slowest: PlottedBarrier[] = [];
  readonly byLayer = new Map<number, { layer: number; barriers: number; waitMs: number; computeMs: number }>();
  #sample: PlottedBarrier[] = [];
  #stride = 1;
  #count = 0;

  add(barrier: PlottedBarrier, waitMs: number): void {
    this.slowest = [...this.slowest, barrier].sort(longestFirst).slice(0, SLOWEST_KEPT);
    if (this.#count++ % this.#stride === 0) this.#sample.push(barrier);
    if (this.#sample.length === SAMPLE_KEPT) {
      this.#sample = this.#sample.filter((_, i) => i % 2 === 0);
      this.#stride *= 2;
    }
    const { layer, startMs, endMs } = barrier;
    if (layer === undefined || (this.byLayer.size >= LAYERS_KEPT && !this.byLayer.has(layer))) return;
    const totals = this.byLayer.get(layer) ?? { layer, barriers: 0, waitMs: 0, computeMs: 0 };
    totals.barriers++;
    totals.waitMs += waitMs;
    totals.computeMs += Math.max(0, endMs - startMs - waitMs);
    this.byLayer.set(layer, totals);
  }

  median(): PlottedBarrier | undefined {
    return this.#sample.toSorted(longestFirst)[this.#sample.length >> 1];
  }
}

export class Barriers {
  count = 0;
  /** Barriers of several rows read many more experts, and would crowd the others out of every ranking. */
  readonly wide = new Examples();
  readonly narrow = new Examples();
  readonly byDrive: { landedLast: number; gaps: number; gapMs: number }[];
  readonly #open = new Map<number, OpenBarrier>();

  constructor(driveCount: number) {
    this.byDrive = Array.from({ length: driveCount }, () => ({ landedLast: 0, gaps: 0, gapMs: 0 }));
  }

  addRead({ barrier, layer, bytes, startMs, endMs }: ReadRecord, pieces: readonly PieceRecord[]): void {
    if (barrier === undefined) return;
    const open: OpenBarrier = this.#open.get(barrier) ?? {
      ...{ barrier, layer, startMs, landedMs: endMs, reads: 0, bytes: 0 },
      ...{ landedMsByDrive: new Map(), pieces: [] },
    };
    open.startMs = Math.min(open.startMs, startMs);
    open.landedMs = Math.max(open.landedMs, endMs);
    open.reads++;
    open.bytes += bytes;
    for (const piece of pieces) {
      open.pieces.push(piece);
      // A prefetch that landed before it was demanded held nothing up.
      if (piece.failed || (piece.priority !== "demand" && piece.endMs <= startMs)) continue;
      open.landedMsByDrive.set(piece.drive, Math.max(piece.endMs, open.landedMsByDrive.get(piece.drive) ?? -Infinity));
    }
    if (open.pieces.length > PIECES_KEPT) open.pieces.splice(0, open.pieces.length - PIECES_KEPT);
    this.#open.set(barrier, open);
    // Without spans, only age tells that a barrier is over.
    trim(this.#open, OPEN_KEPT, (old) => this.#finish(old));
  }

  addSpan(span: SpanRecord, waitMs: number): void {
    const open = this.#open.get(span.details?.barrier ?? Number.NaN);
    if (!open) return;
    this.#open.delete(open.barrier);
    this.#finish(open, span, waitMs);
  }

  finishAll(): void {
    trim(this.#open, 0, (open) => this.#finish(open));
  }

  #finish({ landedMsByDrive, ...open }: OpenBarrier, span?: SpanRecord, waitMs = open.landedMs - open.startMs): void {
    const [last, runnerUp] = [...landedMsByDrive].sort((a, b) => b[1] - a[1]);
    const barrier: PlottedBarrier = {
      ...open,
      startMs: span?.startMs ?? open.startMs,
      endMs: span?.endMs ?? open.landedMs,
      layer: span?.details?.layer ?? open.layer,
      rows: span?.details?.rows ?? undefined,
      lastDrive: last?.[0],
      gapMs: runnerUp && last[1] - runnerUp[1],
    };
    this.count++;
    if (last) this.byDrive[last[0]].landedLast++;
    if (barrier.gapMs !== undefined) {
      this.byDrive[last[0]].gaps++;
      this.byDrive[last[0]].gapMs += barrier.gapMs;
    }
    ((barrier.rows ?? 1) > 1 ? this.wide : this.narrow).add(barrier, waitMs);
  }
}
