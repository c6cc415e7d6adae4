import type { Drive } from "../drives/drive.ts";
import { without } from "../without.ts";
import type { Health } from "./health.ts";
import { DepthLearner, MOST_DEPTH, RateLearner } from "./learners.ts";
import type { Load } from "./load.ts";
import type { Priority } from "./request.ts";

const MIB = 2 ** 20;
/** A piece is sized to take this long at most, which bounds what a sudden slowdown can cost. */
const PIECE_MS = 50;
/** Demand may have to wait behind other pieces, so they are short and few. */
const BACKGROUND_PIECE_MS = 0.5;
const BACKGROUND_DEPTH = 2;
/** Reads well below a MiB wait for latency, not bandwidth, so this many of them count as one piece. */
const SMALL_READS_PER_PIECE = 8;

/** Time is counted in ticks of a timer here, so that a suspended process does not blame its drives on waking. */
export const TICK_MS = 100;
const SILENT_TICKS_TO_STALL = 20;
/** For a piece that hangs while the drive answers others. */
const PIECE_TICKS_TO_STALL = 40;

/** A piece, as its drive sees it. */
export interface Flight {
  readonly byteLength: number;
  readonly priority: Priority;
  readonly startMs: number;
  /** The lane's `ticks` at the start. */
  readonly startTick: number;
  /** How long its end waited for the event loop, if the drive has told. */
  lateMs: number;
}

/** What a drive does with reads of one size class. */
class RateStats {
  readonly rate = new RateLearner();
  /** The rate that the current plan counts on: the learned one, or a guess. */
  bytesPerMs = 0;
  /** When a piece or a probe of this class last ended. */
  triedMs = Number.NEGATIVE_INFINITY;
  round = { pieces: 0, bytes: 0, ms: 0, busyMs: 0, wasFull: false };
}

export const SIZE_CLASSES = ["small", "large"] as const;
export type SizeClass = (typeof SIZE_CLASSES)[number];

/** A small read shows a drive's latency and a large one its bandwidth. Neither predicts the other. */
export function sizeClassOf(byteLength: number): SizeClass {
  return byteLength < 64 * 1024 ? "small" : "large";
}

/** One scheduler's state for one drive. */
export class Lane {
  readonly rates: Record<SizeClass, RateStats> = { small: new RateStats(), large: new RateStats() };
  readonly depth = new DepthLearner();
  flights = new Set<Flight>();
  /** Pieces that stalled. They count as load no more, but may still end. */
  readonly lost = new Set<Flight>();
  bytesRead = 0;
  ticks = 0;
  /** The `ticks` at the drive's last answer, or when it got work after none. */
  answeredTick = 0;
  /** The same moment, by the clock. */
  answeredMs: number;
  isProbed = false;
  /** While a plan is made: how long the work given to the drive so far will take. */
  busyMs = 0;
  #demandSlots = 0;

  constructor(
    readonly drive: Drive,
    readonly load: Load,
    readonly health: Health,
    nowMs: number,
  ) {
    this.answeredMs = nowMs;
  }

  /** Call after each size class's `bytesPerMs` is set. */
  startPlan(nowMs: number): void {
    const { inFlightBytes, inFlightReads } = this.load;
    const { bytesPerMs } = this.rates[sizeClassOf(inFlightBytes / inFlightReads)];
    // A drive that is overdue is taken to need as long again, which moves work away from one that has slowed down.
    const workedMs = this.flights.size > 0 ? nowMs - this.#workingSinceMs : 0;
    this.busyMs = Math.abs(inFlightBytes / bytesPerMs - workedMs);
  }

