import { existsSync, linkSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Scheduler } from "@k3-engine/io-scheduler";
import { Trace } from "@k3-engine/io-scheduler/instruments";
import { Simulation } from "@k3-engine/io-scheduler/simulation";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { k3 } from "../cli.test-support.ts";

async function writeTrace() {
  const sim = new Simulation({ seed: 1 });
  const drives = [sim.drive({ name: "fast", bytesPerSecond: 1e8 }), sim.drive({ name: "slow", bytesPerSecond: 1e7 })];
  const scheduler = new Scheduler({ drives, clock: sim.clock, pool: sim.pool });
  let text = "";
  const trace = new Trace(scheduler, (lines) => {
    text += lines;
  });
  const reads = drives.map((drive, expert) =>
    scheduler.read({ byteLength: 65536, replicas: [{ drive, path: "x", offset: 0 }], tag: { barrier: 0, expert } }),
  );
  await sim.run(Promise.all(reads));
  trace.close();
  const folder = scratchFolder();
  const path = join(folder, "run.jsonl");
  writeFileSync(path, text);
  return { folder, path, text };
}

test("the summary ends with what bounds the run", async () => {
  const { status, stdout } = await k3(["report", (await writeTrace()).path]);
  expect(status).toBe(0);
  expect(stdout).toMatch(/\nThe drives bound this run.*slow landed last in 1 of 1 barrier.*\n$/);
});

test("the page, the export and the JSON come from one call, and replace older files", async () => {
  const { folder, path } = await writeTrace();
  const [html, perfetto] = ["page.html", "perfetto.json"].map((name) => join(folder, name));
  writeFileSync(perfetto, "older");
  const { stdout } = await k3(["report", path, "--html", html, "--perfetto", perfetto, "--json"]);
  expect(JSON.parse(stdout).drives).toMatchObject([{ landedLast: 0 }, { landedLast: 1, bytes: 65536 }]);
  expect(readFileSync(html, "utf8")).toMatch(/<h1>run\.jsonl<\/h1>.*<svg/s);
  const { traceEvents } = JSON.parse(readFileSync(perfetto, "utf8"));
  expect(traceEvents.filter(({ ph }) => ph === "X")).toHaveLength(2);
});

test("the trace is never overwritten, by any of its names", async () => {
  const { folder, path, text } = await writeTrace();
  const [soft, hard, other] = ["soft", "hard", "other"].map((name) => join(folder, name));
  symlinkSync(path, soft);
  linkSync(path, hard);
  for (const flags of [
    ["--html", path],
    ["--perfetto", soft],
    ["--html", hard],
    ["--html", other, "--perfetto", other],
  ]) {
    expect((await k3(["report", path, ...flags])).status).toBe(2);
  }
  expect(readFileSync(path, "utf8")).toBe(text);
});

test("what is not a trace is named, and no output is touched", async () => {
  const { folder, path, text } = await writeTrace();
  const [notes, missing, page] = ["notes.txt", "missing", "page.html"].map((name) => join(folder, name));
  writeFileSync(notes, "hello\n");
  expect(await k3(["report", notes, "--html", path, "--perfetto", page])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(`${notes}: Expected a trace`),
  });
  expect([readFileSync(path, "utf8"), existsSync(page)]).toEqual([text, false]);
  expect((await k3(["report", missing])).stderr).toContain(`Cannot read ${missing} (ENOENT)`);
  expect((await k3(["report", folder])).stderr).toContain(`Cannot read ${folder} (EISDIR)`);
});
