// From a folder of CSV ledgers to a Markdown report.
import { basename, resolve } from "node:path";
import { parseArgs } from "node:util";
import { review } from "./batch.ts";
import { readFolder } from "./folder.ts";
import { ORDERS } from "./order.ts";
import { writePrivately } from "./private-file.ts";
import { reconcile } from "./reconcile.ts";
import { flawOf, render } from "./report.ts";

const USAGE =
  "Usage: main.ts MODEL LEDGERS REPORT.md [--effort LEVEL] [--max-tokens N] [--order ORDER] [-- FLAGS OF K3 BATCH]";

function main(): number {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { effort: { type: "string" }, "max-tokens": { type: "string" }, order: { type: "string" } },
  });
  const [model, folder, report, ...engineFlags] = positionals;
  const { effort, "max-tokens": limit } = values;
  const order = ORDERS.find((name) => name === values.order);
  if (!report?.endsWith(".md") || !/^[1-9]\d*$/.test(limit ?? "1") || order !== values.order) {
    console.error(USAGE);
    return 2;
  }
  const workFolder = resolve(`${report}.work`);
  const { ledgers, leftOut } = readFolder(folder, [resolve(report), workFolder], order);
  if (leftOut.length > 0) console.error(`Left out, as they are not CSV files: ${leftOut.join(", ")}.`);
  const accounts = ledgers.map(reconcile);

  const maxTokens = limit === undefined ? undefined : Number(limit);
  const answers = review(accounts, { model, workFolder, effort, maxTokens, engineFlags });
  writePrivately(report, render(basename(model), accounts, answers, leftOut));
  const flawed = answers.filter(flawOf).length;
  console.error(`Wrote ${report}. Whole reviews: ${answers.length - flawed} of ${answers.length}.`);
  return flawed > 0 ? 1 : 0;
}

// Node forgets that nohup has asked it to ignore a hang-up.
if (!process.stdout.isTTY && !process.stderr.isTTY) process.on("SIGHUP", () => {});
try {
  process.exitCode = main();
} catch (error) {
  const { message, code } = error as NodeJS.ErrnoException;
  const isUsage = code?.startsWith("ERR_PARSE_ARGS");
  console.error(`month-end: ${message}${isUsage ? `\n${USAGE}` : ""}`);
  process.exitCode = isUsage ? 2 : 1;
}
