// A choice among many fixed texts: an enum's values, or an object's keys. They are sorted, so a state is a run of
// them, and costs no more among thousands than among a few.
import { each, orderOf, type Work } from "../work.ts";
import { alt, EMPTY, type Move, movesOf, NOTHING, seq, state, type Term } from "./terms.ts";
import { QUOTE, type Trie } from "./trie.ts";

export interface WordChoice {
  /** A "1" for each word that may come, in the order of `Words.order`. */
  readonly free: string;
  /** What follows any word, and then the one at a place of that order. Either both are `EMPTY`, or neither is final. */
  readonly closing: Term;
  after(at: number): Term;
}

export class Words {
  private constructor(
    /** The index of each word among the given texts. */
    readonly order: readonly number[],
    /** Their UTF-8, a byte in each character. */
    private readonly words: readonly string[],
  ) {}

  static *of(texts: readonly string[]): Work<Words> {
    const words = yield* each(texts, (text) => Buffer.from(text).toString("latin1"));
    const order = yield* orderOf(words);
    const sorted = order.map((at) => words[at]);
    return new Words(order, sorted);
  }

  term(choice: WordChoice = { free: "1".repeat(this.order.length), closing: EMPTY, after: () => EMPTY }): Term {
    return hasFree(choice, 0, this.words.length) ? this.#termAt(choice, 0, this.words.length, 0) : NOTHING;
  }

  /** The words from `from` up to `to` share their first `depth` bytes. */
  #termAt(choice: WordChoice, from: number, to: number, depth: number): Term {
    const { closing } = choice;
    const longer = this.#firstFrom(0, from, to, depth);
    const expand = (): readonly Move[] => {
      const moves: Move[] = [];
      for (let at = longer, end = at; at < to; at = end) {
        const byte = this.words[at].charCodeAt(depth);
        end = this.#firstFrom(byte + 1, at, to, depth);
        if (!hasFree(choice, at, end)) continue;
        moves.push({ from: byte, to: byte, next: this.#termAt(choice, at, end, depth + 1) });
      }
      const ended = choice.free.indexOf("1", from);
      if (ended >= longer || closing === EMPTY) return moves;
      // A mask passes the ends of many short words, and gets beyond few of them.
      const after = state(false, () => movesOf(choice.after(ended)));
      const going = state(false, () => moves);
      return movesOf(alt(seq(closing, after), going));
    };
    return state(closing === EMPTY && hasFree(choice, from, longer), expand, {
      closing,
      allow: ({ whole }, mask) => this.#allow(choice, whole, mask, 0, whole.labels.length, longer, to, depth),
    });
  }

  /** Walks the siblings from `node` up to `end` beside the words. */
  #allow(
    choice: WordChoice,
    trie: Trie,
    mask: Int32Array,
    node: number,
    end: number,
    from: number,
    to: number,
    depth: number,
  ): void {
    const { labels, ends, tokens } = trie;
    for (; node < end && from < to; node = ends[node]) {
      const byte = labels[node] & 0xffff;
      if (byte < this.words[from].charCodeAt(depth) || byte === QUOTE) continue;
      from = this.#firstFrom(byte, from, to, depth);
      const next = this.#firstFrom(byte + 1, from, to, depth);
      if (!hasFree(choice, from, next)) continue;
      mask[tokens[node] >> 5] |= 1 << tokens[node];
      this.#allow(choice, trie, mask, node + 1, ends[node], from, next, depth + 1);
    }
  }

  /** The first word of a run that has at least `byte` at `depth`. */
  #firstFrom(byte: number, from: number, to: number, depth: number): number {
    while (from < to) {
      const middle = (from + to) >> 1;
      const word = this.words[middle];
      if (depth < word.length && word.charCodeAt(depth) >= byte) to = middle;
      else from = middle + 1;
    }
    return from;
  }
}

function hasFree({ free }: WordChoice, from: number, to: number): boolean {
  return from < to && (free[from] === "1" || free.slice(from, to).includes("1"));
}
