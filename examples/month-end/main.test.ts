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
  const run = (flags = "") => {
    const { status } = spawnSync("/bin/sh", ["-c", cronCommand.replace(" >>", ` ${flags} >>`)], {
      env: { HOME, PATH },
    });
    expect(status, read(folder, "log.txt")).toBe(0);
    return read(folder, "report.md");
  };

  const told = `--on-done 'echo "$K3_OUTCOME $K3_OUTPUT" > "$HOME/told"'`;
  writeFileSync(join(folder, "report.md"), "Last month", { mode: 0o644 });
  const report = run();
  expect(report).toContain("| bank.csv | 12,500.00 | 4,800.00 | -12,095.35 | 0.00 | 5,204.65 |");
  expect(report).toContain("| petty-cash.csv | 150.00 | 200.00 | -127.69 | 9.00 | 231.31 |");
  expect(report).toMatch(/line 4\) comes again on line 5 .*\n +- \*\*Likely cause/);
  expect(report).toMatch(/line 5\) should leave 235.30, but the ledger says 244.30/);

  const work = join(folder, "report.md.work");
  const answers = join(work, readdirSync(work).sort()[0], "answers.jsonl");
  const written = [join(folder, "report.md"), join(folder, "report.pdf"), join(answers, "../jobs.jsonl")];
  expect(written.map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
  truncateSync(answers, readFileSync(answers).length - 50);
  expect(run(told)).toBe(report);
  expect(read(HOME, "told")).toBe(`done ${join(folder, "report.pdf")}\n`);

  const before = read(answers);
  writeFileSync(join(folder, "ledgers/bank.csv"), read(folder, "ledgers/bank.csv").replace("Payroll", "Wages"));
  expect(run().split("## petty")[1]).toBe(report.split("## petty")[1]);
  expect(read(answers).replace(before, "")).toMatch(/^.+\n$/);

  const refused = spawnSync("/bin/sh", ["-c", cronCommand.replace(" >>", ` ${told} -- --no-such-flag >>`)], {
    env: { HOME, PATH },
  });
  expect([refused.status, read(folder, "log.txt")]).toEqual([1, expect.stringContaining("k3 batch failed")]);
  expect(read(HOME, "told")).toBe("failed \n");
});

test.skipIf(spawnSync("python3", ["-V"]).error)("the launchd entry parses, and runs the same command", () => {
  const script = "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))";
  const { stdout } = spawnSync("python3", ["-c", script], { input: read(here, "local.k3.month-end.plist") });
  expect(JSON.parse(stdout).ProgramArguments).toEqual(["/bin/sh", "-c", cronCommand]);
});
