// From a CSV file to its header and rows of text.
import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { getBOMEncoding, TextDecoder } from "@exodus/bytes/encoding-lite.js";
import { parse } from "csv-parse/sync";
import { type Columns, columnsOf, HEADER } from "./columns.ts";
import { isDate } from "./dates.ts";

export interface Row {
  /** Where it starts in the file. */
  readonly line: number;
  readonly cells: readonly string[];
}

export interface Table {
  /** What stands above the header. */
  readonly titles: readonly Row[];
  readonly header: readonly string[];
  readonly columns: Columns;
  /** Without the empty ones. */
  readonly rows: readonly Row[];
  /** Those that a workbook's number formats show. */
  readonly currencies?: readonly string[];
  readonly notes?: readonly string[];
}

export const MAX_TITLE_LINES = 100;
export const MAX_ROW_LENGTH = 10_000;
const STRAY_QUOTE = 'Expected a field that starts with " to end with one. Remove the quote, or write "" inside quotes.';

/** The header is the first line that names the columns, and it decides the delimiter. */
export function readTable(path: string): Table {
  const bytes = readFileSync(path);
  const encoding = getBOMEncoding(bytes) ?? (isUtf8(bytes) ? "utf-8" : "windows-1252");
  const notes = encoding === "windows-1252" ? ["It is not UTF-8, and was read as Windows-1252."] : [];
  const lines = new TextDecoder(encoding).decode(bytes).split(/\r\n?|\n/);
  if (lines[0].includes("\0"))
    throw new Error("Expected text, found zero bytes. Save it as CSV in UTF-8, or as .xlsx.");
  const long = lines.findIndex((line) => line.length > MAX_ROW_LENGTH);
  if (long >= 0) throw new Error(`Line ${long + 1}: Expected at most ${MAX_ROW_LENGTH} characters, found more.`);
  for (const [at, line] of lines.slice(0, MAX_TITLE_LINES + 1).entries()) {
    for (const delimiter of [",", ";", "\t", "|"]) {
      const cellsOf = (text: string): string[] =>
        (
          parse(text, { delimiter, ltrim: delimiter !== "\t", relax_quotes: true, skip_records_with_error: true })[0] ??
          []
        ).map((cell) => cell.trim());
      const header = cellsOf(line);
      const columns = columnsOf(header);
      if (!columns) continue;
      const titles = lines.slice(0, at).map((text, index) => ({ line: index + 1, cells: cellsOf(text) }));
      const rows = rowsOf(lines.slice(at + 1).join("\n"), at + 2, delimiter, header.length);
      return { titles, header, columns, rows, notes };
    }
  }
  throw new Error(`Expected ${HEADER}, found none. Name the columns so.`);
}

function rowsOf(text: string, firstLine: number, delimiter: string, width: number): Row[] {
  // Two stray quotes make one field of all that lies between them: the end of one entry, and the start of another.
  function holdsEntry(cell: string): boolean {
    const parts = cell.split(delimiter);
    const cells = parts.flatMap((part) => part.split("\n"));
    return cells.length > parts.length && parts.length >= width && cells.some((part) => isDate(part.trim()));
  }
  const rows: Row[] = [];
  let line = firstLine;
  try {
    parse(text, {
      delimiter,
      ltrim: delimiter !== "\t",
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
