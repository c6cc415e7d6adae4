// Recurrent state cannot be cut back, so where a later prompt may branch off has to be guessed beforehand.

/** A snapshot is not worth its memory for sparing fewer tokens than this to other prompts. */
export const LEAST_SHARED_TOKENS = 32;
/** A long text is often followed by a short question. */
const LONG_PROMPT_TOKENS = 512;
const QUESTION_TOKENS = 64;

export interface Sweep {
  /** The whole prompt, of which this pass computes the positions from `start` to `end`. */
  readonly tokens: readonly number[];
  readonly start: number;
  readonly end: number;
}

/** The lengths at which a sweep should leave snapshots, most useful first. */
export function marksOf(
  { tokens, start, end }: Sweep,
  {
    boundaries,
    branchPoint,
    isRewindable,
  }: { boundaries: readonly number[]; branchPoint: number; isRewindable: boolean },
): number[] {
  // For a prompt that is cancelled, or asked again.
  const marks = [Math.min(end, tokens.length - 1)];
  if (!isRewindable) {
    const messageEnds = tokens.flatMap((token, at) => (boundaries.includes(token) ? at + 1 : []));
    // The last turn starts at the last end but one, or one earlier if an instruction follows it.
    marks.push(messageEnds.at(-2) ?? 0);
    if (branchPoint >= start + LEAST_SHARED_TOKENS) marks.push(branchPoint);
    marks.push(messageEnds.at(-3) ?? 0);
    if (tokens.length >= LONG_PROMPT_TOKENS)
      marks.push((Math.floor(tokens.length / QUESTION_TOKENS) - 1) * QUESTION_TOKENS);
  }
  return [...new Set(marks)].filter((length) => length > start && length <= end && length < tokens.length);
}
