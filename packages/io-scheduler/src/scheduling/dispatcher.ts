import type { Pool } from "../memory/lease.ts";
import { without } from "../without.ts";
import { Attempt, type Copy, type Piece } from "./attempt.ts";
import type { Clock } from "./clock.ts";
import { type Lane, SIZE_CLASSES, type SizeClass, sizeClassOf, TICK_MS } from "./lane.ts";
import type { Outcome, Read } from "./read.ts";
import type { PieceEvent, Priority } from "./request.ts";
import { MIN_PIECE_BYTES, splitBytes } from "./split.ts";

/** How many waiting reads a plan looks at, which bounds its cost. */
const HORIZON = 128;
/** For drives that have not been read yet, when none has. Only its being the same for all matters. */
const FIRST_GUESS_BYTES_PER_MS = 1e6;
/** Fast drives do better with fewer, longer pieces. Only the last reads in a queue need fine cuts to end level. */
const COARSE_PIECE_MS = 0.75;
/** Of a drive's part of the reads behind. */
const COARSE_SHARE = 1 / 4;
/** A piece that is passed on as it lands takes at most this share of the time that its queue has left, or else so long. */
const TAPER = { share: 0.5, leastMs: 0.3 };
/** A read this short loses little by being planned without those that follow it. */
const URGENT_READ_MS = 1;
/** A fast drive would run dry in a pause of the event loop, so it gets up to this much work beyond its depth. */
const MOST_AHEAD_MS = 30;
/**
 * Pieces in flight land in any order, so demand goes ahead by a share of what still waits: a larger one if its pieces
 * are passed on as they land. Demand waits for other pieces, so those go ahead by a share of the time that the last
 * demand lasted.
 */
const AHEAD_SHARE = { ofWaiting: 1 / 4, ofPassedOn: 0.45, ofLastDemand: 1 / 32 };
const PRIORITIES = ["demand", "prefetch", "probe"] as const;

/**
 * Turns reads into pieces on drives. Whenever something changes it plans the waiting reads afresh, and starts only the
 * pieces that drives have room for now. The rest stays unbound, so a wrong guess of a rate costs little.
 */
export class Dispatcher {
  /** Each in the order of service. A read stays until it has an outcome. */
  readonly #queues: Record<Priority, Set<Read>> = { demand: new Set(), prefetch: new Set(), probe: new Set() };
  #arrivals = new Set<Read>();
  /** When demand began to wait, while some does, and for how long it has or last did. */
  #demandSinceMs?: number;
  #demandMs = 0;
  #isPlanDue = false;
  #cancelTick?: () => void;

  constructor(
    private readonly lanes: readonly Lane[],
    private readonly clock: Clock,
    private readonly pool: Pool,
    private readonly onPiece: (event: PieceEvent) => void,
  ) {}

  /** Also moves a read whose priority has changed. */
  add(read: Read): void {
    this.#queues.prefetch.delete(read);
    this.#arrivals.add(read);
    if (this.#isUrgent(read)) this.#plan();
    else this.#planSoon();
  }

  /** Fast drives that are idle would finish much of a barrier's first read while the others are being asked for. */
  #isUrgent(read: Read): boolean {
    if (read.priority !== "demand" || this.#isPlanDue || this.#queues.demand.size > 0) return false;
    return read.uncutBytes < URGENT_READ_MS * this.#bytesPerMs();
  }

  /** Of the drives that have been measured, together. */
  #bytesPerMs(): number {
    return this.lanes.reduce((sum, { rates }) => sum + rates.large.rate.bytesPerMs, 0);
  }

  end(read: Read, outcome: Outcome): void {
    if (read.outcome) return;
    read.outcome = outcome;
    if ("lease" in outcome) read.attempt = undefined;
    else read.restart();
    this.#arrivals.delete(read);
    this.#queues[read.priority] = without(this.#queues[read.priority], read);
    this.#planSoon();
    read.onOutcome?.(outcome);
  }

