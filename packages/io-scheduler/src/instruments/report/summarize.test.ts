import { expect, test } from "vitest";
import { linesOf, traced } from "../traced.test-support.ts";
import { summaryToHtml } from "./html.ts";
import { traceToPerfetto } from "./perfetto.ts";
import { summarizeTrace } from "./summarize.ts";
import { summaryToText } from "./wording.ts";

const BYTES = 1 << 16;
const near = (value: number) => expect.closeTo(value, 2);
const driveTaking = (ms: number, name?: string) => ({ name, bytesPerSecond: (1000 * BYTES) / ms });
const lastLine = (text: string) => text.trimEnd().split("\n").at(-1);

/** Three passes of two barriers. In each, the drives land after 2, 10 and 4 ms. */
async function plantedRun({ spans = true, computeMs = 3, slowName = "slow" } = {}) {
  const run = traced([driveTaking(2, "fast"), driveTaking(10, slowName), driveTaking(4, "middle")]);
  const { sim, read } = run;
  const span: typeof run.span = spans ? run.span : async (_name, _details, work) => void (await work());
  async function pass(index: number, rows: number) {
    await read(BYTES / 2, [0]);
    for (const layer of [0, 1]) {
      const barrier = 2 * index + layer;
      await sim.sleep(5);
      await span("barrier", { barrier, layer, rows }, async () => {
        await Promise.all([0, 1, 2].map((expert) => read(BYTES, [expert], { barrier, layer, expert })));
        await sim.sleep(computeMs);
      });
    }
  }
  await sim.run(span("load", {}, () => read(BYTES, [0]).then(() => sim.sleep(18))));
  for (const [i, rows] of [7, 1, 1].entries()) await sim.run(span("pass", { rows }, () => pass(i, rows)));
  await sim.run(sim.sleep(4));
  run.trace.close();
  return run.chunks;
}

test("the time is divided as it was spent, and the planted slow drive is named", async () => {
  const summary = await summarizeTrace(await plantedRun());
  expect(summary).toMatchObject({
    complete: true,
    totalMs: near(135),
    time: {
      loadMs: near(20),
      waitMs: near(63),
      expertComputeMs: near(18),
      otherComputeMs: near(30),
      outsideMs: near(4),
    },
    passes: {
      prompt: { passes: 1, rows: 7, totalMs: near(37), waitMs: near(21), bytes: 6.5 * BYTES },
      oneRow: { passes: 2, rows: 2, totalMs: near(74), expertComputeMs: near(12), otherComputeMs: near(20) },
    },
    drives: [
      { name: "fast", loadBytes: BYTES, bytes: 7.5 * BYTES, landedLast: 0, busyShare: near(15 / 115) },
      { name: "slow", share: 6 / 19.5, landedLast: 6, meanGapMs: near(6), bytesPerBusySecond: near(100 * BYTES) },
      { name: "middle", loadBytes: 0, landedLast: 0, busyShare: near(24 / 115) },
    ],
    barriers: 6,
    repeatedExperts: { count: 0 },
    faults: { count: 0 },
  });
  expect(summary.slowestBarriers.map(({ rows }) => rows)).toEqual([1, 1, 1, 1, 7, 7]);
  expect(summary.plots.timeline.bytes[1].reduce((sum, bytes) => sum + bytes)).toBeCloseTo(6 * BYTES);
  expect(lastLine(summaryToText(summary))).toMatch(/^The drives bound.*55%.*slow landed last in 6 of 6 barriers, 6 ms/);
});

test("slow compute is not blamed on the drives", async () => {
  const summary = await summarizeTrace(await plantedRun({ computeMs: 100 }));
  expect(lastLine(summaryToText(summary))).toMatch(/^Compute bounds this run: it took 90%/);
});

test("without spans, barriers come from the tags", async () => {
  const summary = await summarizeTrace(await plantedRun({ spans: false }));
  expect(summary.time).toMatchObject({ loadMs: 0, waitMs: near(65), expertComputeMs: 0, outsideMs: near(70) });
  expect(summary.drives[1]).toMatchObject({ landedLast: 6, meanGapMs: near(6) });
});

test("a killed run is summarized as far as it went", async () => {
  const text = (await plantedRun()).join("");
  const summary = await summarizeTrace([text.slice(0, text.lastIndexOf('"pass"'))]);
  expect(summary).toMatchObject({ complete: false, barriers: 6, passes: { oneRow: { passes: 1 } } });
  expect(summaryToText(summary)).toContain("killed");
});

test("an expert read twice in a pass is found; one read in parts, or in two passes, is not", async () => {
  const { sim, read, span, chunks } = traced([driveTaking(1)]);
  const inParts = (barrier: number, expert: number) =>
    Promise.all([1, 2].map(() => read(BYTES, [0], { barrier, layer: 4, expert })));
  const passes = [
    () => Promise.all([inParts(0, 8), inParts(0, 9)]),
    () => Promise.all([inParts(1, 8), inParts(1, 9), inParts(1, 9)]),
    () => Promise.all([inParts(2, 8), inParts(3, 8)]),
  ];
  for (const pass of passes) await sim.run(span("pass", { rows: 1 }, pass));
  await sim.run(sim.sleep(1100));
  expect((await summarizeTrace(chunks)).repeatedExperts.examples).toEqual([
    { pass: 2, layer: 4, expert: 9 },
    { pass: 3, layer: 4, expert: 8 },
  ]);
});

