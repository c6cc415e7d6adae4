import type { Lease } from "@k3-engine/io-scheduler";
import type { Queue } from "../compute/queue.ts";
import { forEachLimited } from "../concurrency.ts";

/** The trunk is read in pieces, so that loading needs little memory beside the trunk itself. */
export const PIECE_BYTES = 8 * 2 ** 20;
export const PIECES_IN_FLIGHT = 8;

export interface Piece {
  read(signal: AbortSignal): Promise<Lease>;
  /** Records the operations that put the bytes in their place. */
  place(bytes: Uint8Array): void;
}

/** `onPiece` hears the share of the pieces that is in place. */
export function loadPieces(pieces: readonly Piece[], queue: Queue, onPiece?: (share: number) => void): Promise<void> {
  let done = 0;
  return forEachLimited(pieces, { limit: PIECES_IN_FLIGHT, signal: queue.signal }, async (piece, signal) => {
    const lease = await piece.read(signal);
    try {
      piece.place(lease.bytes);
      await queue.finish();
    } finally {
      lease.release();
    }
    onPiece?.(++done / pieces.length);
  });
}
