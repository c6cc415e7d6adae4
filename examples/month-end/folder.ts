// Accounts for every file of the folder: it is read, refused or named as left out.
import { readdirSync, statSync } from "node:fs";
import { basename, join, parse, resolve } from "node:path";
import { HEADER } from "./columns.ts";
import { type Ledger, ledgerOf, type ReadOptions } from "./ledger.ts";
import { readTable } from "./table.ts";
import { readWorkbook } from "./workbook.ts";

const MAX_LEDGERS = 1000;
const MAX_LEDGER_MB = 10;
const MAX_TOTAL_MB = 100;
const TEXT = /\.[ct]sv$/i;
const WORKBOOK = /\.xls[xm]$/i;
const OTHER_LEDGER = /\.(xlsb?|ods|numbers|ofx|qfx|qif)$/i;
/** The system's own files, and the lock of an open workbook. */
const HIDDEN = /^(\.|~\$)/;

export interface Folder {
  readonly ledgers: Ledger[];
  readonly leftOut: string[];
}

/** Rejects with the problems of all files at once. `own` are the paths that this program writes. */
export async function readFolder(folder: string, own: readonly string[], options: ReadOptions = {}): Promise<Folder> {
  const names = readdirSync(folder).filter((name) => !HIDDEN.test(name) && !own.includes(resolve(folder, name)));
  const stemsOf = (kind: RegExp): Set<string> =>
    new Set(names.filter((name) => kind.test(name)).map((name) => parse(name).name));
  const [texts, workbooks] = [stemsOf(TEXT), stemsOf(WORKBOOK)];
  // A workbook beside its export would count twice.
  const isRead = (name: string): boolean => TEXT.test(name) || (WORKBOOK.test(name) && !texts.has(parse(name).name));
  const paths = names
    .sort()
    .filter(isRead)
    .map((name) => join(folder, name));
  const leftOut = names.filter((name) => !isRead(name));
  const totalMb = paths.reduce((sum, path) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0) / 1e6, 0);
  if (paths.length > MAX_LEDGERS || totalMb > MAX_TOTAL_MB) {
    throw new Error(
      `Expected at most ${MAX_LEDGERS} ledgers and ${MAX_TOTAL_MB} MB in ${folder}, found ${paths.length} and ` +
        `${Math.ceil(totalMb)} MB. Split the folder.`,
    );
  }

  const problems = leftOut
    .filter((name) => OTHER_LEDGER.test(name) && ![texts, workbooks].some((stems) => stems.has(parse(name).name)))
    .map((name) => `${join(folder, name)}: Expected .xlsx or .csv. Save it as one of them, or move it away.`);
  if (paths.length === 0) problems.push(`Expected .xlsx or .csv files in ${folder}, found none. Check the path.`);
  const ledgers: Ledger[] = [];
  async function attempt(place: string, read: () => unknown): Promise<void> {
    try {
      await read();
    } catch (error) {
      problems.push(...(error as Error).message.split("\n").map((problem) => `${place}: ${problem}`));
    }
  }

  async function read(path: string): Promise<unknown> {
    const found = statSync(path);
    if (!found.isFile() || found.size > MAX_LEDGER_MB * 1e6) {
      throw new Error(`Expected a file of at most ${MAX_LEDGER_MB} MB. Split it, or move it away.`);
    }
    if (TEXT.test(path)) return ledgers.push(ledgerOf(basename(path), readTable(path), options));
    const sheets = await readWorkbook(path);
    const count = sheets.filter(({ table }) => table).length;
    if (count === 0) throw new Error(`Expected ${HEADER}, found none. Name the columns so.`);
    for (const { sheet, table } of sheets) {
      const place = table && count === 1 ? path : `${path}, ${sheet}`;
      if (table) await attempt(place, () => ledgers.push(ledgerOf(basename(place), table, options)));
      else leftOut.push(`the sheet ${sheet} of ${basename(path)}`);
    }
  }

  for (const path of paths) await attempt(path, () => read(path));
  if (ledgers.length > MAX_LEDGERS)
    problems.push(`Expected at most ${MAX_LEDGERS} ledgers, found more. Split ${folder}.`);
  if (problems.length > 0) throw new Error(problems.join("\n"));
  return { ledgers: withCurrency(ledgers), leftOut };
}

/** A ledger that names no currency has that of the others, if they agree. */
function withCurrency(ledgers: Ledger[]): Ledger[] {
  const [currency, other] = new Set(ledgers.flatMap(({ currency }) => currency ?? []));
  if (!currency || other) return ledgers;
  const note = `It names no currency, and is taken to be in ${currency} like the others.`;
  return ledgers.map((ledger) => (ledger.currency ? ledger : { ...ledger, currency, notes: [...ledger.notes, note] }));
}
