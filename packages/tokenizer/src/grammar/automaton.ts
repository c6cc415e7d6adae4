// Patterns as one whole automaton over characters, so that every state from which no string can be finished is known.
import { all, each, type Work } from "../work.ts";
import { LAST_CODE_POINT, regexTerm } from "./regex.ts";
import { and, clip, metered, movesOf, not, type Range, type Term, union } from "./terms.ts";

const MAX_CACHED_AUTOMATA = 256;
const STEPS_A_STATE = 10;

export type Spend = (steps: number) => void;

export interface State {
  readonly isFinal: boolean;
  readonly edges: readonly { readonly ranges: readonly Range[]; readonly target: number }[];
  targets?: Targets;
}

/** A state's edges, for looking characters up. -1 stands for no state. */
interface Targets {
  readonly ofAscii: Int32Array;
  /** In order. */
  readonly ranges: readonly (readonly [from: number, to: number, target: number])[];
  readonly over: Map<readonly Range[], number[]>;
}

const automata = new Map<string, { states: readonly State[]; steps: number }>();

/** A cached one is charged in full, so that whether a schema is within the limit does not depend on earlier ones. */
export function* automatonOf(
  patterns: readonly string[],
  banned: readonly string[],
  spend: Spend,
): Work<readonly State[]> {
  const key = JSON.stringify([patterns, banned]);
  let known = automata.get(key);
  if (known) spend(known.steps);
  else {
    let steps = 0;
    const count: Spend = (more) => {
      steps += more;
      spend(more);
    };
    const states = yield* metered(count, explore(patterns, banned, count));
    if (automata.size === MAX_CACHED_AUTOMATA) automata.clear();
    known = { states, steps };
    automata.set(key, known);
  }
  return known.states;
}

function* explore(patterns: readonly string[], banned: readonly string[], spend: Spend): Work<State[]> {
  const termOf = (pattern: string): Work<Term> => regexTerm(pattern, spend);
  const start = and([...(yield* all(patterns, termOf)), not(union(yield* all(banned, termOf)))]);
  const indexes = new Map([[start, 0]]);
  // A map's iterator goes on to the entries that are added on the way.
  return yield* each(indexes.keys(), (term) => {
    spend(STEPS_A_STATE);
    const byTarget = new Map<number, Range[]>();
    for (const { from, to, next } of movesOf(term)) {
      const ranges = [...clip([[from, to]], 0, 0xd7ff), ...clip([[from, to]], 0xe000, LAST_CODE_POINT)];
      if (ranges.length === 0) continue;
      const target = indexes.get(next) ?? indexes.set(next, indexes.size).size - 1;
      if (!byTarget.has(target)) byTarget.set(target, []);
      byTarget.get(target)?.push(...ranges);
    }
    return {
      isFinal: term.isFinal,
      edges: Array.from(byTarget, ([target, ranges]) => ({ target, ranges })),
      targets: undefined,
    };
  });
}

/** For each count up to `minLength`, and each state: the fewest characters, at least so many, that end the string. */
export function* distancesOf(states: readonly State[], minLength: number, spend: Spend): Work<number[][]> {
  const sources = states.map((): number[] => []);
  for (const [at, { edges }] of states.entries()) for (const { target } of edges) sources[target].push(at);
  const nearest = states.map(({ isFinal }) => (isFinal ? 0 : Infinity));
  const queue = [...states.keys()].filter((at) => states[at].isFinal);
  for (const at of queue) {
    for (const source of sources[at].filter((one) => nearest[one] === Infinity)) {
      nearest[source] = nearest[at] + 1;
      queue.push(source);
    }
  }
  spend((minLength * (states.length + sources.flat().length)) / 4);
  const distances = [nearest];
  for (let last = nearest; distances.length <= minLength; distances.push(last)) {
    yield;
    const before = last;
    last = states.map(
      ({ edges }) => 1 + edges.reduce((least, { target }) => Math.min(least, before[target]), Infinity),
    );
  }
  return distances;
}

export function targetOf(state: State, point: number): number {
  state.targets ??= targetsOf(state);
  if (point < 0x80) return state.targets.ofAscii[point];
  const { ranges } = state.targets;
  for (let low = 0, high = ranges.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (point < ranges[middle][0]) high = middle;
    else if (point > ranges[middle][1]) low = middle + 1;
    else return ranges[middle][2];
  }
  return -1;
}

/** Where the characters of `ranges` lead. */
export function targetsOver(state: State, ranges: readonly Range[]): readonly number[] {
  state.targets ??= targetsOf(state);
  let targets = state.targets.over.get(ranges);
  if (!targets) {
    const sizeOf = (some: readonly Range[]): number => some.reduce((size, [from, to]) => size + to - from + 1, 0);
    const parts = state.edges.map((edge) => ranges.flatMap(([from, to]) => clip(edge.ranges, from, to)));
    targets = state.edges.flatMap(({ target }, at) => (parts[at].length > 0 ? target : []));
    if (sizeOf(parts.flat()) < sizeOf(ranges)) targets.push(-1);
    state.targets.over.set(ranges, targets);
  }
  return targets;
}

function targetsOf({ edges }: State): Targets {
  const ranges: Targets["ranges"][number][] = [];
  const ofAscii = new Int32Array(0x80).fill(-1);
  for (const edge of edges) {
    for (const range of edge.ranges) {
      if (range[0] < 0x80) ofAscii.fill(edge.target, range[0], range[1] + 1);
      ranges.push([range[0], range[1], edge.target]);
    }
  }
  return { ofAscii, ranges: ranges.sort((a, b) => a[0] - b[0]), over: new Map() };
}
