// A vocabulary as a grammar sees it. An ordinary token is its bytes. A marker is one symbol, which no text can spell.

import type { Codec } from "../codec.ts";
import { anyOf } from "../text.ts";
import { literal, NOTHING, step, type Term } from "./terms.ts";

/** No token has this symbol. A grammar takes it where the reasoning may be cut short. */
export const CUT = 256;
export const symbolOf = (token: number): number => CUT + 1 + token;

/** A row takes 1 KB. */
const MAX_ROWS = 4096;
/** In the table of moves. Every other entry is where a row starts. */
const [UNKNOWN, DEAD] = [0, 1];

/** The nodes in depth-first order. */
interface Trie {
  /** Its depth, times 256, plus its byte. */
  readonly labels: Int32Array;
  /** The first node that is not below it. */
  readonly ends: Int32Array;
  /** The token that ends there, or else an id past the vocabulary. */
  readonly tokens: Int32Array;
  readonly depth: number;
}

export class Vocabulary {
  readonly #markerIds: ReadonlySet<number>;
  readonly #markerName: RegExp;
  #trie: Trie | undefined;
  #table = new Int32Array(0);
  readonly #rows = new Map<Term, number>();
  #terms: Term[] = [];

  constructor(readonly codec: Codec) {
    this.#markerIds = new Set(codec.markers.values());
    this.#markerName = new RegExp(`(${anyOf(codec.markers.keys())})`);
  }

  /** Empty for a marker, and for an id that has no token. */
  bytesOf(token: number): string {
    return this.#markerIds.has(token) ? "" : (this.codec.bytesById[token] ?? "");
  }

  /** A chat format's own text, in which a marker's name is that marker. */
  symbolsOf(markup: string): number[] {
    // Splitting on a capturing group leaves the names at the odd positions.
    return markup
      .split(this.#markerName)
      .flatMap((part, at) =>
        at % 2 === 1 ? symbolOf(this.codec.markers.get(part) as number) : [...Buffer.from(part)],
      );
  }

  markup(text: string): Term {
    return literal(this.symbolsOf(text));
  }

  after(state: Term, token: number): Term {
    const bytes = this.bytesOf(token);
    let term = bytes ? state : step(state, symbolOf(token));
    for (let at = 0; at < bytes.length; at++) term = step(term, bytes.charCodeAt(at));
    return term;
  }

  /** A mask with room for `size` ids, and for the one that stands for none. */
  emptyMask(size: number): Int32Array {
    return new Int32Array((Math.max(size, this.codec.bytesById.length) >> 5) + 2);
  }

  prepare(): Trie {
    this.#trie ??= buildTrie(Array.from(this.codec.bytesById, (_, token) => this.bytesOf(token)));
    return this.#trie;
  }

  /** Sets the bit of each token that may follow. One pass over the trie, which skips whatever lies below a dead node. */
  allow(state: Term, mask: Int32Array): void {
    const { labels, ends, tokens, depth } = this.prepare();
    if (this.#terms.length === 0 || this.#terms.length > MAX_ROWS) {
      this.#rows.clear();
      this.#terms = [NOTHING];
    }
    const rows = new Int32Array(depth + 1);
    rows[0] = this.#rowOf(state);
    let table = this.#table;
    for (let node = 0; node < labels.length; ) {
      const label = labels[node];
      const at = rows[label >> 8] + (label & 255);
      let row = table[at];
      if (row === UNKNOWN) {
        row = this.#rowOf(step(this.#terms[at >> 8], label & 255));
        table = this.#table;
        table[at] = row;
      }
      if (row === DEAD) node = ends[node];
      else {
        const token = tokens[node++];
        rows[(label >> 8) + 1] = row;
        mask[token >> 5] |= 1 << token;
      }
    }
    const none = this.codec.bytesById.length;
    mask[none >> 5] &= ~(1 << none);
    for (const id of this.#markerIds) if (step(state, symbolOf(id)) !== NOTHING) mask[id >> 5] |= 1 << id;
  }

  #rowOf(term: Term): number {
    if (term === NOTHING) return DEAD;
    let row = this.#rows.get(term);
    if (row === undefined) {
      row = 256 * (this.#terms.push(term) - 1);
      this.#rows.set(term, row);
      if (row >= this.#table.length) {
        const smaller = this.#table;
        this.#table = new Int32Array(2 * row);
        this.#table.set(smaller);
      }
      this.#table.fill(UNKNOWN, row, row + 256);
    }
    return row;
  }
}

function buildTrie(spellings: readonly string[]): Trie {
  const order = [...spellings.keys()].sort((a, b) => (spellings[a] < spellings[b] ? -1 : 1));
  const [labels, ends, tokens, path]: number[][] = [[], [], [], []];
  let [last, depth] = ["", 0];
  for (const token of order) {
    const bytes = spellings[token];
    if (bytes === "") continue;
    // A second token with the same bytes gets a last node of its own.
    let shared = 0;
    while (shared < bytes.length - 1 && bytes[shared] === last[shared]) shared++;
    while (path.length > shared) ends[path.pop() as number] = labels.length;
    while (path.length < bytes.length) {
      path.push(labels.push(256 * path.length + bytes.charCodeAt(path.length)) - 1);
      tokens.push(path.length === bytes.length ? token : spellings.length);
      ends.push(0);
    }
    [last, depth] = [bytes, Math.max(depth, bytes.length)];
  }
  for (const node of path) ends[node] = labels.length;
  return { labels: Int32Array.from(labels), ends: Int32Array.from(ends), tokens: Int32Array.from(tokens), depth };
}
