// Keeps users' text from becoming markers. A template yields one string, in which a typed marker looks like a real
// one. So a typed marker's first character is swapped for an unused one, and swapped back once the real ones are found.
import { isObject } from "../json.ts";
import { anyOf } from "../text.ts";

const PRIVATE_USE = /[\u{f0000}-\u{10ffff}]/gu;

export class MarkerEscaper {
  readonly #markerStart: RegExp;

  constructor(markers: Iterable<string>) {
    const names = [...markers];
    // A template may join two texts, trimmed or not, so the beginning of a marker at the end of a text counts too.
    const beginnings = names.flatMap((name) => [...name].map((_, at, all) => all.slice(0, at + 1).join("")));
    const unfinished = anyOf(new Set(beginnings.filter((text) => text.trim() !== "")));
    this.#markerStart = new RegExp(`(?=${anyOf(names)}|(?:${unfinished})\\s*$)[^]`, "gu");
  }

  /** Escapes every string and key in `value`. Uses no character that it or `template` holds. */
  escape<T>(value: T, template: string): { escaped: T; restore(text: string): string } {
    const taken = new Set(template.match(PRIVATE_USE));
    mapTexts(value, (text) => {
      for (const [character] of text.matchAll(PRIVATE_USE)) taken.add(character);
      return text;
    });
    const standIns = new Map<string, string>();
    const originals = new Map<string, string>();
    let next = 0xf0000;
    const swap = (character: string): string => {
      while (!standIns.has(character)) {
        if (next > 0x10ffff) {
          throw new TypeError(
            "Expected a chat to leave a private-use character unused, found all of them. Remove some.",
          );
        }
        const standIn = String.fromCodePoint(next++);
        if (taken.has(standIn)) continue;
        standIns.set(character, standIn);
        originals.set(standIn, character);
      }
      return standIns.get(character) as string;
    };
    return {
      escaped: mapTexts(value, (text) => text.replace(this.#markerStart, swap)) as T,
      restore: (text) => text.replace(PRIVATE_USE, (character) => originals.get(character) ?? character),
    };
  }
}

function mapTexts(item: unknown, change: (text: string) => string): unknown {
  const inner = (value: unknown): unknown => mapTexts(value, change);
  if (typeof item === "string") return change(item);
  if (Array.isArray(item)) return item.map(inner);
  if (item instanceof Map) return new Map(inner([...item]) as [unknown, unknown][]);
  return isObject(item) ? Object.fromEntries(inner(Object.entries(item as object)) as [string, unknown][]) : item;
}
