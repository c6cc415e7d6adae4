// The lines of a UTF-8 file of any size.
import { isUtf8 } from "node:buffer";
import { readSync } from "node:fs";

export interface Line {
  /** From 1, as an editor counts. */
  readonly number: number;
  /** Of its first byte. */
  readonly offset: number;
  /** Without its line end. Absent if there are more than the limit. */
  readonly bytes?: Buffer;
  /** Trimmed, also of the byte order marks that `cat` leaves. Absent if the bytes are too many, or are not text. */
  readonly text?: string;
}

const CHUNK_BYTES = 2 ** 16;

export function* chunksOf(file: number): Generator<Buffer> {
  for (let position = 0; ; ) {
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
    const length = readSync(file, chunk, 0, CHUNK_BYTES, position);
    if (length === 0) return;
    position += length;
    yield chunk.subarray(0, length);
  }
}

/** Skips blank lines. A line ends at LF, CRLF or CR. It is split before it is decoded, so bad bytes spoil one line. */
export function* linesOf(chunks: Iterable<Buffer>, maxBytes: number): Generator<Line> {
  let parts: Buffer[] = [];
  let [number, offset, position, afterCr] = [1, 0, 0, -1];

  function* finish(end: number): Generator<Line> {
    const bytes = end - offset > maxBytes ? undefined : Buffer.concat(parts);
    const text = bytes && isUtf8(bytes) ? bytes.toString().trim() : undefined;
    if (text !== "") yield { number, offset, bytes, text };
    number++;
  }

  for (const chunk of chunks) {
    for (const { 0: end, index } of chunk.toString("latin1").matchAll(/[\r\n]/g)) {
      parts.push(chunk.subarray(Math.max(0, offset - position), index));
      if (end === "\r" || position + index !== afterCr) yield* finish(position + index);
      parts = [];
      offset = position + index + 1;
      if (end === "\r") afterCr = offset;
    }
    if (position - offset <= maxBytes) parts.push(chunk.subarray(Math.max(0, offset - position)));
    position += chunk.length;
  }
  yield* finish(position);
}
