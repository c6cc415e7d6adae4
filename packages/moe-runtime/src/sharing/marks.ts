// Recurrent state cannot be cut back, so where a later prompt may branch off has to be guessed beforehand.
import type { StateLayout } from "../state/state.ts";

/** A snapshot is not worth its memory for sparing fewer tokens than this to other prompts. */
export const LEAST_SHARED_TOKENS = 32;
/** A long text is often followed by a short question. */
const LONG_PROMPT_TOKENS = 512;
const QUESTION_TOKENS = 64;

/**
 * The lengths at which a pass over the positions from `start` to `end` should leave snapshots, most useful first.
 * `branchPoint` is where the prompt parts from the kept text that it follows longest, and `imagesEnd` where its
 * last image ends, or 0.
 */
export function marksOf(
  tokens: readonly number[],
  { start, end, branchPoint, imagesEnd }: Record<"start" | "end" | "branchPoint" | "imagesEnd", number>,
  boundaries: readonly number[],
  layout: StateLayout,
): number[] {
  // For a prompt that is cancelled, or asked again.
  const last = Math.min(end, tokens.length - 1);
  const messageEnds = tokens.flatMap((token, at) => (boundaries.includes(token) ? at + 1 : []));
  const earlier = [
    // For another question about the same images.
    imagesEnd,
    // The last turn starts at the last end but one, or one earlier if an instruction follows it.
    messageEnds.at(-2) ?? 0,
    branchPoint >= start + LEAST_SHARED_TOKENS ? branchPoint : 0,
    messageEnds.at(-3) ?? 0,
    tokens.length >= LONG_PROMPT_TOKENS ? (Math.floor(tokens.length / QUESTION_TOKENS) - 1) * QUESTION_TOKENS : 0,
  ].filter((length) => length < last && layout.rewind(last, length) < length);
  return [...new Set([last, ...earlier])].filter((length) => length > start);
}