test("a cancelled prefetch is waste, and one that landed in time holds no barrier up", async () => {
  const { sim, scheduler, request, trace, chunks } = traced([driveTaking(1)]);
  const [used, unused] = [1, 2].map((n) => scheduler.prefetch(request(n * BYTES, [0], { barrier: 0, expert: n })));
  await sim.run(sim.sleep(50));
  unused.cancel();
  await sim.run(used.demand());
  trace.close();
  expect(await summarizeTrace(chunks)).toMatchObject({
    prefetch: { bytes: 3 * BYTES, wastedBytes: 2 * BYTES },
    time: { waitMs: 0 },
    drives: [{ landedLast: 0 }],
  });
});

test("a failing drive is listed, and its failed pieces are not counted as read", async () => {
  const { sim, read, drives, trace, chunks } = traced([driveTaking(1, "broken"), driveTaking(1)]);
  drives[0].fault = "error";
  await sim.run(Promise.all(Array.from({ length: 8 }, () => read(BYTES, [0, 1]))));
  trace.close();
  const summary = await summarizeTrace(chunks);
  expect(summary.drives.map(({ bytes }) => bytes)).toEqual([0, 8 * BYTES]);
  expect(summaryToText(summary)).toMatch(/broken .*simulated error/);
});

test("a flood of bad copies does not hide that the drive went down", async () => {
  const kinds = [...Array(50).fill("badCopy"), "failed", "recovered"];
  const faults = kinds.map((kind, atMs) => ({ type: "fault", kind, atMs, drive: 0 }));
  const text = summaryToText(await summarizeTrace(linesOf(["a"], faults)));
  expect(text).toMatch(/failed\n.*recovered\n.*51 faults, of which 11 are listed/s);
});

test("names stay text, in the page and on a terminal", async () => {
  const name = '<img src=x>"\x1b[2J';
  const summary = await summarizeTrace(await plantedRun({ slowName: name }));
  const page = summaryToHtml(summary, { title: `</title><script>` });
  expect(page).toContain("&#60;img src=x&#62;&#34;");
  expect(page).not.toMatch(/<img|<script|https?:|NaN|undefined|Infinity/);
  expect(page + summaryToText(summary)).not.toContain("\x1b");
});

test("a trace with no reads has a summary and a page", async () => {
  const summary = await summarizeTrace(linesOf(["a"], []));
  expect(summaryToHtml(summary) + summaryToText(summary)).not.toMatch(/NaN|undefined|Infinity/);
});

test("a night's trace is counted in full, and its page is small", async () => {
  const records = Array.from({ length: 20_000 }, (_, i) => {
    const read = { read: i, barrier: i, layer: i % 92, bytes: 1e6, startMs: 1500 * i, endMs: 1500 * i + 900 };
    return [
      { type: "piece", drive: i % 4, priority: "demand", ...read },
      { type: "read", ...read },
    ];
  });
  const summary = await summarizeTrace([linesOf(["a", "b", "c", "d"], records.flat()).join("")]);
  expect(summary.time.waitMs).toBe(900 * 20_000);
  expect(summary.drives.map(({ landedLast }) => landedLast)).toEqual([5000, 5000, 5000, 5000]);
  expect(summary.plots.timeline.bytes.flat().reduce((sum, bytes) => sum + bytes) / 2e10).toBeCloseTo(1, 9);
  expect(summaryToHtml(summary).length).toBeLessThan(100_000);
});

test("Perfetto gets every piece, and no two slices of a thread overlap", async () => {
  const run = traced([1e8, 3e8].map((bytesPerSecond) => ({ bytesPerSecond, latencyMs: 3, channels: 3 })));
  let pieces = 0;
  run.scheduler.on("piece", () => pieces++);
  const reads = () => Promise.all(Array.from({ length: 30 }, (_, expert) => run.read(1 << 20, [0, 1], { expert })));
  await run.sim.run(run.span("pass", { rows: 2 }, reads));
  run.trace.close();
  let json = "";
  for await (const text of traceToPerfetto(run.chunks)) json += text;

  const events: { ph: string; name: string; pid: number; tid: number; ts: number; dur: number }[] =
    JSON.parse(json).traceEvents;
  const slices = events.filter(({ ph }) => ph === "X").sort((a, b) => a.ts - b.ts);
  expect(slices).toHaveLength(pieces + 1);
  const ends = new Map<number, number>();
  for (const { tid, ts, dur } of slices) {
    expect(ts).toBeGreaterThanOrEqual(ends.get(tid) ?? 0);
    ends.set(tid, ts + dur);
  }
  expect(ends.size).toBeGreaterThan(3);
  expect(ends.size).toBeLessThan(pieces);
  expect(["b", "e"].map((phase) => events.filter(({ ph }) => ph === phase).length)).toEqual([30, 30]);
});

test("drafted and shared passes are not prompts, and a prompt of one row is", async () => {
  const { sim, span, chunks, trace } = traced([driveTaking(1)]);
  for (const [rows, promptRows, tokens] of [
    [1, 1, 0],
    [9, 7, 2],
    [5, 0, 1],
    [3, 0, 6],
    [1, 0, 2],
  ]) {
    await sim.run(span("pass", { rows, promptRows, tokens }, () => sim.sleep(10)));
  }
  trace.close();
  const summary = await summarizeTrace(chunks);
  expect(summary.passes).toMatchObject({
    prompt: { passes: 2, rows: 10, tokens: 2 },
    manyRows: { passes: 2, rows: 8, tokens: 7 },
    oneRow: { passes: 1, rows: 1, tokens: 2 },
  });
  expect(summary.time.otherComputeMs).toBeCloseTo(50);
  expect(summaryToText(summary)).toMatch(/Drafted or shared +2 +8 +7 /);
});
