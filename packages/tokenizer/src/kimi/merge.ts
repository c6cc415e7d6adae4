// Byte-pair merging. tiktoken rescans a piece after every merge, which takes seconds on one long run of a letter or
// of spaces. A heap of the candidate pairs gives the same ids in O(n log n).
import TinyQueue from "tinyqueue";

const NO_PAIR = -1;
/** A heap entry is rank * POSITIONS + start, so the lowest rank comes first, and the leftmost on a tie. */
const POSITIONS = 2 ** 24;

/** Appends the ids of one piece to `ids`. Like the keys of `ranks`, `bytes` holds one byte in each character. */
export function mergeBytes(bytes: string, ranks: ReadonlyMap<string, number>, ids: number[]): void {
  const whole = ranks.get(bytes);
  if (whole !== undefined) {
    ids.push(whole);
    return;
  }

  // The parts form a linked list, and each is known by the index of its first byte.
  const length = bytes.length;
  const next: number[] = [];
  const previous: number[] = [];
  const pairRank: number[] = [];
  const heap = new TinyQueue<number>();
  const after = (start: number): number => next[start] ?? length;
  const offerPair = (start: number): void => {
    const second = after(start);
    const rank = second < length ? ranks.get(bytes.slice(start, after(second))) : undefined;
    pairRank[start] = rank ?? NO_PAIR;
    if (rank !== undefined) heap.push(rank * POSITIONS + start);
  };
  for (let at = 0; at < length; at++) {
    next.push(at + 1);
    previous.push(at - 1);
  }
  for (let at = 0; at < length; at++) offerPair(at);

  while (heap.length > 0) {
    const entry = heap.pop() as number;
    const start = entry % POSITIONS;
    // An entry goes stale when either of its parts merges with something else.
    if (pairRank[start] !== (entry - start) / POSITIONS) continue;
    const second = after(start);
    pairRank[second] = NO_PAIR;
    next[start] = after(second);
    previous[after(second)] = start;
    offerPair(start);
    if (start > 0) offerPair(previous[start] as number);
  }
  for (let at = 0; at < length; at = after(at)) ids.push(ranks.get(bytes.slice(at, after(at))) as number);
}
