// One character of a set, as the term of its bytes.
import { LAST_CODE_POINT } from "./regex.ts";
import {
  alt,
  bytes,
  clip,
  lazy,
  movesOf,
  NOTHING,
  oneOf,
  type Range,
  repeat,
  state,
  type Term,
  without,
} from "./terms.ts";

/** As it is, or as it stands between JSON's quotes. */
export type Encoding = "raw" | "json";

export function characterOf(ranges: readonly Range[], encoding: Encoding): Term {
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
    else
      partial.push(
        oneOf(
          [byte],
          state(false, () => movesOf(byLead(inside, 0x80, first, more - 1))),
        ),
      );
  }
  return alt(oneOf(whole, repeat(CONTINUATION, more, more)), NOTHING, ...partial);
}
