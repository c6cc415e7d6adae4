// Writes all that a scheduler does as JSON Lines.
import type { Drive } from "../drives/drive.ts";
import type { SchedulerEvents, Tag } from "../scheduling/request.ts";
import type { Scheduler } from "../scheduling/scheduler.ts";
import { Monitor, type MonitorSample } from "./monitor.ts";
import { type FaultRecord, TRACE_FORMAT, TRACE_VERSION, type TraceRecord } from "./report/trace-format.ts";

const FLUSH_MS = 1000;
const FLUSH_CHARACTERS = 1 << 18;
const MESSAGE_CHARACTERS = 2000;

/** To a microsecond, which halves the digits. */
function rounded(ms: number): number {
  return Math.round(ms * 1000) / 1000;
}

/** Records a scheduler's reads, load and faults as JSON Lines, until it is closed. */
export class Trace {
  readonly #scheduler: Scheduler;
  readonly #write: (text: string) => void;
  readonly #monitor: Monitor;
  readonly #unsubscribe: (() => void)[] = [];
  readonly #driveCount: number;
  #text = "";
  #flushedMs: number;
  #lastLoad = "";
  #closed = false;
  #failure: { cause: unknown } | undefined;

  /**
   * `write` gets whole lines: the header at once, the rest about every second. If it throws later than that, the
   * trace stops, the reads go on, and `close` throws its error. It ends in the same way when a drive is added.
   */
  constructor(scheduler: Scheduler, write: (text: string) => void) {
    this.#scheduler = scheduler;
    this.#write = write;
    this.#flushedMs = scheduler.clock.nowMs();
    this.#driveCount = scheduler.drives.length;
    const drives = scheduler.drives.map(({ name }) => name);
    this.#add({ type: TRACE_FORMAT, version: TRACE_VERSION, startMs: rounded(this.#flushedMs), drives });
    write(this.#text);
    this.#text = "";

    this.#monitor = new Monitor(scheduler).on("sample", (sample) => this.#addSample(sample));
    this.#on("piece", ({ readId, tag, drive, priority, byteLength, startMs, endMs, failed }) =>
      this.#add({
        type: "piece",
        read: readId,
        drive: scheduler.drives.indexOf(drive),
        priority,
        bytes: byteLength,
        startMs: rounded(startMs),
        endMs: rounded(endMs),
        barrier: tag?.barrier,
        layer: tag?.layer,
        expert: tag?.expert,
        failed: failed || undefined,
      }),
    );
    this.#on("read", ({ readId, tag, byteLength, demandedMs, endMs }) =>
      this.#add({
        type: "read",
        read: readId,
        bytes: byteLength,
        startMs: rounded(demandedMs),
        endMs: rounded(endMs),
        barrier: tag?.barrier,
        layer: tag?.layer,
        expert: tag?.expert,
      }),
    );
    this.#on("badCopy", ({ replica, tag, error }) => this.#addFault("badCopy", replica.drive, error, tag));
    this.#on("driveDown", ({ drive, reason, error }) => this.#addFault(reason, drive, error));
    this.#on("driveUp", ({ drive }) => this.#addFault("recovered", drive));
  }

  /**
   * Records a stretch of the caller's own work, by the scheduler's clock. Call it when the stretch ends. Summaries
   * know "load", "pass" ({ rows, promptRows, tokens }) and "barrier" ({ barrier, layer, rows }); other names show in
   * Perfetto only.
   */
  span(name: string, startMs: number, endMs: number, details?: Record<string, number>): void {
    if (!(Number.isFinite(endMs - startMs) && startMs <= endMs)) {
      throw new RangeError(`Expected span "${name}" to end at or after its start, found ${startMs} to ${endMs} ms.`);
    }
    this.#add({ type: "span", name, startMs: rounded(startMs), endMs: rounded(endMs), details });
  }

  close(): void {
    if (this.#closed) return;
    for (const unsubscribe of this.#unsubscribe) unsubscribe();
    this.#monitor.close();
    this.#add({ type: "end", atMs: rounded(this.#scheduler.clock.nowMs()) });
    this.#flush();
    this.#closed = true;
    if (this.#failure) throw this.#failure.cause;
  }

  #on<Name extends keyof SchedulerEvents>(name: Name, listener: (...event: SchedulerEvents[Name]) => void): void {
    this.#scheduler.on(name, listener);
    this.#unsubscribe.push(() => this.#scheduler.off(name, listener));
  }

  #addFault(kind: FaultRecord["kind"], drive: Drive, error?: Error, tag?: Tag): void {
    this.#add({
      type: "fault",
      kind,
      atMs: rounded(this.#scheduler.clock.nowMs()),
      drive: this.#scheduler.drives.indexOf(drive),
      message: error?.message?.slice(0, MESSAGE_CHARACTERS),
      barrier: tag?.barrier,
      layer: tag?.layer,
      expert: tag?.expert,
    });
  }

  #addSample({ startMs, endMs, drives }: MonitorSample): void {
    // A sample that says nothing new is left out, so neither an idle nor a stalled drive fills the file.
    const load = drives.map((drive) => `${drive.inFlightBytes},${drive.operations},${drive.bytesPerSecond > 0}`).join();
    if (load !== this.#lastLoad || drives.some(({ operations }) => operations > 0)) {
      this.#add({
        type: "sample",
        startMs: rounded(startMs),
        endMs: rounded(endMs),
        bytes: drives.map((drive) => drive.bytes),
        operations: drives.map((drive) => drive.operations),
        bytesPerSecond: drives.map((drive) => Math.round(drive.bytesPerSecond)),
        inFlightBytes: drives.map((drive) => drive.inFlightBytes),
        inFlightReads: drives.map((drive) => drive.inFlightReads),
      });
    }
    this.#lastLoad = load;
    if (endMs - this.#flushedMs >= FLUSH_MS) this.#flush();
  }

  #add(record: TraceRecord): void {
    if (this.#scheduler.drives.length > this.#driveCount) {
      this.#failure ??= {
        cause: new Error("The trace ends where a drive was added. Start a new one after `addDrive`."),
      };
    }
    if (this.#closed || this.#failure) return;
    this.#text += `${JSON.stringify(record)}\n`;
    if (this.#text.length >= FLUSH_CHARACTERS) this.#flush();
  }

  #flush(): void {
    const text = this.#text;
    this.#text = "";
    this.#flushedMs = this.#scheduler.clock.nowMs();
    try {
      if (text) this.#write(text);
    } catch (cause) {
      // This runs inside the scheduler's events and timers, where a full disk must not end the run.
      this.#failure = { cause };
    }
  }
}
