import { spawnSync } from "node:child_process";
import {
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { fixture, repository, scratchFolder } from "../../tools/test-data.ts";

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

  writeFileSync(join(folder, "report.md"), "Last month", { mode: 0o644 });
  const report = run();
  expect(report).toContain("| bank.csv | 12500.00 | 4800.00 | -12095.35 | 5204.65 | 0.00 | 1 |");
  expect(report).toContain("| petty-cash.csv | 150.00 | 200.00 | -127.69 | 231.31 | 9.00 | 1 |");
  expect(report).toMatch(/Line 5 .* repeats line 4\.\n\n> \S/);
  expect(report).toMatch(/Line 5 .* should leave 235.30, but the ledger says 244.30\.\n\n> \S/);

  const work = join(folder, "report.md.work");
  const answers = join(work, readdirSync(work)[0], "answers.jsonl");
  const written = [join(folder, "report.md"), join(answers, "../jobs.jsonl")];
  expect(written.map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600]);
  truncateSync(answers, readFileSync(answers).length - 50);
  expect(run()).toBe(report);

  const before = read(answers);
  writeFileSync(join(folder, "ledgers/bank.csv"), read(folder, "ledgers/bank.csv").replace("Payroll", "Wages"));
  expect(run().split("## petty")[1]).toBe(report.split("## petty")[1]);
  expect(read(answers).replace(before, "")).toMatch(/^.+\n$/);

  const refused = spawnSync("/bin/sh", ["-c", cronCommand.replace(" >>", " -- --no-such-flag >>")], {
    env: { HOME, PATH },
  });
  expect([refused.status, read(folder, "log.txt")]).toEqual([1, expect.stringContaining("k3 batch failed")]);
});

test.skipIf(spawnSync("python3", ["-V"]).error)("the launchd entry parses, and runs the same command", () => {
  const script = "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))";
  const { stdout } = spawnSync("python3", ["-c", script], { input: read(here, "local.k3.month-end.plist") });
  expect(JSON.parse(stdout).ProgramArguments).toEqual(["/bin/sh", "-c", cronCommand]);
});
