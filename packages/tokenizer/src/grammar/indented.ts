// JSON as `JSON.stringify` indents it. A model that is kept from its own layout makes more mistakes: on one line,
// Granite ends a list of one item with a comma, and then has to invent another.
import { alt, bytes, EMPTY, intern, type Move, movesOf, NOTHING, oneOf, seq, state, step, type Term } from "./terms.ts";

/** "first" is just inside a bracket. */
type Place = "first" | "between" | "string" | "escape";

/** In the order of their bytes. */
const STRUCTURE: Record<Place, string> = { first: '"[]{}', between: '",[]{}', string: '"\\', escape: "" };

/** The texts of a term of one-line JSON, in any one layout. The first break chooses it, and fixes the rest. */
export function inAnyLayout(json: Term): Term {
  const hasBrackets = [..."{["].some((bracket) => step(json, bracket.charCodeAt(0)) !== NOTHING);
  return hasBrackets ? alt(json, ...[2, 4].map((width) => indented(json, width, 0, "between"))) : json;
}

function indented(json: Term, width: number, depth: number, place: Place): Term {
  const expand = (): readonly Move[] => movesAt(json, width, depth, place);
  return intern(`${place} ${json.id} ${width} ${depth}`, () =>
    state(json.isFinal, expand, undefined, place === "string" ? json : undefined),
  );
}

function movesAt(json: Term, width: number, depth: number, place: Place): readonly Move[] {
  const lineAt = (level: number): Term => bytes(`\n${" ".repeat(width * level)}`);
  const then = (next: Term, where: Place, level = depth): Term => indented(next, width, level, where);
  const usual = place === "string" || place === "escape" ? "string" : "between";
  const moves: Move[] = [];
  const closings: Term[] = [];
  for (const { from, to, next } of movesOf(json)) {
    let low = from;
    for (const character of STRUCTURE[place]) {
      const byte = character.charCodeAt(0);
      if (byte < from || byte > to) continue;
      if (low < byte) moves.push({ from: low, to: byte - 1, next: then(next, usual) });
      low = byte + 1;
      const add = (after: Term): number => moves.push({ from: byte, to: byte, next: after });
      if (place === "string") add(then(next, character === '"' ? "between" : "escape"));
      else if (character === ",") add(seq(lineAt(depth), then(step(next, 0x20), "between")));
      else if (character === '"') add(then(next, "string"));
      else if ("{[".includes(character)) add(then(next, "first", depth + 1));
      else closings.push(oneOf([[byte, byte]], then(next, "between", depth - 1)));
    }
    if (low <= to) moves.push({ from: low, to, next: then(next, usual) });
  }
  if (place !== "first" && closings.length === 0) return moves;
  const others = moves.length > 0 ? state(false, () => moves) : NOTHING;
  const [first, last] = place === "first" ? [lineAt(depth), EMPTY] : [EMPTY, lineAt(depth - 1)];
  return movesOf(alt(seq(first, others), ...closings.map((closing) => seq(last, closing))));
}
