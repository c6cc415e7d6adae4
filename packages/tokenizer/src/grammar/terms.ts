// Grammars as Brzozowski derivatives. A term is a set of strings of symbols, and a move leads to the term of what may
// still follow. Equal terms are one object and moves are found on first use, so the terms are a lazily built automaton.
import type { Work } from "../work.ts";
import type { Tries } from "./trie.ts";

/** Above every code point, byte and token. */
const LAST_SYMBOL = 2 ** 22;
/** About 10 MB. A larger map would add milliseconds to the mask in which it grows. */
const MAX_CACHED_TERMS = 24_000;

export type Range = readonly [from: number, to: number];

/** Each symbol from `from` to `to` leads to `next`. */
export interface Move {
  readonly from: number;
  readonly to: number;
  readonly next: Term;
}

export interface Term {
  readonly id: number;
  /** Whether the string may end here. */
  readonly isFinal: boolean;
  readonly expand: () => readonly Move[];
  /** "like" takes the same plain tokens as its operand. */
  readonly operator?: "seq" | "alt" | "and" | "like";
  readonly operands: readonly Term[];
  readonly lexeme?: Lexeme;
  moves?: readonly Move[];
}

/** The start of a term that can try the plain tokens itself. Its moves would take a new term for every few of them. */
export interface Lexeme {
  /** What follows it within the term, or the start of that. `EMPTY` if the term ends with it. */
  readonly closing: Term;
  /** Sets the bit of each plain token that stays within it. */
  allow(tries: Tries, mask: Int32Array): void;
}

let interned = new Map<string, Term>();
let expanded: Term[] = [];
let lastId = 0;
let onWork: ((steps: number) => void) | undefined;

/** For the keys of one automaton's states. */
export const newId = (): number => ++lastId;

const NONE: readonly Term[] = [];

function create(
  isFinal: boolean,
  expand: Term["expand"],
  operator?: Term["operator"],
  operands = NONE,
  lexeme?: Lexeme,
): Term {
  return { id: newId(), isFinal, expand, operator, operands, lexeme, moves: undefined };
}

/** One key stands for one set of strings. */
export function intern(key: string, make: () => Term): Term {
  let term = interned.get(key);
  if (term) return term;
  term = make();
  interned.set(key, term);
  return term;
}

export const NOTHING: Term = create(false, () => []);
export const EMPTY: Term = create(true, () => []);
export const ANYTHING: Term = create(true, () => [{ from: 0, to: LAST_SYMBOL, next: ANYTHING }]);

/** In the order of their symbols. None leads to `NOTHING`. */
export function movesOf(term: Term): readonly Move[] {
  if (!term.moves) {
    term.moves = term.expand();
    expanded.push(term);
    onWork?.(1 + term.moves.length);
  }
  return term.moves;
}

export function step(term: Term, symbol: number): Term {
  for (const { from, to, next } of movesOf(term)) if (symbol <= to) return symbol >= from ? next : NOTHING;
  return NOTHING;
}

/** Bounds the memory of the caches. Terms that are in use stay right, and find their moves again. */
export function trimTerms(): void {
  if (interned.size + expanded.length < MAX_CACHED_TERMS) return;
  interned.clear();
  for (const term of expanded.splice(0)) term.moves = undefined;
}

/**
 * Does `work` with caches of its own, which nothing trims while it pauses, and tells `spend` of what it does on terms.
 * That may throw to end it.
 */
export function* metered<T>(spend: (steps: number) => void, work: Work<T>): Work<T> {
  const own = new Map<string, Term>();
  for (; ; yield) {
    const shared = [interned, expanded] as const;
    [interned, expanded, onWork] = [own, [], spend];
    try {
      const { done, value } = work.next();
      if (done) return value;
    } finally {
      [interned, expanded, onWork] = [...shared, undefined];
    }
  }
}

/** A term that gives its own moves. */
export function state(isFinal: boolean, expand: Term["expand"], lexeme?: Lexeme, like?: Term): Term {
  return create(isFinal, expand, like && "like", like && [like], lexeme);
}

/** A state of an automaton, or a rule that may refer to itself. */
export function lazy(key: string, isFinal: boolean, define: () => Term, lexeme?: Lexeme): Term {
  return intern(key, () => state(isFinal, () => movesOf(define()), lexeme));
}

/** One symbol of these ranges, which are in order. */
export function oneOf(ranges: readonly Range[], next: Term = EMPTY): Term {
  if (ranges.length === 0 || next === NOTHING) return NOTHING;
  return create(false, () => ranges.map(([from, to]) => ({ from, to, next })));
}

export function literal(symbols: ArrayLike<number>, at = 0): Term {
  if (at === symbols.length) return EMPTY;
  return create(false, () => [{ from: symbols[at], to: symbols[at], next: literal(symbols, at + 1) }]);
}

/** A text's UTF-8. */
export const bytes = (text: string): Term => literal(Buffer.from(text));

export function seq(...terms: Term[]): Term {
  return terms.reduceRight((tail, head) => pair(head, tail), EMPTY);
}

