import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { Monitor, type MonitorSample } from "./monitor.ts";
import { traced } from "./traced.test-support.ts";

function monitored(bytesPerSecond: number) {
  const run = traced([{ bytesPerSecond }, { bytesPerSecond }]);
  const samples: MonitorSample[] = [];
  const monitor = new Monitor(run.scheduler).on("sample", (sample) => samples.push(sample));
  return { ...run, monitor, samples };
}

test.each([4e6, 1e9])("the samples of a drive of %d bytes a second add up, and show that rate", async (rate) => {
  const { sim, read, monitor, samples } = monitored(rate);
  const bytes = 1 << 20;
  await sim.run(Promise.all(Array.from({ length: 40 }, () => read(bytes, [0]))));
  monitor.close();

  const busy = samples.map(({ drives }) => drives[0]);
  expect(busy.reduce((sum, sample) => sum + sample.bytes, 0)).toBe(40 * bytes);
  expect(busy[0].inFlightBytes).toBeGreaterThan(0);
  expect(busy.at(-1)?.inFlightReads).toBe(0);
  expect(samples.slice(0, 3).map(({ endMs }) => endMs)).toEqual([10, 20, 30]);
  // On the slow drive most intervals see no landing, and the others many times the rate.
  if (rate < 1e8) expect(busy.filter((sample) => sample.bytes === 0).length).toBeGreaterThan(busy.length / 2);
  for (const sample of busy.slice(busy.length >> 2)) expect(sample.bytesPerSecond / rate).toBeCloseTo(1, 5);
  expect(samples.every(({ drives }) => drives[1].bytes + drives[1].bytesPerSecond === 0)).toBe(true);
});

test("the rate of an idle drive is zero, and that of a stalled one fades", async () => {
  const { sim, read, drives, samples } = monitored(1e8);
  await sim.run(read(1 << 20, [0]).then(() => sim.sleep(30)));
  expect(samples.at(-1)?.drives[0].bytesPerSecond).toBe(0);

  await sim.run(read(1 << 20, [0]));
  drives[0].fault = "stall";
  read(1 << 20, [0]).catch(() => {});
  await sim.run(sim.sleep(400));
  expect(samples.at(-1)?.drives[0].inFlightReads).toBeGreaterThan(0);
  expect(samples.at(-1)?.drives[0].bytesPerSecond).toBeLessThan(1e7);
});

test("a listener can close the monitor", async () => {
  const { sim, monitor, samples } = monitored(1e8);
  monitor.on("sample", () => monitor.close());
  await sim.run(sim.sleep(100));
  expect(samples.map(({ endMs }) => endMs)).toEqual([10, 10]);
});

test.each([0, -1, Number.NaN, Infinity])("an interval of %d ms is refused", (intervalMs) => {
  expect(() => new Monitor(monitored(1).scheduler, { intervalMs })).toThrow(`found ${intervalMs}`);
});

test("a monitor that is never closed lets the process end", () => {
  const script = `
    import { Scheduler } from ${JSON.stringify(new URL("../index.ts", import.meta.url).href)};
    import { Monitor } from ${JSON.stringify(new URL("monitor.ts", import.meta.url))};
    new Monitor(new Scheduler({ drives: [{ name: "a", async read() {} }] }));`;
  const child = spawnSync(process.execPath, ["--import=tsx", "--input-type=module", "-e", script], { timeout: 25_000 });
  expect([child.status, child.stderr.toString()]).toEqual([0, ""]);
}, 30_000);