  close(error: Error): void {
    for (const read of this.#reads()) this.end(read, { error });
    for (const lane of this.lanes) lane.markFlightsLost();
    this.#cancelTick?.();
  }

  #reads(): Read[] {
    return [...this.#arrivals, ...PRIORITIES.flatMap((priority) => [...this.#queues[priority]])];
  }

  #planSoon(): void {
    if (this.#isPlanDue) return;
    this.#isPlanDue = true;
    // Two steps, so that reads which callers ask for on hearing of an outcome can join the same plan.
    void Promise.resolve()
      .then(() => {})
      .then(() => this.#plan());
  }

  #plan(): void {
    this.#isPlanDue = false;
    const nowMs = this.clock.nowMs();
    if (this.#arrivals.size > 0) {
      // Reads with the fewest copies go first, so that those with a choice can level the drives afterwards.
      const ranked = [...this.#arrivals].map((read) => ({ read, copies: read.copies(nowMs).length }));
      for (const { read } of ranked.sort((a, b) => a.copies - b.copies)) this.#queues[read.priority].add(read);
      this.#arrivals = new Set();
      this.#cancelTick ??= this.clock.after(TICK_MS, () => this.#tick());
    }

    this.#demandSinceMs = this.#queues.demand.size > 0 ? (this.#demandSinceMs ?? nowMs) : undefined;
    if (this.#demandSinceMs !== undefined) this.#demandMs = nowMs - this.#demandSinceMs;

    for (const size of SIZE_CLASSES) this.#setRates(size);
    for (const lane of this.lanes) lane.startPlan(nowMs);
    const bytesPerMs = this.#bytesPerMs();
    for (const priority of PRIORITIES) {
      let planned = 0;
      let behind = this.#queues[priority].size;
      for (const read of this.#queues[priority]) {
        behind--;
        if (read.uncutBytes === 0) continue;
        const isLarge = sizeClassOf(read.uncutBytes) === "large" && bytesPerMs > 0;
        const leftMs = isLarge ? (read.uncutBytes + behind * read.request.byteLength) / bytesPerMs : 0;
        const aheadMs = this.#aheadMs(read, leftMs);
        if (planned === HORIZON || !this.lanes.some((lane) => lane.hasRoom(priority, aheadMs))) break;
        if (this.#place(read, behind, leftMs, aheadMs, nowMs)) planned++;
      }
    }
  }

  /** `leftMs` is what the drives need for this read and those behind it. */
  #aheadMs({ priority, onPiece }: Read, leftMs: number): number {
    const share = onPiece ? AHEAD_SHARE.ofPassedOn : AHEAD_SHARE.ofWaiting;
    const ms = priority === "demand" ? share * leftMs : AHEAD_SHARE.ofLastDemand * this.#demandMs;
    return Math.min(MOST_AHEAD_MS, ms, leftMs);
  }

  /** A drive that has not been measured is taken to be as fast as the best, so that it gets its chance. */
  #setRates(size: SizeClass): void {
    let best = 0;
    for (const { rates } of this.lanes) best = Math.max(best, rates[size].rate.bytesPerMs);
    for (const { rates } of this.lanes) {
      rates[size].bytesPerMs = rates[size].rate.bytesPerMs || best || FIRST_GUESS_BYTES_PER_MS;
    }
  }

  #place(read: Read, readsBehind: number, leftMs: number, aheadMs: number, nowMs: number): boolean {
    const copies = read.copies(nowMs);
    if (copies.length === 0) {
      const error = read.finalError();
      if (error) this.end(read, { error });
      return false;
    }
    const size = sizeClassOf(read.uncutBytes);
    const queues = copies.map(({ lane }) => ({ bytesPerMs: lane.rates[size].bytesPerMs, busyMs: lane.busyMs }));
    const slowest = queues.reduce((least, { bytesPerMs }) => Math.min(least, bytesPerMs), Number.POSITIVE_INFINITY);
    const bytesBehind = (readsBehind * read.request.byteLength) / copies.length;
    const coarse = Math.min(slowest * COARSE_PIECE_MS, COARSE_SHARE * bytesBehind);
    const shares = splitBytes(read.uncutBytes, queues, Math.max(MIN_PIECE_BYTES, coarse));
    const mostMs = read.onPiece ? Math.max(TAPER.leastMs, TAPER.share * leftMs) : Number.POSITIVE_INFINITY;
    const hasRoom = (lane: Lane): boolean => lane.hasRoom(read.priority, aheadMs);
    copies.forEach((copy, i) => {
      const { lane } = copy;
      lane.busyMs += shares[i] / queues[i].bytesPerMs;
      const mostBytes = Math.min(
        lane.maxPieceBytes(read.priority, aheadMs),
        Math.max(MIN_PIECE_BYTES, mostMs * queues[i].bytesPerMs),
      );
      for (let left = shares[i]; left > 0 && read.uncutBytes > 0 && !read.outcome && hasRoom(lane); ) {
        // Equal pieces, so that the last is no sliver.
        const bytes = left / Math.ceil(left / mostBytes);
        left -= Math.max(bytes, this.#start(read, copy, bytes, nowMs));
      }
    });
    return true;
  }

  /** Returns the piece's length. */
  #start(read: Read, copy: Copy, bytes: number, startMs: number): number {
    const { byteLength, checksum } = read.request;
    const { drive, path, offset } = copy.replica;
    try {
      read.attempt ??= new Attempt((read.ownPool ?? this.pool).take(byteLength, offset));
    } catch (error) {
      this.end(read, { error });
      return 0;
    }
    const { attempt, priority } = read;
    const cut = attempt.cut(bytes, offset);
    const piece: Piece = {
      start: cut.start,
      byteLength: cut.byteLength,
      copy,
      priority,
      startMs,
      startTick: copy.lane.ticks,
      lateMs: 0,
    };
    attempt.flying.add(piece);
    copy.lane.start(piece);

    const onLate = (ms: number): void => {
      piece.lateMs = ms;
    };
    const call = async (): Promise<unknown> =>
      drive.read({ path, offset: offset + piece.start }, attempt.bytesOf(piece), {
        checksum: checksum !== undefined,
        onLate,
      });
    call().then(
      (crc) => {
        if (typeof crc === "number") piece.crc = crc;
        this.#land(read, attempt, piece);
      },
      (error) => this.#land(read, attempt, piece, error instanceof Error ? error : new Error(`${path}: ${error}`)),
    );
    return piece.byteLength;
  }

  #land(read: Read, attempt: Attempt, piece: Piece, error?: Error): void {
    const endMs = this.clock.nowMs();
    const { copy, priority, byteLength, startMs } = piece;
    const { drive } = copy.lane;
    this.#planSoon();
    copy.lane.end(piece, endMs, !error);
    this.onPiece({
      readId: read.id,
      tag: read.request.tag,
      drive,
      priority,
      byteLength,
      startMs,
      endMs,
      failed: !!error,
    });

    if (!attempt.end(piece, !error)) return;
    if (error) read.fail(piece, error);
    else this.#take(read, attempt, piece);
  }

  #take(read: Read, attempt: Attempt, piece: Piece): void {
    try {
      read.onPiece?.(attempt.bytesOf(piece), attempt.lease.bytes);
    } catch (error) {
      this.end(read, { error });
    }
    if (!read.outcome && attempt.isComplete && read.verify(attempt)) {
      for (const { copy, startMs } of attempt.landed) copy.lane.health.succeed(copy.replica.path, startMs);
      this.end(read, { lease: attempt.lease });
    }
  }

  #tick(): void {
    for (const lane of this.lanes) lane.tick();
    const reads = this.#reads();
    if (this.lanes.some((lane) => lane.lost.size > 0)) for (const read of reads) read.abandonStalls(this.clock.nowMs());
    const isBusy = reads.length > 0 || this.lanes.some((lane) => lane.flights.size > 0);
    this.#cancelTick = isBusy ? this.clock.after(TICK_MS, () => this.#tick()) : undefined;
    this.#planSoon();
  }
}
