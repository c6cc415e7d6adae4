import { crc32c, crc32cCombine } from "../crc32c.ts";
import type { Pool } from "../memory/lease.ts";
import type { Flight, Lane } from "./lane.ts";
import type { Replica } from "./request.ts";
import { MIN_PIECE_BYTES } from "./split.ts";

/** A replica, and what one read has learned of it. */
export interface Copy {
  readonly replica: Replica;
  readonly lane: Lane;
  /** Counts its failures in this read. */
  strikes: number;
  error?: Error;
}

export interface Piece extends Flight {
  readonly copy: Copy;
  /** From the start of the read. */
  readonly start: number;
  crc?: number;
}

const BLOCK_BYTES = 4096;

/**
 * One try at filling one buffer. When a piece stalls, the read starts a new attempt in another buffer, and this one
 * goes back to the pool only after the drive has let go of it.
 */
export class Attempt {
  readonly flying = new Set<Piece>();
  readonly landed: Piece[] = [];
  /** The bytes that no piece covers yet. */
  uncutBytes: number;
  readonly #uncut: { start: number; end: number }[];
  #isAbandoned = false;

  constructor(readonly lease: ReturnType<Pool["take"]>) {
    this.uncutBytes = lease.bytes.length;
    this.#uncut = [{ start: 0, end: this.uncutBytes }];
  }

  get isComplete(): boolean {
    return this.uncutBytes === 0 && this.flying.size === 0;
  }

  /** Takes about `bytes`, ending on a block boundary of the file and leaving no sliver. */
  cut(bytes: number, fileOffset: number): { start: number; byteLength: number } {
    const range = this.#uncut[0];
    const { start } = range;
    const end = Math.ceil((fileOffset + start + bytes) / BLOCK_BYTES) * BLOCK_BYTES - fileOffset;
    range.start = range.end - end < MIN_PIECE_BYTES / 2 ? range.end : end;
    if (range.start === range.end) this.#uncut.shift();
    this.uncutBytes -= range.start - start;
    return { start, byteLength: range.start - start };
  }

  bytesOf({ start, byteLength }: Piece): Uint8Array {
    return this.lease.bytes.subarray(start, start + byteLength);
  }

  /** False once no read waits for this attempt's bytes. */
  end(piece: Piece, delivered: boolean): boolean {
    this.flying.delete(piece);
    if (this.#isAbandoned) {
      if (this.flying.size === 0) this.lease.release();
      return false;
    }
    if (delivered) {
      this.landed.push(piece);
    } else {
      this.#uncut.push({ start: piece.start, end: piece.start + piece.byteLength });
      this.uncutBytes += piece.byteLength;
    }
    return true;
  }

  /** The CRC of the whole buffer, from those of its pieces. */
  checksum(): number {
    let crc = 0;
    for (const piece of this.landed.sort((a, b) => a.start - b.start)) {
      piece.crc ??= crc32c(this.bytesOf(piece));
      crc = piece.start === 0 ? piece.crc : crc32cCombine(crc, piece.crc, piece.byteLength);
    }
    return crc;
  }

  abandon(): void {
    this.#isAbandoned = true;
    if (this.flying.size === 0) this.lease.release();
  }
}
