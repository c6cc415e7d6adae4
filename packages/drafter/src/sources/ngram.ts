// Finds the text's last tokens earlier in the text, and proposes what followed them there.
import type { Drafter, DraftRequest, Drafts } from "@k3-engine/moe-runtime";

const SHORTEST_MATCH = 3;
/** These two bound the work of a step, however long the text is. The longest match earns 64 drafts. */
const LONGEST_MATCH = 66;
const MOST_PLACES = 16;

/** Needs no weights. It pays where a reply copies its prompt: edits, quotations and tool arguments. */
export function ngramDrafter(): Drafter {
  return { begin: () => new NgramIndex() };
}

class NgramIndex implements Drafts {
  /** By the hash of three tokens, the position of their last one where they last stood. */
  readonly #latest = new Map<number, number>();
  /** By position, the previous one with the same hash, or -1. */
  readonly #earlier: number[] = Array(SHORTEST_MATCH - 1).fill(-1);

  propose({ tokens, limit }: DraftRequest): number[] {
    if (tokens.length <= SHORTEST_MATCH) return [];
    this.#index(tokens);
    const { length, places } = this.#longestMatches(tokens);
    const drafts: number[] = [];
    // In a loop, what follows a match runs past the end of the text and into the drafts.
    const at = (position: number): number => tokens[position] ?? drafts[position - tokens.length];
    // The shortest match earns one draft, and each further token of it one more.
    while (drafts.length < Math.min(limit, length - SHORTEST_MATCH + 1)) {
      const [latest, other = latest] = places.map((place) => at(place + 1 + drafts.length));
      if (latest !== other) break;
      drafts.push(latest);
    }
    return drafts;
  }

  #index(tokens: readonly number[]): void {
    for (let end = this.#earlier.length; end < tokens.length; end++) {
      let hash = 0;
      for (let back = 0; back < SHORTEST_MATCH; back++) hash = Math.imul(hash ^ tokens[end - back], 0x9e3779b1);
      // Thirty bits make a small integer, which a Map holds without boxing.
      hash >>>= 2;
      this.#earlier.push(this.#latest.get(hash) ?? -1);
      this.#latest.set(hash, end);
    }
  }

  /** The two latest places where the longest match ends. */
  #longestMatches(tokens: readonly number[]): { length: number; places: number[] } {
    const last = tokens.length - 1;
    let best = { length: 0, places: [] as number[] };
    for (let place = this.#earlier[last], n = 0; place >= 0 && n < MOST_PLACES; place = this.#earlier[place], n++) {
      const most = Math.min(LONGEST_MATCH, place + 1);
      let length = 0;
      while (length < most && tokens[place - length] === tokens[last - length]) length++;
      if (length > best.length) best = { length, places: [place] };
      else if (length === best.length && best.places.length < 2) best.places.push(place);
      if (best.length === LONGEST_MATCH && best.places.length === 2) break;
    }
    return best;
  }
}
