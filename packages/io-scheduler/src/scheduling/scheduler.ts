import { EventEmitter } from "eventemitter3";
import { AbortGroups } from "../abort-groups.ts";
import { type Drive, type Offset, offsetOf } from "../drives/drive.ts";
import { expectInteger } from "../expect-integer.ts";
import { BufferPool } from "../memory/buffer-pool.ts";
import { type Lease, leaseOf, type Pool } from "../memory/lease.ts";
import type { Copy, Piece } from "./attempt.ts";
import { type Clock, systemClock } from "./clock.ts";
import { Dispatcher } from "./dispatcher.ts";
import { Health } from "./health.ts";
import { Lane, sizeClassOf } from "./lane.ts";
import { COUNTERS_BYTES, Load, MAX_DRIVES } from "./load.ts";
import { type Outcome, Read } from "./read.ts";
import type { DriveStats, Prefetch, Priority, ReadOptions, ReadRequest, Replica, SchedulerEvents } from "./request.ts";

export interface SchedulerOptions {
  /** One for each physical device. They stay the caller's to close. */
  readonly drives: readonly Drive[];
  /** Default: the system's. */
  readonly clock?: Clock;
  /** Default: aligned memory on huge pages. */
  readonly pool?: Pool;
  /** The `counters` of a scheduler in another worker, over the same devices, given or added in the same order. */
  readonly counters?: SharedArrayBuffer;
}

/** A drive that is down, or is passed over as too slow, is tried again this often while there are reads. */
const PROBE_EVERY_MS = 1000;
/** Each probe of a stalled drive may cost a buffer and a thread for as long as the stall lasts. */
const MAX_LOST_PIECES = 8;

/** Gets byte ranges from their replicas on several drives as early as possible. */
export class Scheduler extends EventEmitter<SchedulerEvents> {
  readonly clock: Clock;
  /** The drives' in-flight counters. Pass them to schedulers in other workers, and all see each other's load. */
  readonly counters: SharedArrayBuffer;
  readonly #drives: Drive[] = [];
  readonly #lanes: Lane[] = [];
  readonly #ownPool = new BufferPool();
  readonly #dispatcher: Dispatcher;
  readonly #aborts = new AbortGroups<Read>((read, error) => this.#dispatcher.end(read, { error }));
  #lastReadId = 0;
  #closed?: Error;

  constructor({
    drives,
    clock = systemClock,
    pool,
    counters = new SharedArrayBuffer(COUNTERS_BYTES),
  }: SchedulerOptions) {
    super();
    if (!(counters instanceof SharedArrayBuffer) || counters.byteLength !== COUNTERS_BYTES) {
      throw new TypeError("Expected the `counters` of another scheduler, got something else.");
    }
    this.clock = clock;
    this.counters = counters;
    const onPiece = (...event: SchedulerEvents["piece"]): void => this.#emitLater("piece", ...event);
    this.#dispatcher = new Dispatcher(this.#lanes, clock, pool ?? this.#ownPool, onPiece);
    for (const drive of drives) this.addDrive(drive);
  }

  get drives(): readonly Drive[] {
    return this.#drives;
  }

  /** Later reads may have replicas on it. */
  addDrive(drive: Drive): void {
    if (this.#drives.includes(drive) || this.#drives.length === MAX_DRIVES) {
      throw new RangeError(`Expected at most ${MAX_DRIVES} distinct \`drives\`, got ${drive.name} as one more.`);
    }
    const health = new Health((state, error) =>
      state === "up"
        ? this.#emitLater("driveUp", { drive })
        : this.#emitLater("driveDown", { drive, reason: state, error }),
    );
    this.#lanes.push(new Lane(drive, new Load(this.counters, this.#drives.length), health, this.clock.nowMs()));
    this.#drives.push(drive);
  }

