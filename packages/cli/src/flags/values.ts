// Parsers for the values of flags.
import { existsSync } from "node:fs";
import { InvalidArgumentError } from "commander";

export function wholeNumber(min: number, max: number = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    const range = max === Number.MAX_SAFE_INTEGER ? `, ${min} or more` : ` from ${min} to ${max}`;
    throw new InvalidArgumentError(`Expected a whole number${range}.`);
  };
}

export function numberIn(min: number, max: number = Number.MAX_VALUE): (text: string) => number {
  return (text) => {
    if (text.trim() !== "" && Number(text) >= min && Number(text) <= max) return Number(text);
    const range = max === Number.MAX_VALUE ? `, ${min} or more` : ` from ${min} to ${max}`;
    throw new InvalidArgumentError(`Expected a number${range}.`);
  };
}

/** Also takes the JSON array that `k3 tokenize` prints. The model decides which ids are in range. */
export function idList(text: string): number[] {
  const words = text
    .trim()
    .replace(/^\[(.*)\]$/s, "$1")
    .trim()
    .split(/\s*,\s*|\s+/);
  if (words.every((word) => /^-?\d+$/.test(word))) return words.map(Number);
  throw new InvalidArgumentError("Expected whole numbers with commas between them, such as 1,2,3.");
}

const SIZE_UNITS = ["", "k", "m", "g", "t"];

/** Bytes, from such as 40GB, 512MiB, 1.5TB or 0. A bare 40 is refused, since it could mean either. */
export function size(text: string): number {
  if (text === "0") return 0;
  const [, number, prefix = "", binary] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])(i)?)?b$/.exec(text.toLowerCase()) ?? [];
  const bytes = Math.round(Number(number) * (binary ? 1024 : 1000) ** SIZE_UNITS.indexOf(prefix));
  if (Number.isSafeInteger(bytes)) return bytes;
  throw new InvalidArgumentError("Expected a size such as 40GB, 512MiB or 0.");
}

/** DIR or DIR=SIZE. An "=" belongs to the path if that folder exists, or if a "/" comes after it. */
export function folderAndSize(text: string): { path: string; maxBytes?: number } {
  const [, path = text, limit] = existsSync(text) ? [] : (/^(.*)=([^=/]*)$/s.exec(text) ?? []);
  if (path === "") throw new InvalidArgumentError("Expected a folder, as DIR or DIR=SIZE.");
  return limit === undefined ? { path } : { path, maxBytes: size(limit) };
}

/** A web page's origin, as a browser writes it. */
export function origin(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.host && !url.host.includes("*")) return `${url.protocol}//${url.host}`;
  throw new InvalidArgumentError("Expected one origin, such as http://localhost:3000.");
}

/** For a flag that brings text. Were it repeated, all but the last would be dropped. */
export function once<T>(parse: (text: string) => T): (text: string, earlier?: T) => T {
  return (text, earlier) => {
    if (earlier === undefined) return parse(text);
    throw new InvalidArgumentError("Expected this flag only once. Join the texts.");
  };
}

/** For a flag that may be given several times. */
export function repeated<T>(parse: (text: string) => T): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}

export function listOf<T>(parse: (text: string) => T): (text: string) => T[] {
  return (text) => text.split(",").map((word) => parse(word.trim()));
}
