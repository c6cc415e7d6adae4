/** Where a byte range starts. Its length is that of the buffer that it is read into. */
export interface Extent<Position extends Offset = number> {
  path: string;
  offset: Position;
}

/** Below 2^53 either way. File formats often give 64-bit offsets, which JavaScript reads as a `bigint`. */
export type Offset = number | bigint;

export function offsetOf(offset: Offset): number {
  return typeof offset === "bigint" ? Number(offset) : offset;
}

export interface DriveReadOptions {
  /** Drops a read that has not started, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Asks for the CRC-32C of the bytes. A drive that can compute it off the event loop resolves with it. */
  checksum?: boolean;
  /** A drive that knows tells how long the read's end has waited for the event loop, so that it is not thought slow. */
  onLate?(ms: number): void;
}

/** One physical device. Implement it to read from anything else. */
export interface Drive {
  readonly name: string;
  /**
   * Fills `into` completely, or rejects with an error that names the file. Settles only when it can no longer write
   * to `into`.
   */
  // biome-ignore lint/suspicious/noConfusingVoidType: a drive with no checksum of its own is a plain async function
  read(extent: Extent, into: Uint8Array, options?: DriveReadOptions): Promise<number | void>;
  /** For a drive that keeps files open: later reads of `path` must open it again, since it may have been replaced. */
  reopen?(path: string): void;
}
