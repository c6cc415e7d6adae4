// What callers ask of a scheduler, and what it tells them.

import type { Drive, Extent, Offset } from "../drives/drive.ts";
import type { Lease } from "../memory/lease.ts";

/** One copy of the bytes. Copies read without a bounce buffer if their offsets are equal modulo 4096. */
export interface Replica<Position extends Offset = number> extends Extent<Position> {
  drive: Drive;
}

/** Says what a read is for. The scheduler only passes it on, to events and traces. */
export interface Tag {
  /** Reads that are waited for together share a number. */
  readonly barrier?: number;
  readonly layer?: number;
  readonly expert?: number;
}

/** A byte range, and every place that holds it. */
export interface ReadRequest<Position extends Offset = number> {
  readonly byteLength: number;
  /** Of several on one drive, the first is preferred. */
  readonly replicas: readonly Replica<Position>[];
  /** The CRC-32C of the bytes. With it, a copy that differs is never delivered. */
  readonly checksum?: number;
  readonly tag?: Tag;
}

export interface ReadOptions {
  readonly signal?: AbortSignal;
  /**
   * The caller's own memory, of exactly `byteLength` bytes, to read into. The read then settles only once no drive can
   * write there any more: so it waits for a stalled drive, even after an abort, where others would turn to a new buffer.
   */
  readonly into?: ArrayBufferView;
  /**
   * Gets each piece of `bytes` as it lands, unchecked, so that an upload can start early. The last pieces of a queue are
   * then cut short. If the read starts again, all its pieces come again. If this throws, the read fails.
   */
  onPiece?(piece: Uint8Array, bytes: Uint8Array): void;
}

/** A read that may turn out not to be needed. Call exactly one of its methods. */
export interface Prefetch {
  /** Promotes what is left of it to a demand read. */
  demand(options?: { signal?: AbortSignal }): Promise<Lease>;
  cancel(): void;
}

/** In the order of service. */
export type Priority = "demand" | "prefetch" | "probe";

/** One call to a drive that has ended. Times are by the scheduler's clock. */
export interface PieceEvent {
  /** Shared by the pieces of one read. */
  readonly readId: number;
  readonly tag?: Tag;
  readonly drive: Drive;
  /** A probe is the scheduler's own read, to see whether a drive has recovered or sped up. */
  readonly priority: Priority;
  readonly byteLength: number;
  readonly startMs: number;
  readonly endMs: number;
  readonly failed: boolean;
}

/** A read that was delivered to its caller. Its pieces were announced before. */
export interface ReadEvent {
  readonly readId: number;
  readonly tag?: Tag;
  readonly byteLength: number;
  /** When it was asked for; for a prefetch, when it was promoted. */
  readonly demandedMs: number;
  readonly endMs: number;
}

export interface SchedulerEvents {
  piece: [PieceEvent];
  read: [ReadEvent];
  /** A copy could not be read or had the wrong bytes. Its file is avoided for a while. */
  badCopy: [{ readonly replica: Replica; readonly tag?: Tag; readonly error: Error }];
  driveDown: [{ readonly drive: Drive; readonly reason: "failed" | "stalled"; readonly error?: Error }];
  driveUp: [{ readonly drive: Drive }];
}

/** What a scheduler knows of one drive now. */
export interface DriveStats {
  readonly drive: Drive;
  readonly state: "up" | "failed" | "stalled";
  /** The learned rate; 0 until the drive has been read. */
  readonly bytesPerSecond: number;
  /** The learned number of large pieces to keep in flight. */
  readonly depth: number;
  /** By this scheduler. */
  readonly bytesRead: number;
  /** By all schedulers that share the counters. */
  readonly inFlightBytes: number;
  readonly inFlightReads: number;
}

/** No copy of a read could deliver it. The message names each drive and file, and what went wrong there. */
export class ReadError extends Error {
  override readonly name = "ReadError";

  constructor(readonly failures: readonly { readonly replica: Replica; readonly error: Error }[]) {
    super(failures.map(({ replica, error }) => `Drive ${replica.drive.name}: ${error.message}`).join("\n"));
  }
}
