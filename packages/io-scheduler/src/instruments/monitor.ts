// What each drive did in each interval.
import { EventEmitter } from "eventemitter3";
import type { Drive } from "../drives/drive.ts";
import type { DriveStats, PieceEvent } from "../scheduling/request.ts";
import type { Scheduler } from "../scheduling/scheduler.ts";

/** What one drive did in one interval. */
export interface DriveSample {
  readonly drive: Drive;
  /** Of the pieces that landed in the interval. Exact in sum, but lumpy: a piece can outlast many intervals. */
  readonly bytes: number;
  /** Pieces that ended in the interval, failed ones too. */
  readonly operations: number;
  /** The rate while reading, measured over the whole life of the latest pieces. 0 for an idle drive. */
  readonly bytesPerSecond: number;
  /** At the interval's end, by all schedulers that share the counters. */
  readonly inFlightBytes: number;
  readonly inFlightReads: number;
}

export interface MonitorSample {
  /** Timers run late on a busy event loop, so an interval can be longer than was asked. */
  readonly startMs: number;
  readonly endMs: number;
  /** In the order of the scheduler's drives. */
  readonly drives: readonly DriveSample[];
}

/** Far more than land during the life of one piece, unless that piece stalled. */
const LANDINGS_KEPT = 1024;

class Meter {
  #bytes = 0;
  #operations = 0;
  #oldestStartMs = Infinity;
  #totalBytes = 0;
  readonly #landings = [{ atMs: -Infinity, totalBytes: 0 }];
  #window = { bytes: 0, ms: 0 };

  add({ byteLength, startMs, endMs, failed }: PieceEvent): void {
    this.#operations++;
    if (failed) return;
    this.#bytes += byteLength;
    this.#totalBytes += byteLength;
    this.#oldestStartMs = Math.min(this.#oldestStartMs, startMs);
    this.#landings.push({ atMs: endMs, totalBytes: this.#totalBytes });
    if (this.#landings.length > 2 * LANDINGS_KEPT) this.#landings.splice(0, LANDINGS_KEPT);
  }

  take({ drive, state, inFlightBytes, inFlightReads }: DriveStats, nowMs: number): DriveSample {
    const lastMs = this.#landings[this.#landings.length - 1].atMs;
    if (this.#bytes > 0) {
      // All that landed while the oldest of these pieces was in flight, so that time in the drive's queue cancels out.
      const before = this.#landings.findLast(({ atMs }) => atMs <= this.#oldestStartMs) ?? this.#landings[0];
      const ms = lastMs - Math.max(before.atMs, this.#oldestStartMs);
      this.#window = { bytes: this.#totalBytes - before.totalBytes, ms };
    } else if (inFlightReads === 0 || state !== "up") {
      this.#window = { bytes: 0, ms: 0 };
    }
    // The rate holds between landings, and fades once the silence is longer than the window that it came from.
    const ms = Math.max(this.#window.ms, this.#bytes > 0 ? 0 : nowMs - lastMs);
    const bytesPerSecond = ms > 0 ? (1000 * this.#window.bytes) / ms : 0;
    const [bytes, operations] = [this.#bytes, this.#operations];
    this.#bytes = 0;
    this.#operations = 0;
    this.#oldestStartMs = Infinity;
    return { drive, bytes, operations, bytesPerSecond, inFlightBytes, inFlightReads };
  }
}

/** Emits a `sample` of every drive each interval. It does not keep the process alive. */
export class Monitor extends EventEmitter<{ sample: [MonitorSample] }> {
  readonly intervalMs: number;
  readonly #scheduler: Scheduler;
  readonly #meters = new Map<Drive, Meter>();
  #startMs: number;
  #cancelTimer: (() => void) | undefined;

  constructor(scheduler: Scheduler, { intervalMs = 10 }: { intervalMs?: number } = {}) {
    super();
    if (!(intervalMs >= 1 && intervalMs <= 3_600_000)) {
      throw new RangeError(`Expected intervalMs to be a number from 1 to 3600000, found ${intervalMs}.`);
    }
    this.intervalMs = intervalMs;
    this.#scheduler = scheduler;
    this.#startMs = scheduler.clock.nowMs();
    this.#cancelTimer = scheduler.clock.after(intervalMs, this.#tick);
    scheduler.on("piece", this.#onPiece);
  }

  /** Emits a last, shorter sample, so that the samples add up to all that was read. */
  close(): void {
    if (!this.#cancelTimer) return;
    this.#cancelTimer();
    this.#cancelTimer = undefined;
    this.#scheduler.off("piece", this.#onPiece);
    this.#sample();
  }

  readonly #onPiece = (piece: PieceEvent): void => this.#meterOf(piece.drive).add(piece);

  #meterOf(drive: Drive): Meter {
    return this.#meters.get(drive) ?? (this.#meters.set(drive, new Meter()).get(drive) as Meter);
  }

  readonly #tick = (): void => {
    // Armed first, so that a listener may close the monitor.
    this.#cancelTimer = this.#scheduler.clock.after(this.intervalMs, this.#tick);
    this.#sample();
  };

  #sample(): void {
    const startMs = this.#startMs;
    const endMs = this.#scheduler.clock.nowMs();
    this.#startMs = endMs;
    const drives = this.#scheduler.stats().map((stats) => this.#meterOf(stats.drive).take(stats, endMs));
    this.emit("sample", { startMs, endMs, drives });
  }
}
