// Parses a trace as it streams by, so a file of any length needs the memory of one chunk and one line.
import { type HeaderRecord, TRACE_FORMAT, TRACE_VERSION, type TraceRecord } from "./trace-format.ts";

/** Chunks of a trace, cut anywhere: a file's read stream, or an array of strings. */
export type TraceSource = AsyncIterable<string | Uint8Array> | Iterable<string | Uint8Array>;

const MAX_LINE_CHARACTERS = 1 << 20;
const MAX_DRIVES = 256;

type Check = (value: unknown) => boolean;
type Shape = readonly (readonly [field: string, check: Check])[];

const isTime: Check = (value) => typeof value === "number" && Math.abs(value) <= Number.MAX_SAFE_INTEGER;
const isAmount: Check = (value) => isTime(value) && (value as number) >= 0;
const isText: Check = (value) => typeof value === "string";
const optional = (check: Check): Check => {
  return (value) => value === undefined || check(value);
};
const oneOf = (...choices: unknown[]): Check => {
  return (value) => choices.includes(value);
};

function shapesFor(driveCount: number): Map<unknown, Shape> {
  const drive: Check = (value) => Number.isInteger(value) && isAmount(value) && (value as number) < driveCount;
  const each: Check = (value) => Array.isArray(value) && value.length === driveCount && value.every(isAmount);
  // JSON has no NaN or Infinity: a detail that was one is null.
  const details: Check = (value) =>
    value instanceof Object && Object.values(value).every((detail) => detail === null || typeof detail === "number");
  const times = { startMs: isTime, endMs: isTime };
  const tag = { barrier: optional(isTime), layer: optional(isTime), expert: optional(isTime) };
  const read = { ...times, ...tag, read: isTime, bytes: isAmount };
  const kind = oneOf("badCopy", "failed", "stalled", "recovered");
  const shapes = {
    read,
    piece: { ...read, drive, priority: oneOf("demand", "prefetch", "probe"), failed: oneOf(undefined, true, false) },
    sample: { ...times, bytes: each, operations: each, bytesPerSecond: each, inFlightBytes: each, inFlightReads: each },
    fault: { ...tag, kind, atMs: isTime, drive, message: optional(isText) },
    span: { ...times, name: isText, details: optional(details) },
    end: { atMs: isTime },
  };
  return new Map(Object.entries(shapes).map(([type, shape]) => [type, Object.entries(shape)]));
}

function objectIn(line: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(line);
    return value instanceof Object ? value : undefined;
  } catch {
    return undefined;
  }
}

function excerpt(value: unknown): string {
  // What lies deeper would not be shown, and could overflow the stack.
  const shallow = (_: string, inner: unknown): unknown => (inner !== value && inner instanceof Object ? "..." : inner);
  const text = JSON.stringify(typeof value === "string" ? value.slice(0, 60) : value, shallow) ?? "nothing";
  return text.length > 60 ? `${text.slice(0, 60)}...` : text;
}

function notATrace(found: string): Error {
  return new Error(
    `Expected a trace, whose first line has "type":"${TRACE_FORMAT}", found ${found}. Name a trace file.`,
  );
}

function damaged(lineNumber: number, expected: string, found: string): Error {
  return new Error(
    `Expected ${expected} on line ${lineNumber} of the trace, found ${found}. ` +
      "Cut the file before that line, or record it again.",
  );
}

function headerIn(line: string): HeaderRecord {
  const header = objectIn(line);
  if (header?.type !== TRACE_FORMAT) throw notATrace(excerpt(line));
  const { version, startMs, drives } = header;
  if (typeof version === "number" && version > TRACE_VERSION) {
    throw new Error(`Expected a trace of version ${TRACE_VERSION}, found version ${version}. Upgrade to read it.`);
  }
  if (version !== TRACE_VERSION) throw damaged(1, `version ${TRACE_VERSION}`, excerpt(version));
  if (!isTime(startMs)) throw damaged(1, "a start time", excerpt(startMs));
  if (!Array.isArray(drives) || drives.length > MAX_DRIVES || !drives.every(isText)) {
    throw damaged(1, `the names of at most ${MAX_DRIVES} drives`, excerpt(drives));
  }
  return header as unknown as HeaderRecord;
}

/**
 * Yields checked records in batches, the header first. A last line that was cut short is dropped, and so are types
 * of record that this version does not know.
 */
export async function* readTrace(source: TraceSource): AsyncGenerator<TraceRecord[]> {
  let shapes: Map<unknown, Shape> | undefined;
  let lineNumber = 0;

  function tooLong(line: string): Error {
    if (!shapes) return notATrace(excerpt(line));
    return damaged(lineNumber + 1, `at most ${MAX_LINE_CHARACTERS} characters`, "more");
  }

  function parse(line: string): TraceRecord[] {
    if (line.length > MAX_LINE_CHARACTERS) throw tooLong(line);
    lineNumber++;
    if (!shapes) {
      const header = headerIn(line);
      shapes = shapesFor(header.drives.length);
      return [header];
    }
    if (line.trim() === "") return [];
    const record = objectIn(line);
    if (!record || !isText(record.type)) throw damaged(lineNumber, "a JSON object with a type", excerpt(line));
    if (record.type === TRACE_FORMAT) throw damaged(lineNumber, "a record", "the start of a second trace");
    const shape = shapes.get(record.type);
    if (!shape) return [];
    for (const [field, check] of shape) {
      if (!check(record[field])) throw damaged(lineNumber, `a valid "${field}"`, excerpt(record[field]));
    }
    if ((record.endMs as number) < (record.startMs as number)) {
      throw damaged(lineNumber, "an end at or after the start", `${record.startMs} to ${record.endMs}`);
    }
    return [record as unknown as TraceRecord];
  }

  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of source) {
    const lines = (rest + (typeof chunk === "string" ? chunk : decoder.decode(chunk, { stream: true }))).split("\n");
    rest = lines.pop() as string;
    yield lines.flatMap(parse);
    if (rest.length > MAX_LINE_CHARACTERS) throw tooLong(rest);
  }
  if (!shapes && rest === "") throw notATrace("an empty file");
  if (!shapes || objectIn(rest)) yield parse(rest);
}
