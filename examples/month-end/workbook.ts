// From an .xlsx file to a table for each of its sheets.
import { readFileSync } from "node:fs";
import { unzipSync } from "fflate";
import readExcelFile from "read-excel-file/node";
import { currenciesIn } from "./amounts.ts";
import { columnsOf } from "./columns.ts";
import { MAX_ROW_LENGTH, MAX_TITLE_LINES, type Table } from "./table.ts";

const MAX_UNPACKED_MB = 100;
/** The library fills in the empty cells up to the last row and the last column. */
const MAX_CELLS = 10_000_000;

/** A sheet without a header has no table. Empty sheets are left out. */
export async function readWorkbook(path: string): Promise<{ sheet: string; table?: Table }[]> {
  const bytes = readFileSync(path);
  const parts = unpack(bytes);
  if (parts.reduce((sum, [, xml]) => sum + cellsIn(xml), 0) > MAX_CELLS) {
    throw new Error(`Expected at most ${MAX_CELLS} cells up to the last one, found more. Clear the cells far outside.`);
  }
  const currencies = shownCurrencies(parts.find(([name]) => name.endsWith("styles.xml"))?.[1] ?? "");
  const sheets = await readExcelFile(bytes).catch(refuse);
  return sheets.flatMap(({ sheet, data }) => {
    const rows = data
      .map((cells, at) => ({ line: at + 1, cells: cells.map(textOf) }))
      .filter(({ cells }) => cells.some(Boolean));
    const long = rows.find(({ cells }) => cells.join("").length > MAX_ROW_LENGTH);
    if (long) throw new Error(`Line ${long.line}: Expected at most ${MAX_ROW_LENGTH} characters, found more.`);
    for (const [at, { cells: header }] of rows.slice(0, MAX_TITLE_LINES + 1).entries()) {
      const columns = columnsOf(header);
      if (columns)
        return { sheet, table: { titles: rows.slice(0, at), header, columns, rows: rows.slice(at + 1), currencies } };
    }
    return rows.length > 0 ? { sheet } : [];
  });
}

function unpack(bytes: Buffer): [name: string, xml: string][] {
  let total = 0;
  function filter({ originalSize }: { originalSize: number }): boolean {
    total += originalSize;
    return total <= MAX_UNPACKED_MB * 1e6;
  }
  let files: Record<string, Uint8Array>;
  try {
    files = unzipSync(bytes, { filter });
  } catch (cause) {
    refuse(cause);
  }
  if (total > MAX_UNPACKED_MB * 1e6)
    throw new Error(`Expected at most ${MAX_UNPACKED_MB} MB unpacked, found more. Split it.`);
  return Object.entries(files).map(([name, data]) => [
    name,
    name.endsWith(".xml") ? new TextDecoder().decode(data) : "",
  ]);
}

function cellsIn(xml: string): number {
  let [rows, columns] = [0, 0];
  for (const [, letters, row] of xml.matchAll(/ r="([A-Z]+)(\d+)"[^<>]{0,200}(?<!\/)>/g)) {
    rows = Math.max(rows, Number(row));
    columns = Math.max(
      columns,
      [...letters].reduce((column, letter) => 26 * column + letter.charCodeAt(0) - 64, 0),
    );
  }
  return rows * columns;
}

/** A spreadsheet keeps an amount's currency in its number format, as in `#,##0.00 [$€-407]`. */
function shownCurrencies(styles: string): string[] {
  const used = new Set(styles.split(/cellXfs\b/)[1]?.match(/numFmtId="\d+"/g));
  const formats = (styles.match(/numFmt [^<>]{0,500}/g) ?? []).filter((tag) =>
    used.has(/numFmtId="\d+"/.exec(tag)?.[0] ?? ""),
  );
  return formats.flatMap((tag) => currenciesIn(tag.replaceAll("[$", "[")));
}

function textOf(cell: unknown): string {
  if (cell instanceof Date) return cell.toJSON()?.slice(0, 10) ?? "#DATE";
  if (typeof cell !== "number" || Number.isInteger(cell)) return String(cell ?? "").trim();
  // Never with three decimals, which could pass for thousands.
  return cell.toFixed(Math.abs(cell - Number(cell.toFixed(2))) < 1e-5 ? 2 : 6);
}

function refuse(cause: unknown): never {
  const found = "a file that is damaged, has a password or is of another format";
  throw new Error(`Expected a workbook, found ${found}. Save it again as .xlsx, without a password.`, { cause });
}