  /**
   * Demand has a limit of its own. Anything else starts only on a drive that has no demand. Neither limit holds while
   * the drive has less than `aheadMs` of work.
   */
  hasRoom(priority: Priority, aheadMs = 0): boolean {
    if (priority !== "demand" && this.#demandSlots > 0) return false;
    const aheadBytes = aheadMs * this.rates.large.rate.bytesPerMs;
    if (this.load.inFlightBytes < aheadBytes && this.flights.size < MOST_DEPTH) return true;
    if (priority === "demand") return this.#demandSlots < this.depth.depth * SMALL_READS_PER_PIECE;
    return this.flights.size < BACKGROUND_DEPTH;
  }

  /** Pieces start small and grow with what is known of the drive. */
  maxPieceBytes(priority: Priority, aheadMs: number): number {
    const ms = priority === "demand" ? PIECE_MS : Math.max(BACKGROUND_PIECE_MS, aheadMs / MOST_DEPTH);
    const { bytesPerMs, rate } = this.rates.large;
    return Math.max(MIB, Math.min(bytesPerMs * ms, rate.bytes, 32 * MIB));
  }

  start(flight: Flight): void {
    if (this.flights.size === 0 && this.health.state !== "stalled") this.#noteAnswer(flight.startMs);
    this.flights.add(flight);
    this.load.start(flight.byteLength);
    this.#demandSlots += slotsOf(flight);
    this.rates.large.round.wasFull ||= !this.hasRoom("demand");
  }

  end(flight: Flight, nowMs: number, delivered: boolean): void {
    const endMs = Math.max(this.answeredMs, nowMs - flight.lateMs);
    const msSince = (startMs: number): number =>
      Math.min(Math.max(0, endMs - startMs), SILENT_TICKS_TO_STALL * TICK_MS);
    const [ms, busyMs] = [msSince(this.answeredMs), msSince(this.#workingSinceMs)];
    if (!this.lost.delete(flight)) this.#drop(flight);
    const stats = this.rates[sizeClassOf(flight.byteLength)];
    stats.triedMs = nowMs;
    if (delivered) {
      this.bytesRead += flight.byteLength;
      this.load.deliver(flight.byteLength);
      this.#learn(stats, ms, busyMs);
    }
    this.#noteAnswer(endMs);
    if (delivered) this.health.answer();
  }

  tick(): void {
    this.ticks++;
    const [oldest] = this.flights;
    if (!oldest) return;
    const silentTicks = this.ticks - Math.max(this.answeredTick, oldest.startTick);
    if (silentTicks <= SILENT_TICKS_TO_STALL && this.ticks - oldest.startTick <= PIECE_TICKS_TO_STALL) return;
    this.markFlightsLost();
    this.health.stall();
  }

  markFlightsLost(): void {
    for (const flight of this.flights) {
      this.#drop(flight);
      this.lost.add(flight);
    }
  }

  /** Later than the last answer if the drive ran dry before the event loop had heard of that. */
  get #workingSinceMs(): number {
    const [oldest] = this.flights;
    return Math.max(this.answeredMs, oldest?.startMs ?? this.answeredMs);
  }

  #drop(flight: Flight): void {
    this.flights = without(this.flights, flight);
    this.load.stop(flight.byteLength);
    this.#demandSlots -= slotsOf(flight);
  }

  #noteAnswer(nowMs: number): void {
    this.answeredMs = nowMs;
    this.answeredTick = this.ticks;
    this.load.takeDelivered();
  }

  /** The time in which the drive had run dry counts against its depth, but not against its rate. */
  #learn(stats: RateStats, ms: number, busyMs: number): void {
    const { round } = stats;
    round.bytes += this.load.takeDelivered();
    round.ms += ms;
    round.busyMs += busyMs;
    if (++round.pieces < Math.max(this.depth.depth, this.flights.size) && this.flights.size > 0) return;
    if (round.busyMs <= 0) return;
    stats.rate.observe(round.bytes, round.busyMs);
    if (stats === this.rates.large) this.depth.observe(round.bytes, round.ms, round.wasFull);
    stats.round = { pieces: 0, bytes: 0, ms: 0, busyMs: 0, wasFull: false };
  }
}

function slotsOf({ priority, byteLength }: Flight): number {
  if (priority !== "demand") return 0;
  return Math.min(SMALL_READS_PER_PIECE, Math.ceil((byteLength / MIB) * SMALL_READS_PER_PIECE));
}
