// Strings that match patterns and have a length. The patterns become one whole automaton over characters, so that
// every state from which no string can be finished is known, and never entered.
import { LAST_CODE_POINT, regexTerm } from "./regex.ts";
import * as terms from "./terms.ts";
import { alt, bytes, clip, lazy, NOTHING, oneOf, type Range, repeat, seq, type Term, union, without } from "./terms.ts";

const MAX_CACHED_AUTOMATA = 256;
const STEPS_A_STATE = 10;

export interface StringRule {
  /** Each must find a match, and none of `banned`. */
  readonly patterns: readonly string[];
  readonly banned: readonly string[];
  readonly minLength: number;
  readonly maxLength: number;
}

type Spend = (steps: number) => void;

interface State {
  readonly isFinal: boolean;
  readonly edges: readonly { readonly ranges: readonly Range[]; readonly target: number }[];
}

const automata = new Map<string, { states: readonly State[]; steps: number }>();

/** A cached one is charged in full, so that whether a schema is within the limit does not depend on earlier ones. */
function automatonOf({ patterns, banned }: StringRule, spend: Spend): readonly State[] {
  const key = JSON.stringify([patterns, banned]);
  let known = automata.get(key);
  if (known) spend(known.steps);
  else {
    let steps = 0;
    const count: Spend = (more) => {
      steps += more;
      spend(more);
    };
    const states = terms.metered(count, () => {
      const termOf = (pattern: string): Term => regexTerm(pattern, count);
      return explore(terms.and([...patterns.map(termOf), terms.not(union(banned.map(termOf)))]), count);
    });
    if (automata.size === MAX_CACHED_AUTOMATA) automata.clear();
    known = { states, steps };
    automata.set(key, known);
  }
  return known.states;
}

function explore(start: Term, spend: Spend): State[] {
  const indexes = new Map([[start, 0]]);
  // A map's iterator goes on to the entries that are added on the way.
  return Array.from(indexes.keys(), (term) => {
    spend(STEPS_A_STATE);
    const byTarget = new Map<number, Range[]>();
    for (const { from, to, next } of terms.movesOf(term)) {
      const ranges = [...clip([[from, to]], 0, 0xd7ff), ...clip([[from, to]], 0xe000, LAST_CODE_POINT)];
      if (ranges.length === 0) continue;
      const target = indexes.get(next) ?? indexes.set(next, indexes.size).size - 1;
      if (!byTarget.has(target)) byTarget.set(target, []);
      byTarget.get(target)?.push(...ranges);
    }
    return { isFinal: term.isFinal, edges: Array.from(byTarget, ([target, ranges]) => ({ target, ranges })) };
  });
}

/** For each count up to `minLength`, and each state: the fewest characters, at least so many, that end the string. */
function distancesOf(states: readonly State[], minLength: number, spend: Spend): number[][] {
  const sources = states.map((): number[] => []);
  for (const [at, { edges }] of states.entries()) for (const { target } of edges) sources[target].push(at);
  const nearest = states.map(({ isFinal }) => (isFinal ? 0 : Infinity));
  const queue = [...states.keys()].filter((at) => states[at].isFinal);
  for (const at of queue) {
    for (const source of sources[at].filter((each) => nearest[each] === Infinity)) {
      nearest[source] = nearest[at] + 1;
      queue.push(source);
    }
  }
  spend((minLength * (states.length + sources.flat().length)) / 4);
  const distances = [nearest];
  for (let last = nearest; distances.length <= minLength; distances.push(last)) {
    const before = last;
    last = states.map(
      ({ edges }) => 1 + edges.reduce((least, { target }) => Math.min(least, before[target]), Infinity),
    );
  }
  return distances;
}

export class Strings {
  readonly #states: readonly State[];
  readonly #distances: number[][];

  /** Throws a `SyntaxError` for a pattern that cannot be enforced. */
  constructor(
    private readonly rule: StringRule,
    spend: Spend,
  ) {
    this.#states = automatonOf(rule, spend);
    this.#distances = distancesOf(this.#states, rule.minLength, spend);
  }

  has(text: string): boolean {
    const points = Array.from(text, (character) => character.codePointAt(0) as number);
    let state: State | undefined = this.#states[0];
    for (const point of points) {
      const edges: State["edges"] = state?.edges ?? [];
      const edge = edges.find(({ ranges }) => ranges.some(([from, to]) => from <= point && point <= to));
      state = edge && this.#states[edge.target];
    }
    return Boolean(state?.isFinal) && points.length >= this.rule.minLength && points.length <= this.rule.maxLength;
  }

  /** Their bytes: as they are, or as they stand between JSON's quotes. */
  term(encoding: "raw" | "json"): Term {
    const { minLength, maxLength } = this.rule;
    const id = terms.newId();
    const stateAt = (at: number, length: number): Term => {
      const distance = this.#distances[Math.max(0, minLength - length)][at];
      if (distance === Infinity || length + distance > maxLength) return NOTHING;
      const { isFinal, edges } = this.#states[at];
      const next = maxLength === Infinity ? Math.min(minLength, length + 1) : length + 1;
      return lazy(`${id}:${at}:${length}`, isFinal && length >= minLength, () =>
        union(edges.map(({ ranges, target }) => seq(characterOf(ranges, encoding), stateAt(target, next)))),
      );
    };
    return stateAt(0, 0);
  }
}

function characterOf(ranges: readonly Range[], encoding: "raw" | "json"): Term {
  return lazy(`${encoding} ${ranges}`, false, () => (encoding === "raw" ? utf8(ranges) : escaped(ranges)));
}

/** As `JSON.stringify` writes a character. */
function escaped(ranges: readonly Range[]): Term {
  const special = [...Array(0x20).keys(), 0x22, 0x5c].filter((point) => clip(ranges, point, point).length > 0);
  const escapes = special.map((point) => bytes(JSON.stringify(String.fromCharCode(point)).slice(1, -1)));
  return alt(utf8(without(clip(ranges, 0x20, LAST_CODE_POINT), [0x22, 0x5c])), ...escapes);
}

const CONTINUATION = oneOf([[0x80, 0xbf]]);
const LENGTHS = [
  { lead: 0xc0, first: 0x80, last: 0x7ff },
  { lead: 0xe0, first: 0x800, last: 0xffff },
  { lead: 0xf0, first: 0x10000, last: LAST_CODE_POINT },
];

function utf8(ranges: readonly Range[]): Term {
  const longer = LENGTHS.map(({ lead, first, last }, at) => byLead(clip(ranges, first, last), lead, 0, at + 1));
  return alt(oneOf(clip(ranges, 0, 0x7f)), ...longer);
}

/** A byte from `lead` up, each for the next block of characters from `start`, and then `more` bytes. */
function byLead(ranges: readonly Range[], lead: number, start: number, more: number): Term {
  const size = 64 ** more;
  const whole: Range[] = [];
  const partial: Term[] = [];
  for (let at = 0; at < 64 && ranges.length > 0; at++) {
    const first = start + at * size;
    const inside = clip(ranges, first, first + size - 1);
    if (inside.length === 0) continue;
    const byte: Range = [lead + at, lead + at];
    if (inside[0][1] - inside[0][0] === size - 1) whole.push(byte);
    else partial.push(oneOf([byte], byLead(inside, 0x80, first, more - 1)));
  }
  return alt(oneOf(whole, repeat(CONTINUATION, more, more)), NOTHING, ...partial);
}