/** Nests to the right, so that a move costs the same at any depth of a reply. */
function pair(head: Term, tail: Term): Term {
  if (head === NOTHING || tail === NOTHING) return NOTHING;
  if (head === EMPTY || tail === EMPTY) return head === EMPTY ? tail : head;
  onWork?.(1);
  if (head.operator === "seq") return pair(head.operands[0], pair(head.operands[1], tail));
  const expand = (): Move[] => {
    const moves = followedBy(head, tail);
    return head.isFinal ? merge([moves, movesOf(tail)], union) : moves;
  };
  return intern(`${head.id}.${tail.id}`, () => create(head.isFinal && tail.isFinal, expand, "seq", [head, tail]));
}

function followedBy(head: Term, tail: Term): Move[] {
  return movesOf(head).map(({ from, to, next }) => ({ from, to, next: pair(next, tail) }));
}

export const alt = (...terms: Term[]): Term => union(terms);

export function union(terms: readonly Term[]): Term {
  if (terms.length === 1) return terms[0];
  const parts = operandsOf("alt", terms, NOTHING);
  if (parts.includes(ANYTHING)) return ANYTHING;
  if (parts.length < 2) return parts[0] ?? NOTHING;
  const isFinal = parts.some((part) => part.isFinal);
  return intern(keyOf(parts, "|"), () => create(isFinal, () => merge(parts.map(movesOf), union), "alt", parts));
}

/** Like `not`, it can lead to terms that hold no string and yet are not `NOTHING`. */
export function and(terms: readonly Term[]): Term {
  const parts = operandsOf("and", terms, ANYTHING);
  if (parts.includes(NOTHING)) return NOTHING;
  if (parts.length < 2) return parts[0] ?? ANYTHING;
  const isFinal = parts.every((part) => part.isFinal);
  const join = (nexts: Term[]): Term => (nexts.length === parts.length ? and(nexts) : NOTHING);
  return intern(keyOf(parts, "&"), () => create(isFinal, () => merge(parts.map(movesOf), join), "and", parts));
}

export function not(term: Term): Term {
  if (term === NOTHING || term === ANYTHING) return term === NOTHING ? ANYTHING : NOTHING;
  const all = [{ from: 0, to: LAST_SYMBOL, next: NOTHING }];
  const expand = (): Move[] => merge([all, movesOf(term)], (nexts) => not(union(nexts)));
  return intern(`!${term.id}`, () => create(!term.isFinal, expand));
}

export function repeat(term: Term, min: number, max: number): Term {
  if (max === 0 || term === NOTHING) return min === 0 ? EMPTY : NOTHING;
  const expand = (): Move[] => followedBy(term, repeat(term, term.isFinal ? 0 : Math.max(0, min - 1), max - 1));
  return intern(`${term.id}{${min},${max}`, () => create(min === 0 || term.isFinal, expand));
}

const keyOf = (parts: readonly Term[], operator: string): string => parts.map(({ id }) => id).join(operator);

function operandsOf(operator: Term["operator"], terms: readonly Term[], neutral: Term): Term[] {
  const parts = new Set<Term>();
  for (const term of terms) {
    if (term.operator === operator) for (const part of term.operands) parts.add(part);
    else if (term !== neutral) parts.add(term);
  }
  onWork?.(parts.size);
  return [...parts].sort((a, b) => a.id - b.id);
}

/** Cuts the symbols where any move begins or ends, and joins the terms to which each piece leads. */
function merge(lists: readonly (readonly Move[])[], join: (nexts: Term[]) => Term): Move[] {
  const pieces = new Map<number, number>();
  for (const list of lists) for (const { from, to } of list) pieces.set(from, 0).set(to + 1, 0);
  const cuts = [...pieces.keys()].sort((a, b) => a - b);
  const nexts = cuts.map((cut, at): Term[] => pieces.set(cut, at) && []);
  for (const list of lists) {
    for (const { from, to, next } of list) {
      const [first, end] = [pieces.get(from) as number, pieces.get(to + 1) as number];
      onWork?.(end - first);
      for (let at = first; at < end; at++) nexts[at].push(next);
    }
  }
  const moves: Move[] = [];
  for (const [at, from] of cuts.entries()) {
    const next = nexts[at].length > 0 ? join(nexts[at]) : NOTHING;
    if (next === NOTHING) continue;
    const last = moves.at(-1);
    const isAdjacent = last?.next === next && last.to + 1 === from;
    moves.push({ from: isAdjacent ? (moves.pop() as Move).from : from, to: cuts[at + 1] - 1, next });
  }
  return moves;
}

/** The parts of `ranges` from `low` to `high`. */
export function clip(ranges: readonly Range[], low: number, high: number): Range[] {
  const inside = ranges.filter((range) => range[1] >= low && range[0] <= high);
  return inside.map((range) => [Math.max(range[0], low), Math.min(range[1], high)]);
}

/** `ranges` without some symbols. */
export function without(ranges: readonly Range[], symbols: Iterable<number>): readonly Range[] {
  return [...symbols].reduce((rest, at) => [...clip(rest, 0, at - 1), ...clip(rest, at + 1, LAST_SYMBOL)], ranges);
}
