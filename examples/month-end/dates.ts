// Dates, as ledgers write them, to YYYY-MM-DD. Whatever could be read in two ways is an error.
import { wordsOf } from "./words.ts";

export const DATE_ORDERS = ["day-first", "month-first"] as const;
export type DateOrder = (typeof DATE_ORDERS)[number];

const TIME = /(?:T|,? +)\d\d?:\d\d.*$/;
const YEAR_FIRST = /^(\d{4})([-/.]?)(\d\d|(?<=\D)\d(?=\D))\2(\d\d|(?<=\D)\d)$/;
const YEAR_LAST = /^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d\d|\d{4})$/;
const WITH_NAME =
  /^(?:[a-z]+ )??(?:(\d\d?)(?:st|nd|rd|th|er)? ?(?:de )?([a-z]{3,})|([a-z]{3,}) (\d\d?)(?:st|nd|rd|th)?\b) ?(?:de )?(\d\d|\d{4})$/;

/** Each month's names in English, German, French and Spanish. */
export const MONTHS: readonly string[][] = Array.from({ length: 12 }, (_, month) => [
  ...["en", "de", "fr", "es"].map((locale) => wordsOf(new Date(2000, month).toLocaleString(locale, { month: "long" }))),
  ...(month === 2 ? ["mrz"] : []),
]);

function isoOf(year: string, month: string, day: string): string | undefined {
  const date = `${year.padStart(4, "20")}-${month.padStart(2, "0")}-${day.padStart(2, "0")}`;
  return new Date(date).toJSON()?.startsWith(date) ? date : undefined;
}

/** The date with its day first, and with its month first. They differ only for one in numbers with the year last. */
function readingsOf(given: string): (string | undefined)[] {
  const text = given.replace(TIME, "");
  const [, first, , second, year] = YEAR_LAST.exec(text) ?? [];
  if (year) return [isoOf(year, second, first), isoOf(year, first, second)];
  const iso = YEAR_FIRST.exec(text);
  if (iso) return Array(2).fill(isoOf(iso[1], iso[3], iso[4]));
  const named = WITH_NAME.exec(wordsOf(text));
  if (!named) return [];
  const months = MONTHS.flatMap((names, at) =>
    names.some((name) => name.startsWith(named[2] ?? named[3])) ? at + 1 : [],
  );
  return months.length === 1 ? Array(2).fill(isoOf(named[5], `${months[0]}`, named[1] ?? named[4])) : [];
}

export const isDate = (text: string): boolean => readingsOf(text).some(Boolean);

/** Reads the dates of one ledger, which are `texts`. `order` settles only what they do not. */
export function dateReader(texts: readonly string[], order?: DateOrder): (text: string) => string {
  const readings = new Map([...new Set(texts)].map((text) => [text, readingsOf(text)]));
  const all = [...readings];
  const [dayFirst, monthFirst] = [0, 1].map((side) => all.find(([, dates]) => dates[side] && !dates[1 - side])?.[0]);
  const [open] = all.find(([text, [a, b]]) => a !== b && !text.includes(".")) ?? [];
  if (dayFirst && monthFirst) {
    throw new Error(`Expected dates in one order, found "${dayFirst}" and "${monthFirst}". Write them as YYYY-MM-DD.`);
  }
  if (open && !dayFirst && !monthFirst && !order) {
    const remedy = `Give --dates ${DATE_ORDERS.join(" or --dates ")}.`;
    throw new Error(`Expected dates that show where the month is, found only such as "${open}". ${remedy}`);
  }
  const side = monthFirst || (!dayFirst && open && order === "month-first") ? 1 : 0;
  // With the year first, 26/11/02 and 26/11/03 would pass for days of different years.
  const short = all.filter(([text]) => YEAR_LAST.exec(text.replace(TIME, ""))?.[4].length === 2);
  const distinct = (start: number, end?: number): number =>
    new Set(short.map(([, [date]]) => date?.slice(start, end))).size;
  if (distinct(0, 4) > distinct(8)) {
    throw new Error(
      `Expected dates that show where the year is, found such as "${short[0][0]}". Write all four digits.`,
    );
  }
  return (text) => {
    const date = readings.get(text)?.[side];
    if (date) return date;
    const remedy = /^\d{5}$/.test(text) ? "Give the column a date format." : "Write it as YYYY-MM-DD.";
    throw new Error(`Expected a date such as 2026-11-30, found ${JSON.stringify(text)}. ${remedy}`);
  };
}

export const dayOf = (date: string): number => Date.parse(date) / 86_400_000;

const LONG = new Intl.DateTimeFormat("en-GB", { dateStyle: "long", timeZone: "UTC" });
const SHORT = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

export const dayAndMonth = (date: string | number): string => SHORT.format(new Date(date));

export function periodOf(dates: readonly string[]): string {
  const sorted = dates.toSorted();
  const [first, last] = [sorted[0], sorted[sorted.length - 1]].map((date) => new Date(date));
  return LONG.formatRange(first, last).replace(/\s*–\s*/, " to ");
}
