// Strings that match patterns and have a length. A state from which no string can be finished is never entered.
import type { Work } from "../work.ts";
import { automatonOf, distancesOf, type Spend, type State, targetOf, targetsOver } from "./automaton.ts";
import { characterOf, type Encoding } from "./characters.ts";
import { EMPTY, lazy, NOTHING, newId, seq, type Term, union } from "./terms.ts";
import { addMask, type Slice, type Trie, type Tries } from "./trie.ts";

/** Beyond so many states at one length, walking a slice is quicker than judging it whole. */
const MAX_STATES_AT_ONCE = 16;

export interface StringRule {
  /** Each must find a match, and none of `banned`. */
  readonly patterns: readonly string[];
  readonly banned: readonly string[];
  readonly minLength: number;
  readonly maxLength: number;
}

export class Strings {
  readonly #id = newId();

  private constructor(
    private readonly rule: StringRule,
    private readonly states: readonly State[],
    private readonly distances: number[][],
  ) {}

  /** Throws a `SyntaxError` for a pattern that cannot be enforced. */
  static *of(rule: StringRule, spend: Spend): Work<Strings> {
    const states = yield* automatonOf(rule.patterns, rule.banned, spend);
    return new Strings(rule, states, yield* distancesOf(states, rule.minLength, spend));
  }

  has(text: string): boolean {
    let [at, length] = [0, 0];
    for (const character of text) {
      at = targetOf(this.states[at], character.codePointAt(0) as number);
      if (at < 0) return false;
      length++;
    }
    return this.states[at].isFinal && length >= this.rule.minLength && length <= this.rule.maxLength;
  }

  /** Their bytes, after `length` characters that have led to state `at`. */
  term(encoding: Encoding, at = 0, length = 0): Term {
    if (!this.#canEnd(at, length)) return NOTHING;
    const { minLength, maxLength } = this.rule;
    const { isFinal, edges } = this.states[at];
    const next = maxLength === Infinity ? Math.min(minLength, length + 1) : length + 1;
    return lazy(
      `${this.#id}${encoding}${at}:${length}`,
      isFinal && length >= minLength,
      () =>
        union(edges.map(({ ranges, target }) => seq(characterOf(ranges, encoding), this.term(encoding, target, next)))),
      {
        closing: EMPTY,
        allow: (tries, mask) => this.#allow(tries, mask, encoding === "json" ? 0x20 : 0, at, length),
      },
    );
  }

  #canEnd(at: number, length: number): boolean {
    const distance = this.distances[Math.max(0, this.rule.minLength - length)][at];
    return distance !== Infinity && length + distance <= this.rule.maxLength;
  }

  /** Characters below `lowest` need an escape. */
  #allow({ slices, unsliced }: Tries, mask: Int32Array, lowest: number, at: number, length: number): void {
    for (const slice of slices) {
      const most = this.#reachOf(slice, at, length);
      if (most === undefined) this.#walk(slice.trie, mask, lowest, at, length);
      else addMask(mask, slice.upTo[most]);
    }
    this.#walk(unsliced, mask, lowest, at, length);
  }

  /** How many of a slice's characters may follow, if that does not depend on which they are. */
  #reachOf({ first, later, trie }: Slice, at: number, length: number): number | undefined {
    let reached = [at];
    for (let count = 0; count < trie.depth; count++) {
      const targets = new Set(reached.flatMap((from) => targetsOver(this.states[from], count === 0 ? first : later)));
      reached = [...targets].filter((target) => target >= 0 && this.#canEnd(target, length + count + 1));
      if (reached.length === 0) return count;
      if (reached.length < targets.size || reached.length > MAX_STATES_AT_ONCE) return undefined;
    }
    return trie.depth;
  }

  #walk({ labels, ends, tokens, depth }: Trie, mask: Int32Array, lowest: number, at: number, length: number): void {
    const { states } = this;
    const path = new Int32Array(depth + 1).fill(at);
    for (let node = 0; node < labels.length; ) {
      const before = labels[node] >> 16;
      const point = labels[node] & 0xffff;
      const target = point < lowest ? -1 : targetOf(states[path[before]], point);
      if (target < 0 || !this.#canEnd(target, length + before + 1)) node = ends[node];
      else {
        const token = tokens[node++];
        path[before + 1] = target;
        mask[token >> 5] |= 1 << token;
      }
    }
  }
}
