// From a folder of ledgers to a report in Markdown and PDF.
import { mkdirSync, rmSync } from "node:fs";
import { constants } from "node:os";
import { basename, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import type { BatchEnd } from "@k3-engine/server";
import { CURRENCIES, DECIMALS } from "./amounts.ts";
import { review } from "./batch.ts";
import { DATE_ORDERS } from "./dates.ts";
import { readFolder } from "./folder.ts";
import { markdownOf } from "./markdown.ts";
import { ORDERS } from "./order.ts";
import { pdfOf } from "./pdf.ts";
import { writePrivately } from "./private-file.ts";
import { reconcile } from "./reconcile.ts";
import { type Facts, headlineOf, reportOf } from "./report.ts";

const USAGE = `Usage: main.ts MODEL LEDGERS REPORT.md [--effort LEVEL] [--max-tokens N] [--on-done COMMAND] [--currency CODE]
  [--dates ${DATE_ORDERS.join("|")}] [--decimal ${DECIMALS.join("|")}] [--order ${ORDERS.join("|")}] [-- FLAGS OF K3 BATCH]`;
const FLAGS = ["effort", "max-tokens", "on-done", "currency", "dates", "decimal", "order"];
const OPTIONS = Object.fromEntries(FLAGS.map((flag) => [flag, { type: "string" } as const]));
/** Of each ledger. Nobody reads further, and the Markdown has them all. */
const MOST_FINDINGS_IN_PDF = 25;

type Ending = Omit<BatchEnd, "seconds">;
class UsageError extends Error {}

async function main(signal: AbortSignal): Promise<Ending> {
  const { values, positionals } = parseArgs({ allowPositionals: true, options: OPTIONS });
  const [model, folder, report, ...engineFlags] = positionals;
  function choice<T extends string>(
    flag: string,
    choices: readonly T[],
    expected = choices.join(" or "),
  ): T | undefined {
    if (values[flag] === undefined || choices.includes(values[flag] as T)) return values[flag] as T | undefined;
    throw new UsageError(`Expected --${flag} to be ${expected}, found "${values[flag]}".`);
  }
  const { effort, "max-tokens": limit } = values;
  if (!report?.endsWith(".md")) throw new UsageError("Expected a model, a folder and a report that ends in .md.");
  if (!/^[1-9]\d*$/.test(limit ?? "1")) throw new UsageError("Expected --max-tokens to be a whole number, 1 or more.");
  if (engineFlags.some((flag) => flag.startsWith("--on-done"))) {
    throw new UsageError("Give --on-done before the --, or it would run before the report is written.");
  }
  const [workFolder, pdf] = [resolve(`${report}.work`), report.replace(/md$/, "pdf")];
  const { ledgers, leftOut } = await readFolder(folder, [resolve(report), resolve(pdf), workFolder], {
    order: choice("order", ORDERS),
    dates: choice("dates", DATE_ORDERS),
    decimal: choice("decimal", DECIMALS),
    currency: choice("currency", CURRENCIES, "a code such as EUR"),
  });
  if (leftOut.length > 0) console.error(`Left out, as they were not read as ledgers: ${leftOut.join(", ")}.`);
  const accounts = reconcile(ledgers);

  const maxTokens = limit === undefined ? undefined : Number(limit);
  const outcomes = await review(accounts, { model, workFolder, effort, maxTokens, engineFlags, signal });
  await write({ model: basename(model), accounts, outcomes, leftOut }, report, pdf, workFolder);
  const [jobs, failed] = [outcomes.length, outcomes.filter(({ flaw }) => flaw).length];
  console.error(`Wrote ${report} and ${pdf}.`);
  return {
    exitStatus: failed > 0 ? 1 : 0,
    message: `${headlineOf(accounts)} Whole reviews: ${jobs - failed} of ${jobs}.`,
    output: pdf,
    summary: { jobs, failed, unfinished: 0, cut: 0, cutByDefault: 0, earlier: 0 },
  };
}

async function write(facts: Facts, report: string, pdf: string, workFolder: string): Promise<void> {
  const plots = join(workFolder, "plots");
  rmSync(plots, { recursive: true, force: true });
  mkdirSync(plots, { mode: 0o700 });
  let count = 0;
  function save(svg: string): string {
    writePrivately(join(plots, `${++count}.svg`), svg);
    return `<${encodeURIComponent(basename(workFolder))}/plots/${count}.svg>`;
  }
  writePrivately(report, markdownOf(reportOf(facts), save));
  writePrivately(pdf, await pdfOf(reportOf(facts, MOST_FINDINGS_IN_PDF), "Month-end review"));
}

const stop = new AbortController();
for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => stop.abort(name));
// Node forgets that nohup has asked it to ignore a hang-up.
if (!process.stdout.isTTY && !process.stderr.isTTY) process.on("SIGHUP", () => {});

const ending = await main(stop.signal).catch((error): Ending => {
  const signal = constants.signals[stop.signal.reason as NodeJS.Signals];
  if (signal) return { exitStatus: 128 + signal, message: "Stopped. The same command goes on." };
  const isUsage = error instanceof UsageError || error.code?.startsWith?.("ERR_PARSE_ARGS");
  return { exitStatus: isUsage ? 2 : 1, message: error.message };
});
console.error(`month-end: ${ending.message}${ending.exitStatus === 2 ? `\n${USAGE}` : ""}`);
process.exitCode = ending.exitStatus;
try {
  // Read leniently, since a mistake in another flag is an end to be told of too.
  const command = parseArgs({ options: OPTIONS, strict: false }).values["on-done"];
  if (typeof command === "string") {
    // It brings the whole runtime with it, which nothing else here needs.
    const { runOnDone } = await import("@k3-engine/server");
    runOnDone(command, { ...ending, seconds: process.uptime() });
  }
} catch (error) {
  console.error(`month-end: ${(error as Error).message.replace("`onDone`", "--on-done")}`);
  process.exitCode ||= 1;
}
