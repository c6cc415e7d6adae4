// From a folder of CSV ledgers to a Markdown report.
import { readdirSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { review } from "./batch.ts";
import { readLedger } from "./ledger.ts";
import { reconcile } from "./reconcile.ts";
import { flawOf, render } from "./report.ts";

const USAGE = "Usage: main.ts MODEL LEDGERS REPORT.md [--effort LEVEL] [--max-tokens N] [-- FLAGS OF K3 BATCH]";

function main(): number {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { effort: { type: "string" }, "max-tokens": { type: "string", default: "4096" } },
  });
  const [model, folder, report, ...engineFlags] = positionals;
  if (!report?.endsWith(".md") || !/^[1-9]\d*$/.test(values["max-tokens"])) {
    console.error(USAGE);
    return 2;
  }
  // macOS leaves a hidden "._" twin of each file on some drives.
  const names = readdirSync(folder).filter((name) => /^[^.].*\.csv$/i.test(name));
  if (names.length === 0) throw new Error(`Expected .csv files in ${folder}, found none. Check the path.`);
  const accounts = names.sort().map((name) => reconcile(readLedger(join(folder, name))));

  const [workFolder, maxTokens] = [resolve(`${report}.work`), Number(values["max-tokens"])];
  const answers = review(accounts, { model, workFolder, effort: values.effort, maxTokens, engineFlags });
  writeFileSync(report, render(basename(model), accounts, answers), { mode: 0o600 });
  const flawed = answers.filter(flawOf).length;
  console.error(`Wrote ${report}. Whole reviews: ${answers.length - flawed} of ${answers.length}.`);
  return flawed > 0 ? 1 : 0;
}

try {
  process.exitCode = main();
} catch (error) {
  const { message, code } = error as NodeJS.ErrnoException;
  const isUsage = code?.startsWith("ERR_PARSE_ARGS");
  console.error(`month-end: ${message}${isUsage ? `\n${USAGE}` : ""}`);
  process.exitCode = isUsage ? 2 : 1;
}
