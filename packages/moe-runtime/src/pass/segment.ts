import type { Sequence } from "../state/sequence.ts";
import type { RowHooks } from "./barrier.ts";

/** The first `length` positions of a sequence. */
export interface Prefix {
  readonly sequence: Sequence;
  readonly length: number;
}

/** Rows that stand in for the embeddings of the tokens at `length` positions from `start` on. */
export interface EmbeddedRows {
  readonly start: number;
  readonly length: number;
  readonly values: Float32Array;
}

/** One sequence's share of a pass: its next tokens. */
export interface Segment {
  readonly sequence: Sequence;
  readonly tokens: readonly number[];
  /** How many of the last tokens want logits. At least one row of a pass does. */
  readonly logitRows: number;
  /** How many of the last tokens may be taken back afterwards. */
  readonly draftRows?: number;
  /** What a new sequence starts as a copy of: a settled one, or a snapshot of an earlier segment of the same pass. */
  readonly origin?: Prefix;
  /** New sequences that get the state as it stands at these lengths, shortest first, before any draft row. */
  readonly snapshots?: readonly Prefix[];
  /** They may reach beyond its tokens. The sequence's digests must cover them. */
  readonly embedded?: readonly EmbeddedRows[];
}

export interface PassOptions extends RowHooks {
  readonly signal?: AbortSignal;
  /** Called with the share of the layers that is done. */
  onLayer?(share: number): void;
}

/** The position of a segment's first token. */
export function startOf({ origin, sequence }: Segment): number {
  return origin?.length ?? sequence.length;
}

/** For each row of a pass, its token and then those before it, up to `longest` in all. */
export function ngramsOf(segments: readonly Segment[], longest: number): number[][] {
  function tokenAt(segment: Segment, position: number): number {
    if (position >= startOf(segment)) return segment.tokens[position - startOf(segment)];
    const source = segment.origin?.sequence ?? segment.sequence;
    // A snapshot gets its tokens only when the pass that takes it ends.
    const parent =
      segment.origin && segments.find(({ snapshots }) => snapshots?.some(({ sequence }) => sequence === source));
    return parent ? tokenAt(parent, position) : source.tokens[position];
  }
  return segments.flatMap((segment) =>
    segment.tokens.map((_, row) => {
      const position = startOf(segment) + row;
      return Array.from({ length: Math.min(longest, position + 1) }, (_, back) => tokenAt(segment, position - back));
    }),
  );
}

export function isPrompt({ sequence, tokens, draftRows = 0 }: Segment): boolean {
  return sequence.length === 0 || tokens.length - draftRows > 1;
}

/** Writes the segments' embedded rows over those of their tokens in `rows`, which holds the whole pass. */
export function placeEmbedded(segments: readonly Segment[], rows: Float32Array, columns: number): void {
  let row = 0;
  for (const segment of segments) {
    const first = startOf(segment);
    for (const { start, length, values } of segment.embedded ?? []) {
      if (values.length !== length * columns) {
        throw new RangeError(`Expected ${length} embedded rows of ${columns} values, got ${values.length} values.`);
      }
      const [from, to] = [Math.max(start, first), Math.min(start + length, first + segment.tokens.length)];
      if (from >= to) continue;
      rows.set(values.subarray((from - start) * columns, (to - start) * columns), (row + from - first) * columns);
    }
    row += segment.tokens.length;
  }
}

/** Notes in its sequences that a segment has run. Call it in the order of the pass. */
export function commit({ sequence, tokens, draftRows, origin, snapshots = [] }: Segment): void {
  if (origin) sequence.extend(origin.sequence.tokens.slice(0, origin.length));
  sequence.extend(tokens, draftRows);
  for (const snapshot of snapshots) snapshot.sequence.extend(sequence.tokens.slice(0, snapshot.length));
}
