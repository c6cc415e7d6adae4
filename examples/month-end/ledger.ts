// Reads a CSV ledger. Whatever could be read in two ways stops the review, with its line.
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { type Info, parse } from "csv-parse/sync";

export interface Entry {
  readonly line: number;
  readonly date: string;
  readonly description: string;
  readonly cents: bigint;
  /** After this entry. */
  readonly balanceCents: bigint;
}

export interface Ledger {
  readonly name: string;
  /** Oldest first, and at least one. */
  readonly entries: readonly Entry[];
}

const COLUMNS = ["date", "description", "amount", "balance"];

export function readLedger(path: string): Ledger {
  try {
    const entries = entriesOf(readFileSync(path));
    if (entries.length === 0) throw new Error("Expected entries below the header, found none. Move the file away.");
    // Banks often list the newest first.
    if (entries[0].date > entries[entries.length - 1].date) entries.reverse();
    return { name: basename(path), entries };
  } catch (cause) {
    throw new Error(`${path}: ${(cause as Error).message}`, { cause });
  }
}

function entriesOf(bytes: Buffer): Entry[] {
  const { header, rows } = tableOf(bytes);
  return rows.map(({ record, info: { lines: line } }) => {
    try {
      if (record.length < header.length || record.slice(header.length).some(Boolean)) {
        throw new Error(`Expected ${header.length} fields, found ${record.length}. Quote fields that hold a comma.`);
      }
      if (record.join().includes("\uFFFD")) throw new Error("Expected UTF-8, found other bytes. Save it as UTF-8.");
      const [date, description, amount, balance] = COLUMNS.map((name) => record[header.indexOf(name)]);
      return { line, date: dateOf(date), description, cents: centsOf(amount), balanceCents: centsOf(balance) };
    } catch (cause) {
      throw new Error(`Line ${line}: ${(cause as Error).message}`, { cause });
    }
  });
}

type Row = { record: string[]; info: Info };

/** The delimiter is the one that gives a header. Titles may stand above that. */
function tableOf(bytes: Buffer): { header: string[]; rows: Row[] } {
  for (const delimiter of [",", ";", "\t"]) {
    const options = { delimiter, bom: true, info: true, relax_column_count: true, relax_quotes: true };
    const rows = (parse(bytes, { ...options, record_delimiter: ["\r\n", "\n", "\r"] }) as unknown as Row[])
      .map(({ record, info }) => ({ record: record.map((field) => field.trim()), info }))
      .filter(({ record }) => record.some(Boolean));
    for (const [at, { record }] of rows.entries()) {
      const header = record.map((name) => name.toLowerCase());
      const isOnce = (name: string): boolean => header.filter((other) => other === name).length === 1;
      if (COLUMNS.every(isOnce)) return { header, rows: rows.slice(at + 1) };
    }
  }
  throw new Error(`Expected a header with each of ${COLUMNS.join(", ")} once, found none. Name the columns so.`);
}

/** Only the year-first order is the same in all countries. */
function dateOf(text: string): string {
  const [, year, month = "", day = ""] = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ]\d\d?:\d\d.*)?$/.exec(text) ?? [];
  const date = `${year}-${month.padStart(2, "0")}-${day.padStart(2, "0")}`;
  if (new Date(date).toJSON()?.startsWith(date)) return date;
  throw new Error(`Expected a date such as 2026-11-30, found ${JSON.stringify(text)}. Write it as YYYY-MM-DD.`);
}

/** Takes -1234.5, 1,234.50, 1.234,50 and (12.00), but not 1,234 or 1.234, which countries read differently. */
export function centsOf(text: string): bigint {
  const plain = text.replace(/^\((.*)\)$/, "-$1").replace(/^\u2212/, "-");
  const [, sign, whole, group, point, decimals = ""] =
    /^([-+]?)(\d+|[1-9]\d{0,2}([,.'’\s])\d{3}(?:\3\d{3})*)(?:([.,])(\d\d?))?$/.exec(plain) ?? [];
  if (whole === undefined || (group && group === point) || /^[-+]?\d+[.,]\d{3}$/.test(plain)) {
    throw new Error(
      `Expected an amount such as -1234.50, found ${JSON.stringify(text)}. Write it with two decimals and no currency.`,
    );
  }
  return BigInt(`${sign}${whole.replace(/\D/g, "")}${decimals.padEnd(2, "0")}`);
}

export function money(cents: bigint): string {
  const size = cents < 0n ? -cents : cents;
  return `${cents < 0n ? "-" : ""}${size / 100n}.${String(size % 100n).padStart(2, "0")}`;
}
