import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { bits, feed, testEngine } from "../engine/engine.test-support.ts";
import { ExpertSupply } from "../engine/supply.ts";
import * as machine from "./machine.ts";
import { PressureWatcher } from "./pressure.ts";

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

/** A plan of 90 GB, 30 of it cache, right at the limit of a machine that has 100. */
function watch() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  const state = { otherBytes: 0, extraBytes: 0, yielded: 0, warnings: [], leastFree: Number.POSITIVE_INFINITY };
  const read = () => {
    const ownBytes = 90e9 + state.extraBytes - state.yielded;
    const freeBytes = 100e9 - ownBytes - state.otherBytes;
    state.leastFree = Math.min(state.leastFree, freeBytes);
    return { ownBytes, freeBytes, limitBytes: 0.9 * (ownBytes + freeBytes) };
  };
  const plan = { totalBytes: 90e9, cacheBytes: 30e9 };
  const onYield = (bytes) => Object.assign(state, { yielded: bytes });
  return { state, watcher: new PressureWatcher(plan, onYield, (text) => state.warnings.push(text), read) };
}

test("the cache keeps ahead of a growing program, says so once, and grows back in steps", () => {
  const { state, watcher } = watch();
  for (; state.otherBytes < 20e9; state.otherBytes += 4e7) vi.advanceTimersByTime(10);
  expect(state.leastFree).toBeGreaterThan(2e9);
  vi.advanceTimersByTime(30_000);
  expect(state.yielded).toBeCloseTo(18e9, -6);
  expect(state.warnings).toEqual([expect.stringMatching(/shrinks from 30.0 GB/)]);

  state.otherBytes = 0.1e9;
  vi.advanceTimersByTime(5000);
  expect(state.yielded).toBeGreaterThan(0);
  vi.advanceTimersByTime(20_000);
  expect([state.yielded, state.warnings.slice(1)]).toEqual([0, [expect.stringMatching(/grows back/)]]);
  watcher[Symbol.dispose]();
  expect(vi.getTimerCount()).toBe(0);
});

test("wavering costs nothing, and memory held beyond the plan counts", () => {
  const { state } = watch();
  state.otherBytes = 1e9;
  vi.advanceTimersByTime(60_000);
  expect(state.warnings).toEqual([]);
  state.extraBytes = 5e9;
  vi.advanceTimersByTime(60_000);
  expect(state.yielded).toBeCloseTo(5.9e9, -6);
});

test("an engine gives its cache up while it is idle", async () => {
  const reading = { ownBytes: 0, limitBytes: 1e12, freeBytes: 0 };
  vi.spyOn(machine, "readMemory").mockImplementation(() => reading);
  const onWarning = vi.fn();
  const engine = await testEngine(fixture("tiny"), false, undefined, { plan: { cachedExperts: 20 }, onWarning });
  await feed(engine, [[5, 6, 7, 8]]);
  expect(engine.readCounts().cacheSize).toBeGreaterThan(0);
  reading.limitBytes = 1;
  await vi.waitUntil(() => engine.readCounts().cacheSize === 0, { timeout: 60_000 });
  expect(onWarning).toHaveBeenCalledWith(expect.stringMatching(/Other programs need memory/));
});

test("a cache that is emptied in mid-pass changes no bit", async () => {
  const tokens = Array.from({ length: 40 }, (_, i) => [3 + (i % 7)]);
  const run = async (engine) => bits(await feed(engine, tokens));
  const want = await run(await testEngine(fixture("tiny"), false));
  const engine = await testEngine(fixture("tiny"), false, undefined, { plan: { cachedExperts: 1000 } });
  // Right after hits are recorded is the worst moment.
  const { deliver } = ExpertSupply.prototype;
  let calls = 0;
  const spy = vi.spyOn(ExpertSupply.prototype, "deliver").mockImplementation(function (...args) {
    this.cache.yield(0);
    const delivery = deliver.apply(this, args);
    if (++calls % 23 === 0) this.cache.yield(1e12);
    return delivery;
  });
  onTestFinished(() => spy.mockRestore());
  expect(await run(engine)).toEqual(want);
  expect(engine.readStats().cacheHits).toBeGreaterThan(50);
});
