// Refuses a text that is far too long, without the seconds and gigabytes that tokenizing all of it would take.

/** About seven times the English that fills K3's context. */
export const MAX_CHARACTERS = 2 ** 25;
/** Up to here a text costs about as much as one that fits, so it is tokenized and the caller has an exact count. */
const CHARACTERS_PER_TOKEN = 8;
const SLICE_CHARACTERS = 2 ** 14;
/** A cut between slices breaks a word or a marker, which adds fewer tokens than this. */
const TOKENS_PER_CUT = 64;

/** A text or chat has more characters than the tokenizer takes, or far more tokens than `maxTokens`. */
export class TextTooLongError extends RangeError {
  override name = "TextTooLongError";
}

export function checkCharacters(count: number): void {
  if (count <= MAX_CHARACTERS) return;
  throw new TextTooLongError(`Expected a text of at most ${MAX_CHARACTERS} characters, found ${count}. Shorten it.`);
}

/** Counts a long text's tokens slice by slice, and stops once they cannot fit. */
export function checkLength(text: string, maxTokens: number, encode: (slice: string) => number[]): void {
  checkCharacters(text.length);
  if (text.length <= Math.max(SLICE_CHARACTERS, maxTokens * CHARACTERS_PER_TOKEN)) return;
  let count = 0;
  for (let at = 0; at < text.length; at += SLICE_CHARACTERS) {
    count += encode(text.slice(at, at + SLICE_CHARACTERS)).length - TOKENS_PER_CUT;
    if (count <= maxTokens) continue;
    throw new TextTooLongError(
      `Expected a prompt of at most ${maxTokens} tokens, found more in its ${text.length} characters. Shorten it.`,
    );
  }
}
