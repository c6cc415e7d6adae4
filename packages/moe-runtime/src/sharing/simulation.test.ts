import { expect, onTestFinished, test, vi } from "vitest";
import { PrefixCache } from "./prefix-cache.ts";
import { simulate } from "./simulation.test-support.ts";

const SCHEDULES = Number(process.env.K3_FUZZ_RUNS ?? 3000);

async function simulateAll(tally = {}) {
  for (let seed = 1; seed <= SCHEDULES; seed++) await simulate(seed, tally);
  return tally;
}

test("in every schedule callers get the right logits, no state in use is freed, and no memory leaks", async () => {
  const tally = await simulateAll();
  expect(Object.keys(tally)).toHaveLength(10);
  expect(Math.min(...Object.values(tally))).toBeGreaterThan(SCHEDULES / 100);
});

test("it finds an origin that is freed when a task which gives way replaces it among the kept states", async () => {
  const { release } = PrefixCache.prototype;
  const spy = vi.spyOn(PrefixCache.prototype, "release").mockImplementation(function (sequence) {
    if (!this.kept.has(sequence)) this.keep(sequence);
    return this.kept.has(sequence) ? release.call(this, sequence) : Promise.resolve();
  });
  onTestFinished(() => spy.mockRestore());
  await expect(simulateAll()).rejects.toThrow("used after it had been disposed of");
});

test("it finds a state that is never freed", async () => {
  const spy = vi.spyOn(PrefixCache.prototype, "trim").mockImplementation(function () {
    if (this.kept.size > 3) this.kept.clear();
  });
  onTestFinished(() => spy.mockRestore());
  await expect(simulateAll()).rejects.toThrow(/leaked|is left for them/);
});
