// From a CSV file to its header and rows of text.
import { readFileSync } from "node:fs";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { parse } from "csv-parse/sync";
import { parseDate } from "./values.ts";

export interface Row {
  /** Where it starts in the file. */
  readonly line: number;
  readonly cells: readonly string[];
}

export interface Table {
  /** In lower case. */
  readonly header: readonly string[];
  /** Without the empty ones. */
  readonly rows: readonly Row[];
}

const MAX_TITLE_LINES = 100;
const MAX_ROW_LENGTH = 10_000;
const STRAY_QUOTE = 'Expected a field that starts with " to end with one. Remove the quote, or write "" inside quotes.';

/** The header is the first line that names each of `columns` once, and it decides the delimiter. */
export function readTable(path: string, columns: readonly string[]): Table {
  const lines = readText(path).split(/\r\n?|\n/);
  const long = lines.findIndex((line) => line.length > MAX_ROW_LENGTH);
  if (long >= 0) throw new Error(`Line ${long + 1}: Expected at most ${MAX_ROW_LENGTH} characters, found more.`);
  for (const [at, line] of lines.slice(0, MAX_TITLE_LINES + 1).entries()) {
    for (const delimiter of [",", ";", "\t"]) {
      const [cells = []] = parse(line.toLowerCase(), { delimiter, relax_quotes: true, skip_records_with_error: true });
      const header = cells.map((cell) => cell.trim());
      if (columns.every((name) => header.filter((other) => other === name).length === 1)) {
        return { header, rows: rowsOf(lines.slice(at + 1).join("\n"), at + 2, delimiter, header.length) };
      }
    }
  }
  throw new Error(`Expected a header with each of ${columns.join(", ")} once, found none. Name the columns so.`);
}

function readText(path: string): string {
  const bytes = readFileSync(path);
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new Error("Expected UTF-8, found other bytes. Save it as UTF-8.", { cause });
  }
}

function rowsOf(text: string, firstLine: number, delimiter: string, width: number): Row[] {
  // Two stray quotes make one field of all that lies between them: the end of one entry, and the start of another.
  function holdsEntry(cell: string): boolean {
    const parts = cell.split(delimiter);
    const cells = parts.flatMap((part) => part.split("\n"));
    return cells.length > parts.length && parts.length >= width && cells.some((part) => parseDate(part.trim()));
  }
  const rows: Row[] = [];
  let line = firstLine;
  try {
    parse(text, {
      delimiter,
      record_delimiter: "\n",
      relax_column_count: true,
      relax_quotes: true,
      on_record(record, { lines }) {
        const cells = record.map((cell) => cell.trim());
        if (cells.some(holdsEntry)) throw new Error(STRAY_QUOTE);
        if (cells.join("").length > MAX_ROW_LENGTH) {
          throw new Error(`Expected at most ${MAX_ROW_LENGTH} characters, found more.`);
        }
        if (cells.some(Boolean)) rows.push({ line, cells });
        line = firstLine + lines;
        return null;
      },
    });
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    throw new Error(`Line ${line}: ${code === "CSV_QUOTE_NOT_CLOSED" ? STRAY_QUOTE : message}`, { cause });
  }
  return rows;
}
