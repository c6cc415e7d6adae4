// Accounts for every file of the folder: it is read, refused or named as left out.
import { readdirSync, statSync } from "node:fs";
import { join, parse, resolve } from "node:path";
import { type Ledger, readLedger } from "./ledger.ts";
import type { Order } from "./order.ts";

const MAX_LEDGERS = 1000;
const MAX_LEDGER_MB = 10;
const MAX_TOTAL_MB = 100;
const READABLE = /\.[ct]sv$/i;
const OTHER_LEDGER = /\.(xls[xmb]?|ods|numbers|ofx|qfx|qif)$/i;
/** The system's own files, and the lock of an open workbook. */
const HIDDEN = /^(\.|~\$)/;

/** Throws with the problems of all files at once. `own` are the paths that this program writes. */
export function readFolder(
  folder: string,
  own: readonly string[],
  order?: Order,
): { ledgers: Ledger[]; leftOut: string[] } {
  const names = readdirSync(folder).filter((name) => !HIDDEN.test(name) && !own.includes(resolve(folder, name)));
  const paths = names
    .sort()
    .filter((name) => READABLE.test(name))
    .map((name) => join(folder, name));
  const leftOut = names.filter((name) => !READABLE.test(name));
  const totalMb = paths.reduce((sum, path) => sum + statSync(path).size / 1e6, 0);
  if (paths.length > MAX_LEDGERS || totalMb > MAX_TOTAL_MB) {
    throw new Error(
      `Expected at most ${MAX_LEDGERS} ledgers and ${MAX_TOTAL_MB} MB in ${folder}, found ${paths.length} and ` +
        `${Math.ceil(totalMb)} MB. Split the folder.`,
    );
  }

  const exported = new Set(paths.map((path) => parse(path).name));
  const problems = leftOut
    .filter((name) => OTHER_LEDGER.test(name) && !exported.has(parse(name).name))
    .map((name) => `${join(folder, name)}: Expected CSV. Save it as ${parse(name).name}.csv, or move it away.`);
  if (paths.length === 0) problems.push(`Expected .csv files in ${folder}, found none. Check the path.`);
  const ledgers: Ledger[] = [];
  for (const path of paths) {
    try {
      const found = statSync(path);
      if (!found.isFile() || found.size > MAX_LEDGER_MB * 1e6) {
        throw new Error(`${path}: Expected a file of at most ${MAX_LEDGER_MB} MB. Split it, or move it away.`);
      }
      ledgers.push(readLedger(path, order));
    } catch (error) {
      problems.push((error as Error).message);
    }
  }
  if (problems.length > 0) throw new Error(problems.join("\n"));
  return { ledgers, leftOut };
}
