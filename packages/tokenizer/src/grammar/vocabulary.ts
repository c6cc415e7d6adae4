// A vocabulary as a grammar sees it. An ordinary token is its bytes. A marker is one symbol, which no text can spell.

import type { Codec } from "../codec.ts";
import { anyOf } from "../text.ts";
import { each, Task, type Work } from "../work.ts";
import { type Lexeme, literal, movesOf, NOTHING, step, type Term } from "./terms.ts";
import { addMask, QUOTE, type Trie, type Tries, triesOf } from "./trie.ts";

/** No token has this symbol. A grammar takes it where the reasoning may be cut short. */
export const CUT = 256;
export const symbolOf = (token: number): number => CUT + 1 + token;

/** A row takes 1 KB. */
const MAX_ROWS = 1024;
/** In the table of moves. Every other entry is where a row starts. */
const [UNKNOWN, DEAD] = [0, 1];

export class Vocabulary {
  readonly #markerIds: ReadonlySet<number>;
  readonly #markerName: RegExp;
  readonly tries: Task<Tries> = new Task(this.#buildTries());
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

  /** Sets the bit of each token that may follow. */
  allow(state: Term, mask: Int32Array): void {
    const tries = this.tries.finish();
    const lexemes = new Set<Lexeme>();
    const isInside = findLexemes(state, false, lexemes);
    if (isInside) for (const lexeme of lexemes) lexeme.allow(tries, mask);
    if (takesAnyBytes(state)) addMask(mask, tries.wholeMask);
    else this.#walk(isInside ? tries.others : tries.whole, state, mask);
    const none = this.codec.bytesById.length;
    mask[none >> 5] &= ~(1 << none);
    for (const id of this.#markerIds) if (step(state, symbolOf(id)) !== NOTHING) mask[id >> 5] |= 1 << id;
  }

  *#buildTries(): Work<Tries> {
    return yield* triesOf(yield* each(this.codec.bytesById.keys(), (token) => this.bytesOf(token)));
  }

  #walk({ labels, ends, tokens, depth }: Trie, state: Term, mask: Int32Array): void {
    if (this.#terms.length === 0 || this.#terms.length > MAX_ROWS) {
      this.#rows.clear();
      this.#terms = [NOTHING];
    }
    const rows = new Int32Array(depth + 1);
    rows[0] = this.#rowOf(state);
    let table = this.#table;
    for (let node = 0; node < labels.length; ) {
      const label = labels[node];
      const at = rows[label >> 16] + (label & 255);
      let row = table[at];
      if (row === UNKNOWN) {
        row = this.#rowOf(step(this.#terms[at >> 8], label & 255));
        table = this.#table;
        table[at] = row;
      }
      if (row === DEAD) node = ends[node];
      else {
        const token = tokens[node++];
        rows[(label >> 16) + 1] = row;
        mask[token >> 5] |= 1 << token;
      }
    }
  }

  #rowOf(term: Term): number {
    if (term === NOTHING) return DEAD;
    let row = this.#rows.get(term);
    if (row === undefined) {
      row = 256 * (this.#terms.push(term) - 1);
      this.#rows.set(term, row);
      if (row >= this.#table.length) {
        const smaller = this.#table;
        this.#table = new Int32Array(2 * Math.max(row, 256 * MAX_ROWS));
        this.#table.set(smaller);
      }
      this.#table.fill(UNKNOWN, row, row + 256);
    }
    return row;
  }
}

/** As free text does, where every tag is a marker. */
function takesAnyBytes(term: Term): boolean {
  const afterAny = (before: Term): Term =>
    movesOf(before).find(({ from, to }) => from === 0 && to >= 255)?.next ?? NOTHING;
  const next = afterAny(term);
  return next !== NOTHING && afterAny(next) === next;
}

/** Whether the lexemes that it finds decide every plain token. `isClosed` tells whether none can go on past the term. */
function findLexemes(term: Term, isClosed: boolean, found: Set<Lexeme>): boolean {
  const { lexeme, operator, operands } = term;
  if (lexeme) {
    found.add(lexeme);
    return stopsPlainTokens(lexeme.closing, isClosed);
  }
  if (operator === "seq") return findLexemes(operands[0], stopsPlainTokens(operands[1], isClosed), found);
  if (operator === "alt" || operator === "like") return operands.every((each) => findLexemes(each, isClosed, found));
  return stopsPlainTokens(term, isClosed);
}

function stopsPlainTokens(term: Term, isClosed: boolean): boolean {
  return (
    (isClosed || !term.isFinal) &&
    movesOf(term).every(({ from, to }) => from >= CUT || (from === QUOTE && to === QUOTE))
  );
}
