// A grammar's state in one reply: which tokens may come next, and which are certain to.
import type { ReplyMatcher } from "../tokenizer.ts";
import { ANYTHING, movesOf, NOTHING, step, type Term, trimTerms } from "./terms.ts";
import { CUT, symbolOf, type Vocabulary } from "./vocabulary.ts";

/** A mask of K3's vocabulary takes 20 KB. */
const MAX_CACHED_STATES = 256;
/** Enough of a forced text to tell its first token. */
const FORCED_BYTES = 48;
const WORD = /^[\w\x80-\xff]*$/;

interface Forced {
  readonly token: number;
  /** Otherwise the model may prefer a token that goes on past the forced text. */
  readonly isCertain: boolean;
}

export class Matcher implements Omit<ReplyMatcher, "check"> {
  #state: Term;
  #reasoningLeft: number;

  constructor(
    private readonly vocabulary: Vocabulary,
    start: Term,
    private readonly stopTokens: readonly number[],
    reasoningTokens: number,
    /** Shared by the replies of one grammar. */
    private readonly masks: Map<Term, Int32Array>,
  ) {
    this.#state = start;
    this.#reasoningLeft = reasoningTokens;
  }

  mask(): Int32Array | undefined {
    trimTerms();
    const state = this.#current;
    if (state === ANYTHING) return undefined;
    let mask = this.masks.get(state);
    if (mask) return mask;
    mask = this.vocabulary.emptyMask(Math.max(0, ...this.stopTokens));
    // Forced text gets the tokens that the encoder gives it, which are those that the model was trained on.
    const forced = this.#forcedAt(state);
    if (forced?.isCertain) mask[forced.token >> 5] = 1 << forced.token;
    else {
      this.vocabulary.allow(state, mask);
      for (const id of this.stopTokens) {
        mask[id >> 5] = this.#after(state, id) === NOTHING ? mask[id >> 5] & ~(1 << id) : mask[id >> 5] | (1 << id);
      }
    }
    if (this.masks.size === MAX_CACHED_STATES) this.masks.clear();
    this.masks.set(state, mask);
    return mask;
  }

  accept(token: number): void {
    trimTerms();
    // A token of an earlier try may have had a higher budget, or no grammar. The finished reply is checked in any case.
    const next = [this.#current, this.#state].map((state) => this.#after(state, token));
    if (step(this.#state, CUT) !== NOTHING) this.#reasoningLeft--;
    this.#state = next.find((state) => state !== NOTHING) ?? ANYTHING;
  }

  forced(limit: number): number[] {
    const tokens: number[] = [];
    for (let state = this.#current; tokens.length < limit; ) {
      const token = this.#forcedAt(state)?.token;
      if (token === undefined || this.stopTokens.includes(token)) break;
      tokens.push(token);
      state = this.#after(state, token);
    }
    return tokens;
  }

  get #current(): Term {
    const cut = this.#reasoningLeft > 0 || this.#state === ANYTHING ? NOTHING : step(this.#state, CUT);
    return cut === NOTHING ? this.#state : cut;
  }

  #after(state: Term, token: number): Term {
    return this.stopTokens.includes(token) ? step(state, symbolOf(token)) : this.vocabulary.after(state, token);
  }

  #forcedAt(state: Term): Forced | undefined {
    let [text, end] = ["", state];
    for (let symbol = onlySymbol(end); symbol !== undefined && text.length < FORCED_BYTES; symbol = onlySymbol(end)) {
      if (symbol > CUT && text === "") return { token: symbol - symbolOf(0), isCertain: true };
      if (symbol >= CUT) break;
      text += String.fromCharCode(symbol);
      end = step(end, symbol);
    }
    if (text === "") return undefined;

    // The last token of the text may take in what follows, so it is encoded with a likely next character.
    const first = movesOf(end).find(({ from }) => from < CUT)?.from;
    const next = [...Buffer.from('a1"')].find((byte) => step(end, byte) !== NOTHING) ?? first;
    const sample = Buffer.from(next === undefined ? text : text + String.fromCharCode(next), "latin1").toString();
    const [token] = this.vocabulary.codec.encodePrompt(sample, (same) => same);
    const bytes = this.vocabulary.bytesOf(token);
    if (bytes === "" || !text.startsWith(bytes) || this.stopTokens.includes(token)) return undefined;
    const isInLastPiece = bytes.length === text.length || WORD.test(text.slice(bytes.length - 1));
    return { token, isCertain: next === undefined || !isInLastPiece };
  }
}

function onlySymbol(state: Term): number | undefined {
  const moves = movesOf(state);
  return moves.length === 1 && moves[0].from === moves[0].to ? moves[0].from : undefined;
}
