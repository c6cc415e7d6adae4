import { EventEmitter } from "eventemitter3";
import { hasAddon } from "../addon.ts";
import type { Drive } from "../drives/drive.ts";
import { expectInteger } from "../expect-integer.ts";
import { BufferPool, type Lease } from "../memory/buffer-pool.ts";
import { PlainPool, type Pool } from "../memory/plain-pool.ts";
import type { Home, Piece } from "./attempt.ts";
import { type Clock, systemClock } from "./clock.ts";
import { Dispatcher } from "./dispatcher.ts";
import { Health } from "./health.ts";
import { Lane, sizeClassOf } from "./lane.ts";
import { LOAD_BYTES, Load } from "./load.ts";
import { type Outcome, Read } from "./read.ts";
import type { DriveStats, Prefetch, Priority, ReadRequest, SchedulerEvents } from "./request.ts";

export interface SchedulerOptions {
  /** One for each physical device. They stay the caller's to close. */
  readonly drives: readonly Drive[];
  /** Default: the system's. */
  readonly clock?: Clock;
  /** Default: aligned memory on huge pages, or ordinary memory without the addon. */
  readonly pool?: Pool;
  /** The `counters` of a scheduler in another worker, over the same devices in the same order. */
  readonly counters?: SharedArrayBuffer;
}

/** A drive that is down, or is passed over as too slow, is tried again this often while there are reads. */
const PROBE_EVERY_MS = 1000;
/** Each probe of a stalled drive may cost a buffer and a thread for as long as the stall lasts. */
const MAX_LOST_PIECES = 8;

/** Gets byte ranges from their replicas on several drives as early as possible. */
export class Scheduler extends EventEmitter<SchedulerEvents> {
  readonly drives: readonly Drive[];
  readonly clock: Clock;
  /** The drives' in-flight counters. Pass them to schedulers in other workers, and all see each other's load. */
  readonly counters: SharedArrayBuffer;
  readonly #lanes: ReadonlyMap<Drive, Lane>;
  readonly #ownPool?: BufferPool;
  readonly #dispatcher: Dispatcher;
  readonly #readsBySignal = new Map<AbortSignal, Set<Read>>();
  #lastReadId = 0;
  #closed?: Error;

  constructor({ drives, clock = systemClock, pool, counters }: SchedulerOptions) {
    super();
    if (drives.length === 0 || new Set(drives).size < drives.length) {
      throw new RangeError(`Expected one or more distinct \`drives\`, got [${drives.map(({ name }) => name)}].`);
    }
    this.drives = [...drives];
    this.clock = clock;
    this.counters = counters ?? new SharedArrayBuffer(drives.length * LOAD_BYTES);
    if (this.counters.byteLength !== drives.length * LOAD_BYTES) {
      const found = this.counters.byteLength / LOAD_BYTES;
      throw new RangeError(
        `Expected the \`counters\` of a scheduler with ${drives.length} drives, got those of ${found}.`,
      );
    }
    const lanes = drives.map((drive, index) => {
      const health = new Health((state, error) =>
        state === "up" ? this.#tell("driveUp", { drive }) : this.#tell("driveDown", { drive, reason: state, error }),
      );
      return new Lane(drive, new Load(this.counters, index), health, clock.nowMs());
    });
    this.#lanes = new Map(lanes.map((lane) => [lane.drive, lane]));
    this.#ownPool = !pool && hasAddon() ? new BufferPool() : undefined;
    const onPiece = (...event: SchedulerEvents["piece"]): void => this.#tell("piece", ...event);
    this.#dispatcher = new Dispatcher(lanes, clock, pool ?? this.#ownPool ?? new PlainPool(), onPiece);
  }

  /**
   * Reads bytes that are needed now. Reads asked for in the same tick are planned together. Rejects with a `ReadError`
   * when no copy can deliver, and at once when the signal aborts.
   */
  async read(request: ReadRequest, { signal }: { signal?: AbortSignal } = {}): Promise<Lease> {
    return this.#demand(this.#create(request, "demand"), signal);
  }

  /** Reads in the drives' idle time, in the order of the calls. A failure shows only if the read is demanded. */
  prefetch(request: ReadRequest): Prefetch {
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
    for (const { drive, health } of this.#lanes.values()) {
      drive.reopen?.(path);
      health.forgive(path);
    }
  }

