import type { Sequence } from "./sequence.ts";

/** The first `length` positions of a sequence. */
export interface Prefix {
  readonly sequence: Sequence;
  readonly length: number;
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
}

/** The position of a segment's first token. */
export function startOf({ origin, sequence }: Segment): number {
  return origin?.length ?? sequence.length;
}

export function isPrompt({ sequence, tokens, draftRows = 0 }: Segment): boolean {
  return sequence.length === 0 || tokens.length - draftRows > 1;
}

/** Notes in its sequences that a segment has run. Call it in the order of the pass. */
export function commit({ sequence, tokens, draftRows, origin, snapshots = [] }: Segment): void {
  if (origin) sequence.extend(origin.sequence.tokens.slice(0, origin.length));
  sequence.extend(tokens, draftRows);
  for (const snapshot of snapshots) snapshot.sequence.extend(sequence.tokens.slice(0, snapshot.length));
}