  /**
   * Reads bytes that are needed now. Reads asked for in the same tick are planned together. Rejects with a `ReadError`
   * when no copy can deliver, and at once when the signal aborts.
   */
  async read(request: ReadRequest<Offset>, { signal, into, onPiece }: ReadOptions = {}): Promise<Lease> {
    const read = this.#create(request, "demand");
    read.onPiece = onPiece;
    if (into === undefined) return this.#demand(read, signal);
    if (!ArrayBuffer.isView(into) || into.byteLength !== request.byteLength) {
      throw new RangeError(`Expected \`into\` to be a view of ${request.byteLength} bytes, got ${into?.byteLength}.`);
    }
    const bytes = new Uint8Array(into.buffer, into.byteOffset, into.byteLength);
    let released: Promise<void> | undefined;
    read.ownPool = {
      take() {
        let release!: () => void;
        released = new Promise((resolve) => {
          release = resolve;
        });
        return { bytes, release };
      },
    };
    return this.#demand(read, signal).catch(async (error) => {
      await released;
      throw error;
    });
  }

  /** Reads in the drives' idle time, in the order of the calls. A failure shows only if the read is demanded. */
  prefetch(request: ReadRequest<Offset>): Prefetch {
    const read = this.#create(request, "prefetch");
    this.#dispatcher.add(read);
    let isSpent = false;
    return {
      demand: async ({ signal } = {}) => {
        if (isSpent) throw new Error("This prefetch was already demanded or cancelled. Ask for a new read.");
        isSpent = true;
        return this.#demand(read, signal);
      },
      cancel: () => {
        if (!isSpent) this.#discard(read, undefined);
        isSpent = true;
      },
    };
  }

  /** Call it after replacing a file, or on finding its bytes wrong: later reads open it again, on every drive. */
  reopen(path: string): void {
    for (const { drive, health } of this.#lanes) {
      drive.reopen?.(path);
      health.forgive(path);
    }
  }

  stats(): DriveStats[] {
    return this.#lanes.map(({ drive, health, rates, depth, bytesRead, load }) => ({
      drive,
      state: health.state,
      bytesPerSecond: (rates.large.rate.bytesPerMs || rates.small.rate.bytesPerMs) * 1000,
      depth: depth.depth,
      bytesRead,
      inFlightBytes: load.inFlightBytes,
      inFlightReads: load.inFlightReads,
    }));
  }

  /** Rejects the pending reads and waits for no drive. Leases stay valid until they are released. */
  close(): void {
    this.#closed ??= new Error("The scheduler is closed. Create another.");
    this.#dispatcher.close(this.#closed);
    this.#ownPool.close();
  }

  #create(request: ReadRequest<Offset>, priority: Priority): Read {
    if (this.#closed) throw this.#closed;
    expectInteger("byteLength", request.byteLength, 1, 2 ** 32 - 2 ** 16);
    if (request.checksum !== undefined) expectInteger("checksum", request.checksum, 0, 2 ** 32 - 1);
    if (request.replicas.length === 0) throw new RangeError("Expected at least one of `replicas`, got none.");
    const copies = request.replicas.map((given): Copy => {
      const replica =
        typeof given.offset === "number" ? (given as Replica) : { ...given, offset: offsetOf(given.offset) };
      expectInteger("offset", replica.offset, 0, Number.MAX_SAFE_INTEGER - request.byteLength);
      const lane = this.#lanes[this.#drives.indexOf(replica.drive)];
      if (lane) return { replica, lane, strikes: 0 };
      throw new RangeError(`Expected ${replica.path} on one of the scheduler's drives, got ${replica.drive?.name}.`);
    });
    const nowMs = this.clock.nowMs();
    for (const copy of priority === "demand" ? copies : []) {
      // An only copy is tried by the read itself, unless its drive is stalled.
      if (copies.length > 1 || copy.lane.health.state === "stalled") this.#probeIfUnused(request, copy, nowMs);
    }
    return new Read(++this.#lastReadId, request, copies, priority, nowMs, this.#onBadCopy);
  }

  /** A drive that is down or seems slow gets no reads, so an extra read, whose bytes are dropped, measures it again. */
  #probeIfUnused(request: ReadRequest<Offset>, { lane, replica }: Copy, nowMs: number): void {
    if (lane.isProbed || lane.flights.size > 0 || lane.lost.size >= MAX_LOST_PIECES) return;
    const size = sizeClassOf(request.byteLength);
    const stats = lane.rates[size];
    if (nowMs - stats.triedMs < PROBE_EVERY_MS) return;
    // After a pause every drive has been idle, and none needs a probe.
    const isBusier = (other: Lane): boolean => other.rates[size].triedMs > stats.triedMs + PROBE_EVERY_MS / 2;
    const isPassedOver = stats.rate.bytesPerMs > 0 && this.#lanes.some(isBusier);
    if (lane.health.state === "up" && !isPassedOver) return;

    const probe = this.#create(
      { byteLength: request.byteLength, checksum: request.checksum, replicas: [replica] },
      "probe",
    );
    lane.isProbed = true;
    probe.onOutcome = (outcome) => {
      lane.isProbed = false;
      stats.triedMs = this.clock.nowMs();
      if ("lease" in outcome) outcome.lease.release();
    };
    this.#dispatcher.add(probe);
  }

  #demand(read: Read, signal: AbortSignal | undefined): Promise<Lease> {
    if (signal?.aborted) {
      this.#discard(read, signal.reason);
      return Promise.reject(signal.reason);
    }
    read.demandedMs = this.clock.nowMs();
    return new Promise((resolve, reject) => {
      const deliver = (outcome: Outcome): void => {
        this.#aborts.delete(signal, read);
        if ("error" in outcome) return void reject(outcome.error);
        const { tag, byteLength } = read.request;
        this.#emitLater("read", {
          readId: read.id,
          tag,
          byteLength,
          demandedMs: read.demandedMs,
          endMs: this.clock.nowMs(),
        });
        const { lease } = outcome;
        resolve(Symbol.dispose in lease ? (lease as Lease) : leaseOf(lease.bytes, () => lease.release()));
      };
      if (read.outcome) return deliver(read.outcome);
      read.onOutcome = deliver;
      read.priority = "demand";
      this.#aborts.add(signal, read);
      this.#dispatcher.add(read);
    });
  }

  #discard(read: Read, reason: unknown): void {
    if (read.outcome && "lease" in read.outcome) read.outcome.lease.release();
    this.#dispatcher.end(read, { error: reason });
  }

  readonly #onBadCopy = (read: Read, { copy: { lane, replica }, startMs }: Piece, error: Error): void => {
    if (lane.health.state !== "failed") this.#emitLater("badCopy", { replica, tag: read.request.tag, error });
    lane.health.fail({ readId: read.id, replica, startMs, error }, this.clock.nowMs());
    // A damaged file may have been replaced by now.
    lane.drive.reopen?.(replica.path);
  };

  /** Listeners run after the scheduler's own step, so one that throws or calls back in cannot leave it half done. */
  #emitLater<Name extends keyof SchedulerEvents>(name: Name, ...event: SchedulerEvents[Name]): void {
    if (this.listenerCount(name) > 0) queueMicrotask(() => (this as EventEmitter).emit(name, ...event));
  }
}
