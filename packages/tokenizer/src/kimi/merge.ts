// Byte-pair merging. tiktoken rescans a piece after every merge, which takes seconds on one long run of a letter or
// of spaces. A heap of the candidate pairs gives the same ids in O(n log n).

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
  const heap: number[] = [];
  const after = (start: number): number => next[start] ?? length;
  const offerPair = (start: number): void => {
    const second = after(start);
    const rank = second < length ? ranks.get(bytes.slice(start, after(second))) : undefined;
    pairRank[start] = rank ?? NO_PAIR;
    if (rank !== undefined) push(heap, rank * POSITIONS + start);
  };
  for (let at = 0; at < length; at++) {
    next.push(at + 1);
    previous.push(at - 1);
  }
  for (let at = 0; at < length; at++) offerPair(at);

  while (heap.length > 0) {
    const entry = popLowest(heap);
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

function push(heap: number[], entry: number): void {
  let at = heap.length;
  while (at > 0) {
    const parent = (at - 1) >> 1;
    if ((heap[parent] as number) <= entry) break;
    heap[at] = heap[parent] as number;
    at = parent;
  }
  heap[at] = entry;
}

function popLowest(heap: number[]): number {
  const lowest = heap[0] as number;
  const last = heap.pop() as number;
  let at = 0;
  for (let child = 1; child < heap.length; child = 2 * at + 1) {
    if (child + 1 < heap.length && (heap[child + 1] as number) < (heap[child] as number)) child++;
    if (last <= (heap[child] as number)) break;
    heap[at] = heap[child] as number;
    at = child;
  }
  if (heap.length > 0) heap[at] = last;
  return lowest;
}
