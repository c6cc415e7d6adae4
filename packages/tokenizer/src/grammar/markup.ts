// A chat format's patterns and free texts, as terms.
import { anyOf } from "../text.ts";
import { ANYTHING, and, bytes, not, oneOf, repeat, seq, type Term, union, without } from "./terms.ts";
import { CUT, symbolOf, type Vocabulary } from "./vocabulary.ts";

const BREAKS = repeat(bytes("\n"), 0, 2);

export class Markup {
  readonly #literals = new Map<string, Term>();

  constructor(
    private readonly vocabulary: Vocabulary,
    private readonly stopTokens: readonly number[],
  ) {}

  fill(pattern: string, slots: Readonly<Record<string, Term>> = {}): Term {
    // Splitting on a capturing group leaves the slots at the odd positions.
    const parts = pattern.split(/\{(\w+)\}/).map((part, at) => {
      if (at % 2 === 1) return part === "breaks" ? BREAKS : slots[part];
      if (!this.#literals.has(part)) this.#literals.set(part, this.vocabulary.markup(part));
      return this.#literals.get(part) as Term;
    });
    return seq(...parts);
  }

  /** Any tokens but a stop token, and those that would make one of `tags`. */
  text(tags: readonly string[]): Term {
    const markers = tags.flatMap((tag) => this.vocabulary.symbolsOf(tag).filter((symbol) => symbol > CUT));
    const all = [[0, symbolOf(this.vocabulary.codec.bytesById.length)] as const];
    const symbols = oneOf(without(all, [CUT, ...markers, ...this.stopTokens.map(symbolOf)]));
    const holdsTag = seq(ANYTHING, union(this.#spelled(tags).map(bytes)), ANYTHING);
    return and([repeat(symbols, 0, Infinity), not(holdsTag)]);
  }

  /** Regular expressions for the tags that ordinary tokens can make. */
  patternsOf(tags: readonly string[]): string[] {
    return this.#spelled(tags).map((tag) => anyOf([tag]));
  }

  /** What follows one matters only to a generation that ignores it. */
  get stop(): Term {
    return union(this.stopTokens.map((id) => oneOf([[symbolOf(id), symbolOf(id)]], ANYTHING)));
  }

  /** A parser knows a tag that has an id by that id alone. */
  #spelled(tags: readonly string[]): string[] {
    return tags.filter((tag) => !this.vocabulary.codec.markers.has(tag));
  }
}
