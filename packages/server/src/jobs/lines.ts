// The lines of a file of any size, as people save it.
import { readSync } from "node:fs";

export interface Line {
  /** From 1, as an editor counts. */
  readonly number: number;
  /** Where it starts in the file. */
  readonly offset: number;
  /** Without its line end. Absent if there are more than the limit. */
  readonly bytes?: Buffer;
  /** Trimmed, also of the byte order marks that `cat` leaves. Absent if the bytes are too many, or are not text. */
  readonly text?: string;
}

type Encoding = "utf-8" | "utf-16le" | "utf-16be";
const CHUNK_BYTES = 2 ** 16;
const [LF, CR] = [10, 13];

/** The first bytes of a file, a character each. */
export function headOf(file: number): string {
  const head = Buffer.alloc(8);
  return head.toString("latin1", 0, readSync(file, head, 0, head.length, 0));
}

export function encodingOf(head: string): Encoding {
  return head.startsWith("\xff\xfe") ? "utf-16le" : head.startsWith("\xfe\xff") ? "utf-16be" : "utf-8";
}

/** Skips blank lines. A line ends at LF, CRLF or CR. It is split before it is decoded, so bad bytes spoil one line. */
export function* linesOf(file: number, maxBytes: number, encoding: Encoding = "utf-8"): Generator<Line> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const width = encoding === "utf-8" ? 1 : 2;
  const [low, high] = encoding === "utf-16be" ? [1, 0] : [0, 1];
  const chunk = Buffer.alloc(CHUNK_BYTES);
  let parts: Buffer[] = [];
  let [number, offset, position, previous] = [1, 0, 0, 0];

  function* finish(end: number): Generator<Line> {
    const bytes = end - offset > maxBytes ? undefined : Buffer.concat(parts);
    parts = [];
    let text: string | undefined;
    try {
      text = bytes && decoder.decode(bytes).trim();
    } catch {
      // The caller says what it expected here.
    }
    if (text !== "") yield { number, offset, bytes, text };
  }

  for (let length = fill(file, chunk, 0); length > 0; length = fill(file, chunk, position)) {
    let start = 0;
    for (let at = 0; at + width <= length; at += width) {
      const unit = width === 1 ? chunk[at] : chunk[at + low] + 256 * chunk[at + high];
      if (unit === LF || unit === CR) {
        if (unit === CR || previous !== CR) {
          parts.push(chunk.subarray(start, at));
          yield* finish(position + at);
          number++;
        }
        start = at + width;
        offset = position + start;
      }
      previous = unit;
    }
    position += length;
    if (position - offset <= maxBytes) parts.push(Buffer.from(chunk.subarray(start, length)));
  }
  yield* finish(position);
}

/** A short read must not split a unit of UTF-16. */
function fill(file: number, chunk: Buffer, position: number): number {
  let length = 0;
  for (let read = 1; read > 0 && length < chunk.length; length += read) {
    read = readSync(file, chunk, length, chunk.length - length, position + length);
  }
  return length;
}
