// Kills, starves and weighs the built `k3 batch` on the demo model, and prints Markdown. See README.md.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { table } from "../../packages/diagnostics/src/format.ts";
import { comparable, completionJob, mixedJobs, seeded } from "../../packages/server/src/jobs/jobs.test-support.ts";
import { fixture } from "../../tools/fixtures.ts";
import { isolateSettings, k3, scratchFolder, start } from "../drives/k3.ts";
import { printSections } from "../drives/sections.ts";
import { invoices } from "./invoices.ts";

const KILLS = 50;
const DISK_KIB = [16, 48, 96, 144];
const REPORT_PEAK = "data:text/javascript,process.on('exit',()=>console.error('peak',process.resourceUsage().maxRSS))";

const command = (input: string, output: string): string[] => ["batch", "demo", input, "--out", output, "--backend=cpu"];
const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;
const linesIn = (path: string): number => (existsSync(path) ? readFileSync(path, "utf8").split("\n").length - 1 : 0);

/** Writes the jobs, and answers them undisturbed. */
async function reference(folder: string, jobs: string): Promise<{ input: string; want: string[] }> {
  const [input, output] = [join(folder, "in.jsonl"), join(folder, "undisturbed.jsonl")];
  writeFileSync(input, jobs);
  await k3(command(input, output));
  return { input, want: comparable(output) };
}

async function finish(input: string, output: string, want: string[]): Promise<void> {
  await k3(command(input, output));
  assert.deepEqual(comparable(output), want);
  const beside = readdirSync(dirname(output)).filter((name) => name.startsWith(`${basename(output)}.`));
  assert.deepEqual(beside, []);
}

async function kills({ seed }: { seed: number }): Promise<string> {
  using folder = scratchFolder();
  const { input, want } = await reference(folder.path, mixedJobs(400, 60));
  const output = join(folder.path, "out.jsonl");
  const journal = `${output}.k3-journal`;
  const random = seeded(seed);
  const seen = { midAnswer: 0, afterResults: 0 };
  for (let kill = 0; kill < KILLS; kill++) {
    const [bytes, results] = [sizeOf(journal), linesIn(output)];
    const { child, outcome } = start(command(input, output));
    // One kill in five falls on the start. The others wait for a new token, however slow the machine is.
    if (kill % 5 === 0) await sleep(random(800));
    else {
      while (sizeOf(journal) <= bytes && child.exitCode === null) await sleep(1);
      await sleep(random(100));
    }
    child.kill("SIGKILL");
    assert.equal((await outcome).status, null, `The batch ended before kill ${kill + 1}. Give it more jobs.`);
    if (linesIn(journal) > 1) seen.midAnswer++;
    if (linesIn(output) > results) seen.afterResults++;
  }
  const done = linesIn(output);
  await finish(input, output, want);
  return (
    `${KILLS} SIGKILLs (seed ${seed}): ${seen.midAnswer} left tokens in the journal, ${seen.afterResults} came after ` +
    `new results, and ${done} jobs were done by the last. All ${want.length} results equal the undisturbed run's, each once.`
  );
}

async function fullDisk(): Promise<string> {
  using folder = scratchFolder();
  using disk = scratchFolder();
  const { input, want } = await reference(folder.path, mixedJobs(100, 30));
  const output = join(disk.path, "out.jsonl");
  const mount = (options: string): boolean =>
    spawnSync("mount", ["-t", "tmpfs", "-o", options, "tmpfs", disk.path]).status === 0;
  const isMounted = process.getuid?.() === 0 && mount("size=4k");
  const unmount = (): void => void (isMounted && spawnSync("umount", [disk.path]));
  process.prependListener("exit", unmount);
  try {
    const rows: string[][] = [];
    for (const kib of DISK_KIB) {
      if (isMounted) assert.ok(mount(`remount,size=${kib}k`));
      const limit = isMounted ? [] : ["sh", "-c", `ulimit -f ${2 * kib}; exec "$@"`, "sh"];
      const { status, stderr } = await start(command(input, output), limit).outcome;
      const [, file, code] = /Cannot write (.*): no space is left \((\w+)\)/.exec(stderr) ?? assert.fail(stderr);
      assert.equal(status, 1);
      rows.push([`${kib} KiB`, basename(file), code, `${linesIn(output)}`]);
    }
    if (isMounted) assert.ok(mount("remount,size=16m"));
    await finish(input, output, want);
    return (
      `${table([isMounted ? "Size of the tmpfs" : "ulimit -f", "Failed on", "Error", "Jobs done"], rows)}\n\n` +
      `With room again, all ${want.length} results equal the undisturbed run's, each once.`
    );
  } finally {
    process.off("exit", unmount);
    unmount();
  }
}

async function memory(): Promise<string> {
  using folder = scratchFolder();
  const rows: string[][] = [];
  for (const count of [1000, 10_000]) {
    const [input, output] = [join(folder.path, `${count}.jsonl`), join(folder.path, `${count}.out.jsonl`)];
    const job = (at: number): string => completionJob(`job-${at}`, `Entry ${at}:`, { max_tokens: 4 });
    writeFileSync(input, Array.from({ length: count }, (_, at) => job(at)).join("\n"));
    const { stderr } = await k3(command(input, output), ["env", `NODE_OPTIONS=--import=${REPORT_PEAK}`]);
    assert.equal(linesIn(output), count);
    const bytes = 1024 * Number(/^peak (\d+)/m.exec(stderr)?.[1]);
    rows.push([`${count}`, `${(bytes / 1e6).toFixed(0)} MB`, `${(bytes / count / 1e3).toFixed(0)} kB`]);
  }
  return table(["Jobs", "Peak resident memory", "A job"], rows);
}

const { values, positionals } = parseArgs({ allowPositionals: true, options: { seed: { type: "string" } } });
isolateSettings();
process.env.PATH = fixture("stand-ins") + delimiter + process.env.PATH;
await printSections(
  {
    kills: ["Kills", kills],
    "full-disk": ["A full disk", fullDisk],
    memory: ["Memory", memory],
    invoices: ["Invoices", invoices],
  },
  positionals.length > 0 ? positionals : ["kills", "full-disk", "memory"],
  { seed: Number(values.seed ?? 1) },
);
