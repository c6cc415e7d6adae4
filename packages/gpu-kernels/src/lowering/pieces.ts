// Cuts a product into dispatches of bounded size and time.
import type { Tensor, Weights } from "@k3-engine/kernels";

/** Of one dispatch: about a tenth of a second on a small Mac, whose watchdog ends long work. */
const MOST_MULTIPLIES = 2 ** 36;
/** Of one dispatch. A discrete GPU uploads them at once if they lie on the host, and they keep the grid within its limits. */
const MOST_WEIGHTS = 2 ** 27;
const MOST_OUTPUTS = 2 ** 17;

/** Items from `first` on. */
export interface Piece {
  readonly first: number;
  readonly count: number;
}

/** About equal pieces, whose size is a multiple of `unit`, and at most `most` once that is rounded up. */
function piecesOf(total: number, most: number, unit: number): Piece[] {
  const size = Math.ceil(total / Math.ceil(total / most) / unit) * unit;
  const pieces: Piece[] = [];
  for (let first = 0; first < total; first += size) pieces.push({ first, count: Math.min(size, total - first) });
  return pieces;
}

/** Of the matrix's rows. The first is the largest. */
export function weightPieces({ rows, columns }: Weights): Piece[] {
  return piecesOf(rows, Math.min(MOST_OUTPUTS, MOST_WEIGHTS / columns), 128);
}

/** Of the rows of `x`, for a product with `weights`. */
export function rowPieces(x: Tensor, { rows, columns }: Weights, mostRows = x.rows): Piece[] {
  return piecesOf(x.rows, Math.min(mostRows, MOST_MULTIPLIES / (rows * columns)), 64);
}