  stats(): DriveStats[] {
    return [...this.#lanes.values()].map(({ drive, health, gauges, depth, bytesRead, load }) => ({
      drive,
      state: health.state,
      bytesPerSecond: (gauges.large.rate.bytesPerMs || gauges.small.rate.bytesPerMs) * 1000,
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
    this.#ownPool?.close();
  }

  #create(request: ReadRequest, priority: Priority): Read {
    if (this.#closed) throw this.#closed;
    expectInteger("byteLength", request.byteLength, 1, 2 ** 32 - 2 ** 16);
    if (request.checksum !== undefined) expectInteger("checksum", request.checksum, 0, 2 ** 32 - 1);
    if (request.replicas.length === 0) throw new RangeError("Expected at least one of `replicas`, got none.");
    const homes = request.replicas.map((replica): Home => {
      expectInteger("offset", replica.offset, 0, Number.MAX_SAFE_INTEGER - request.byteLength);
      const lane = this.#lanes.get(replica.drive);
      if (lane) return { replica, lane, strikes: 0 };
      throw new RangeError(`Expected ${replica.path} on one of the scheduler's drives, got ${replica.drive?.name}.`);
    });
    const nowMs = this.clock.nowMs();
    for (const home of priority === "demand" ? homes : []) {
      // An only copy is tried by the read itself, unless its drive is stalled.
      if (homes.length > 1 || home.lane.health.state === "stalled") this.#probeIfNeglected(request, home, nowMs);
    }
    return new Read(++this.#lastReadId, request, homes, priority, nowMs, this.#onBadCopy);
  }

  /** Reads a second copy for nobody, so that no old measurement keeps a drive out for good. */
  #probeIfNeglected(request: ReadRequest, { lane, replica }: Home, nowMs: number): void {
    if (lane.isProbed || lane.flights.size > 0 || lane.lost.size >= MAX_LOST_PIECES) return;
    const size = sizeClassOf(request.byteLength);
    const gauge = lane.gauges[size];
    if (nowMs - gauge.triedMs < PROBE_EVERY_MS) return;
    // After a pause every drive has been idle, and none is neglected.
    const isBusier = (other: Lane): boolean => other.gauges[size].triedMs > gauge.triedMs + PROBE_EVERY_MS / 2;
    const isPassedOver = gauge.rate.bytesPerMs > 0 && [...this.#lanes.values()].some(isBusier);
    if (lane.health.state === "up" && !isPassedOver) return;

    const probe = this.#create(
      { byteLength: request.byteLength, checksum: request.checksum, replicas: [replica] },
      "probe",
    );
    lane.isProbed = true;
    probe.onOutcome = (outcome) => {
      lane.isProbed = false;
      gauge.triedMs = this.clock.nowMs();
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
        if (signal) this.#unwatch(signal, read);
        if ("error" in outcome) return void reject(outcome.error);
        const {
          id: readId,
          request: { tag, byteLength },
          demandedMs,
        } = read;
        this.#tell("read", { readId, tag, byteLength, demandedMs, endMs: this.clock.nowMs() });
        resolve(outcome.lease);
      };
      if (read.outcome) return deliver(read.outcome);
      read.onOutcome = deliver;
      read.priority = "demand";
      this.#dispatcher.add(read);
      if (signal) this.#watch(signal, read);
    });
  }

  #discard(read: Read, reason: unknown): void {
    if (read.outcome && "lease" in read.outcome) read.outcome.lease.release();
    this.#dispatcher.end(read, { error: reason });
  }

  /** One listener serves all the reads of a signal: Node warns about more than ten. */
  #watch(signal: AbortSignal, read: Read): void {
    if (this.#readsBySignal.get(signal)?.add(read)) return;
    this.#readsBySignal.set(signal, new Set([read]));
    signal.addEventListener("abort", this.#onAbort);
  }

  #unwatch(signal: AbortSignal, read: Read): void {
    const reads = this.#readsBySignal.get(signal);
    if (!reads?.delete(read) || reads.size > 0) return;
    this.#readsBySignal.delete(signal);
    signal.removeEventListener("abort", this.#onAbort);
  }

  readonly #onAbort = (event: Event): void => {
    const signal = event.target as AbortSignal;
    for (const read of this.#readsBySignal.get(signal) ?? []) this.#dispatcher.end(read, { error: signal.reason });
  };

  readonly #onBadCopy = (read: Read, { home: { lane, replica }, startMs }: Piece, error: Error): void => {
    if (lane.health.state !== "failed") this.#tell("badCopy", { replica, tag: read.request.tag, error });
    lane.health.fail({ readId: read.id, replica, startMs, error }, this.clock.nowMs());
    // A damaged file may have been replaced by now.
    lane.drive.reopen?.(replica.path);
  };

  /** Listeners run after the scheduler's own step, so one that throws or calls back in cannot leave it half done. */
  #tell<Name extends keyof SchedulerEvents>(name: Name, ...event: SchedulerEvents[Name]): void {
    if (this.listenerCount(name) > 0) queueMicrotask(() => (this as EventEmitter).emit(name, ...event));
  }
}
