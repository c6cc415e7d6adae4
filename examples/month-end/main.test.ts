import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { fixture, repository, scratchFolder } from "../../tools/test-data.ts";
import { centsOf, readLedger } from "./ledger.ts";
import { reconcile } from "./reconcile.ts";
import { render } from "./report.ts";

const here = join(repository, "examples/month-end");
const read = (...path) => readFileSync(join(...path), "utf8");
const cronCommand = /^(?:[\d*-]+ ){5}(.*)$/m.exec(read(here, "crontab"))[1];
const PATH = [fixture("stand-ins"), dirname(process.execPath), "/usr/bin", "/bin"].join(":");

test("the cron line writes the report, goes on after a crash, and asks again only for a changed ledger", () => {
  const HOME = join(scratchFolder(), "a home");
  const folder = join(HOME, "Month end");
  mkdirSync(join(HOME, "models"), { recursive: true });
  symlinkSync(repository, join(HOME, "k3"));
  symlinkSync(join(repository, "packages/cli/demo"), join(HOME, "models/Kimi K3"));
  cpSync(join(here, "made-up-ledgers"), join(folder, "ledgers"), { recursive: true });
  const run = () => {
    const { status } = spawnSync("/bin/sh", ["-c", cronCommand], { env: { HOME, PATH } });
    expect(status, read(folder, "log.txt")).toBe(0);
    return read(folder, "report.md");
  };

  const report = run();
  expect(report).toContain("| bank.csv | 12500.00 | 4800.00 | -12095.35 | 5204.65 | 0.00 | 1 |");
  expect(report).toContain("| petty-cash.csv | 150.00 | 200.00 | -127.69 | 231.31 | 9.00 | 1 |");
  expect(report).toMatch(/Line 5 .* repeats line 4\.\n\n> \S/);
  expect(report).toMatch(/Line 5 .* should leave 235.30, but the ledger says 244.30\.\n\n> \S/);

  const work = join(folder, "report.md.work");
  const answers = join(work, readdirSync(work)[0], "answers.jsonl");
  truncateSync(answers, readFileSync(answers).length - 50);
  expect(run()).toBe(report);

  const before = read(answers);
  writeFileSync(join(folder, "ledgers/bank.csv"), read(folder, "ledgers/bank.csv").replace("Payroll", "Wages"));
  expect(run().split("## petty")[1]).toBe(report.split("## petty")[1]);
  expect(read(answers).replace(before, "")).toMatch(/^.+\n$/);
});

test.skipIf(spawnSync("python3", ["-V"]).error)("the launchd entry parses, and runs the same command", () => {
  const script = "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))";
  const { stdout } = spawnSync("python3", ["-c", script], { input: read(here, "local.k3.month-end.plist") });
  expect(JSON.parse(stdout).ProgramArguments).toEqual(["/bin/sh", "-c", cronCommand]);
});

function ledger(text) {
  const path = join(scratchFolder(), "a.csv");
  writeFileSync(path, text);
  return readLedger(path);
}
const HEADER = "date,description,amount,balance\n";

test("amounts are exact, and a bank's export reads like a plain file", () => {
  const amounts = ["0.1", "-1,234.50", "1.234,5", "(12)", "1,234,567", "90071992547409.93"];
  expect(amounts.map(centsOf)).toEqual([10n, -123450n, 123450n, -1200n, 123456700n, 9007199254740993n]);
  const plain = ledger(`${HEADER}2026-11-01,a;b,0.10,0.10\n2026-11-02,c,1000.20,1000.30`);
  const exported = ledger(
    '\uFEFFStatement\r\n\r\n"Amount";"Date";"Description";"Balance"\r\n1.000,20;2026/11/2;c;1.000,30\r\n0,10;2026/11/1;"a;b";0,10\r\n',
  );
  expect(exported.entries.map(({ line, ...entry }) => entry)).toEqual(plain.entries.map(({ line, ...entry }) => entry));
  expect(reconcile(exported)).toMatchObject({ findings: [], totals: { in: "1000.30", unexplained: "0.00" } });
});

test.each([
  ["01/02/2026,a,1,1", '"01/02/2026"'],
  ["2026-02-30,a,1,1", '"2026-02-30"'],
  ['2026-02-01,a,"1,234",1', '"1,234"'],
  ["2026-02-01,a,1,1.234", '"1.234"'],
  ["2026-02-01,a,1,50,1", "5"],
])("%s stops with its line", (row, found) => {
  expect(() => ledger(`${HEADER}\n${row}\n`)).toThrow(new RegExp(`a.csv: Line 3: Expected .*, found ${found}\\.`));
});

test("text stays text, and a review that is not whole says so", () => {
  const account = reconcile(ledger(`${HEADER}2026-11-01,a,1,1\n2026-11-02,"<b>\n# [x](y)",1,5`));
  const choice = { finish_reason: "length", message: { content: "1. ![a](http://b)\n---\n\x1b<img>" } };
  const answers = [{ response: { body: { choices: [choice] } } }, { error: { message: "Too long." } }, undefined];
  const report = render("demo", [{ ...account, name: "a|b" }, account, account], answers);
  expect(report).toContain("| a\\|b | 0.00 |");
  expect(report).toContain("(\\<b\\> \\# \\[x\\](y), 1.00)");
  expect(report).toContain("> 1\\. !\\[a\\](http\\://b)\n>\n> \\---\n>\n> \\<img\\>\n");
  expect(report.match(/^\*\*[^.:]+/gm)).toEqual([
    "**The review was cut short",
    "**The review failed",
    "**No review yet",
  ]);
});
