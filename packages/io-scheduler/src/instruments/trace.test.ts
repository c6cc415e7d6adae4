import { expect, test } from "vitest";
import { readTrace, type TraceSource } from "./report/read-trace.ts";
import { Trace } from "./trace.ts";
import { linesOf, traced } from "./traced.test-support.ts";

async function recordsOf(source: TraceSource) {
  const all = [];
  for await (const records of readTrace(source)) all.push(...records);
  return all;
}

test("a read is recorded with its tag, drive and times, within a second and without a close", async () => {
  const { sim, read, chunks } = traced([{ bytesPerSecond: 1e9 }, { name: 'é "b"\n', bytesPerSecond: 4096e3 }]);
  const tag = { barrier: 5, layer: 6, expert: 7 };
  await sim.run(read(8192, [1], tag).then(() => sim.sleep(1010)));

  expect(chunks).toHaveLength(2);
  const records = await recordsOf(chunks);
  expect(records[0]).toEqual({ type: "k3-trace", version: 1, startMs: 0, drives: ["drive 0", 'é "b"\n'] });
  const common = { ...tag, read: expect.any(Number), bytes: 8192, startMs: 0, endMs: 2 };
  expect(records.slice(1, 4)).toEqual([
    { type: "piece", drive: 1, priority: "demand", ...common },
    { type: "read", ...common },
    expect.objectContaining({ type: "sample", bytes: [0, 8192], operations: [0, 1], bytesPerSecond: [0, 4096e3] }),
  ]);
  const bytes = [...Buffer.from(chunks.join(""))].map((byte) => Uint8Array.of(byte));
  expect(await recordsOf(bytes)).toEqual(records);
});

test("an idle stretch writes nothing, and neither does a closed trace", async () => {
  const { sim, read, trace, chunks } = traced([{ bytesPerSecond: 1e9 }]);
  await sim.run(read(4096, [0]).then(() => sim.sleep(1500)));
  const before = chunks.join("");
  await sim.run(sim.sleep(10_000));
  expect(chunks.join("")).toBe(before);

  trace.close();
  trace.close();
  trace.span("late", 0, 1);
  await sim.run(read(4096, [0]).then(() => sim.sleep(1500)));
  expect(chunks.join("").slice(before.length)).toMatch(/^\{"type":"end","atMs":[\d.]+\}\n$/);
});

test("a write that fails stops the trace but not the reads, and close reports it", async () => {
  const { sim, read, scheduler } = traced([{ bytesPerSecond: 1e9 }]);
  let writes = 0;
  const trace = new Trace(scheduler, () => {
    if (writes++ > 0) throw new Error("ENOSPC");
  });
  for (let i = 0; i < 3; i++) await sim.run(read(4096, [0]).then(() => sim.sleep(1100)));
  expect(() => trace.close()).toThrow("ENOSPC");
  expect(writes).toBe(2);
});

test("a span that no reader would accept is refused", () => {
  const { trace } = traced([{ bytesPerSecond: 1e9 }]);
  expect(() => trace.span("pass", 2, 1)).toThrow("found 2 to 1 ms");
  expect(() => trace.span("pass", 0, Infinity)).toThrow(RangeError);
});

const piece = { type: "piece", read: 1, drive: 0, priority: "demand", bytes: 1, startMs: 0, endMs: 1 };

test("a trace cut anywhere after its header keeps its whole lines; unknown records are skipped", async () => {
  const lines = linesOf(["a"], [piece, piece]);
  const text = lines.join("");
  for (let length = lines[0].length; length <= text.length; length++) {
    const cut = text.slice(0, length);
    expect(await recordsOf([cut])).toHaveLength(cut.split("}").length - 1);
  }
  expect(await recordsOf(linesOf(["a"], [{ type: "constructor" }, piece]))).toHaveLength(2);
});

test.each<[string, string[], RegExp]>([
  ["an empty file", [], /Expected a trace.*found an empty file/],
  ["other JSON", ['{"text":"hi"}'], /Expected a trace.*found .*text/],
  ["a newer version", ['{"type":"k3-trace","version":2}\n'], /version 1, found version 2. Upgrade/],
  ["no drives", ['{"type":"k3-trace","version":1,"startMs":0}\n'], /drives on line 1/],
  ["a damaged line", [...linesOf(["a"], [piece]), "{oops\n"], /line 3 of the trace, found "{oops"/],
  ["an unknown drive", linesOf(["a"], [{ ...piece, drive: 1 }]), /"drive" on line 2 of the trace, found 1/],
  ["text for a number", linesOf(["a"], [{ ...piece, expert: "<b>" }]), /"expert" on line 2/],
  ["a backward piece", linesOf(["a"], [{ ...piece, startMs: 2 }]), /found 2 to 1/],
  ["two traces", [...linesOf(["a"], []), ...linesOf(["a"], [])], /a second trace/],
])("%s is refused", async (_, source, message) => {
  await expect(recordsOf(source)).rejects.toThrow(message);
});

test("an endless line is refused before it fills the memory", async () => {
  function* endless(start: string[]) {
    yield* start;
    for (;;) yield "x".repeat(1 << 16);
  }
  await expect(recordsOf(endless([]))).rejects.toThrow("Expected a trace");
  await expect(recordsOf(endless(linesOf(["a"], [])))).rejects.toThrow("at most 1048576 characters on line 2");
});
