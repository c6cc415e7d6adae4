// The time that a chat template sees. It has no zone, so that every machine renders it alike.
import strftime from "strftime";
import { z } from "zod";

const wallClock = z.union([z.iso.date(), z.iso.datetime({ local: true, precision: 0 }).regex(/\d$/)]);
/** Where the library differs from Python, in the C locale and for a time without a zone. */
const PYTHON_CODES: Record<string, string> = {
  "%c": "%a %b %e %T %Y",
  "%x": "%m/%d/%y",
  "%X": "%T",
  "%f": "000000",
  "%z": "",
  "%Z": "",
};

/** A moment as this machine's clock shows it, in the form that a chat request's `now` takes. */
export function localTime(moment: Date = new Date()): string {
  return strftime("%FT%T", moment);
}

export function isLocalTime(text: string): boolean {
  return wallClock.safeParse(text).success;
}

export function formatTime(format: string, time: string): string {
  const portable = format.replace(/%./g, (code) => PYTHON_CODES[code] ?? code);
  return strftime.utc()(portable, new Date(time.includes("T") ? `${time}Z` : time));
}
