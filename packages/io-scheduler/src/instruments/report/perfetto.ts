// A trace as Chrome trace JSON, which Perfetto opens.
import { readTrace, type TraceSource } from "./read-trace.ts";
import type { Interval, TraceRecord } from "./trace-format.ts";

/** Perfetto groups tracks by process. The caller's spans and reads are one, and each drive is another. */
const ENGINE_PID = 1;
const FIRST_DRIVE_PID = 2;

const microseconds = (ms: number): number => Math.round(ms * 1000);

/** Takes the lane that fell free last, which needs the fewest lanes when intervals come in the order of their ends. */
export function takeLane(laneEnds: number[], start: number, end: number): number {
  let lane = laneEnds.length;
  for (const [i, laneEnd] of laneEnds.entries()) {
    if (laneEnd <= start && !(laneEnd <= laneEnds[lane])) lane = i;
  }
  laneEnds[lane] = end;
  return lane;
}

class Converter {
  #threads = 0;
  readonly #tracks = new Map<string, { laneEnds: number[]; tids: number[] }>();

  *eventsOf(record: TraceRecord): Generator<object> {
    if (record.type === "k3-trace") {
      for (const [i, name] of ["Engine", ...record.drives.map((drive) => `Drive ${drive}`)].entries()) {
        yield { ph: "M", name: "process_name", pid: ENGINE_PID + i, args: { name } };
      }
    } else if (record.type === "span") {
      const { name, details } = record;
      yield* this.#slice(ENGINE_PID, name, record, { name, args: details });
    } else if (record.type === "piece") {
      const { read, drive, priority, bytes, barrier, layer, expert, failed } = record;
      const name = `${failed ? "failed " : ""}${priority}${expert === undefined ? "" : ` expert ${expert}`}`;
      const args = { read, bytes, barrier, layer, expert };
      yield* this.#slice(FIRST_DRIVE_PID + drive, "pieces", record, { name, cat: priority, args });
    } else if (record.type === "read") {
      // Hundreds can be outstanding. Perfetto packs asynchronous events of one name into a single track.
      const { read, bytes, barrier, layer, expert, startMs, endMs } = record;
      const event = { name: "read", cat: "read", pid: ENGINE_PID, id2: { local: `0x${read.toString(16)}` } };
      yield { ...event, ph: "b", ts: microseconds(startMs), args: { read, bytes, barrier, layer, expert } };
      yield { ...event, ph: "e", ts: microseconds(endMs) };
    } else if (record.type === "sample") {
      for (const [i, bytesPerSecond] of record.bytesPerSecond.entries()) {
        const event = { ph: "C", pid: FIRST_DRIVE_PID + i, ts: microseconds(record.endMs) };
        yield { ...event, name: "rate", args: { "MB/s": bytesPerSecond / 1e6 } };
        yield { ...event, name: "in flight", args: { MB: record.inFlightBytes[i] / 1e6 } };
      }
    } else if (record.type === "fault") {
      const { kind, drive, atMs, message, barrier, layer, expert } = record;
      const args = { message, barrier, layer, expert };
      yield { ph: "i", s: "p", name: kind, pid: FIRST_DRIVE_PID + drive, ts: microseconds(atMs), args };
    }
  }

  /** Slices of one thread must not cross, so each goes on a thread that is free. */
  *#slice(pid: number, trackName: string, { startMs, endMs }: Interval, fields: object): Generator<object> {
    const key = `${pid} ${trackName}`;
    const track = this.#tracks.get(key) ?? { laneEnds: [], tids: [] };
    this.#tracks.set(key, track);
    const [ts, end] = [microseconds(startMs), microseconds(endMs)];
    const lane = takeLane(track.laneEnds, ts, end);
    if (lane === track.tids.length) {
      // Clear of the process ids: a thread that shares one would name the process.
      track.tids.push(1000 + this.#threads++);
      yield { ph: "M", name: "thread_name", pid, tid: track.tids[lane], args: { name: trackName } };
    }
    yield { ph: "X", pid, tid: track.tids[lane], ts, dur: end - ts, ...fields };
  }
}

/** Yields the JSON in parts, as the trace is read. */
export async function* traceToPerfetto(source: TraceSource): AsyncGenerator<string> {
  const converter = new Converter();
  let separator = '{"displayTimeUnit":"ms","traceEvents":[\n';
  for await (const records of readTrace(source)) {
    const events = records.flatMap((record) => [...converter.eventsOf(record)]);
    if (events.length === 0) continue;
    yield separator + events.map((event) => JSON.stringify(event)).join(",\n");
    separator = ",\n";
  }
  yield "\n]}\n";
}
