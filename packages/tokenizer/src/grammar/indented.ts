// JSON as `JSON.stringify` indents it. A model that is kept from its own layout makes more mistakes: on one line,
// Granite ends a list of one item with a comma, and then has to invent another.
import { alt, bytes, EMPTY, lazy, movesOf, NOTHING, oneOf, seq, step, type Term, union, without } from "./terms.ts";

/** "first" is just inside a bracket. */
type Place = "first" | "between" | "string" | "escape";

const STRUCTURE: Record<Place, string> = { first: '"{[]}', between: '"{[]},', string: '"\\', escape: "" };

/** The texts of a term of one-line JSON, in any one layout. The first break chooses it, and fixes the rest. */
export function inAnyLayout(json: Term): Term {
  const hasBrackets = [..."{["].some((bracket) => step(json, bracket.charCodeAt(0)) !== NOTHING);
  return hasBrackets ? alt(json, ...[2, 4].map((width) => indented(json, width, 0, "between"))) : json;
}

function indented(json: Term, width: number, depth: number, place: Place): Term {
  return lazy(`indented ${json.id} ${width} ${depth} ${place}`, json.isFinal, () => {
    const lineAt = (level: number): Term => bytes(`\n${" ".repeat(width * level)}`);
    const lead = place === "first" ? lineAt(depth) : EMPTY;
    const then = (next: Term, where: Place, level = depth): Term => indented(next, width, level, where);

    function from(character: string, next: Term): Term {
      const own = bytes(character);
      if (place === "string") return seq(own, then(next, character === '"' ? "between" : "escape"));
      if (character === ",") return seq(own, lineAt(depth), then(step(next, 0x20), "between"));
      if (character === '"') return seq(lead, own, then(next, "string"));
      if ("{[".includes(character)) return seq(lead, own, then(next, "first", depth + 1));
      return seq(place === "first" ? EMPTY : lineAt(depth - 1), own, then(next, "between", depth - 1));
    }

    const structure = [...Buffer.from(STRUCTURE[place])];
    const usual = place === "string" || place === "escape" ? "string" : "between";
    const ways = movesOf(json).flatMap(({ from: low, to: high, next }) => [
      seq(lead, oneOf(without([[low, high]], structure), then(next, usual))),
      ...structure.filter((byte) => low <= byte && byte <= high).map((byte) => from(String.fromCharCode(byte), next)),
    ]);
    return union([NOTHING, ...ways]);
  });
}
