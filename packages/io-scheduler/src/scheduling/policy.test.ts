// What the policy achieves, in virtual time: these are exact and do not depend on the machine.
import { expect, test } from "vitest";
import { Simulation } from "../simulation/simulation.ts";
import { Scheduler } from "./scheduler.ts";

const EXPERT_BYTES = 17_547_264;
const RATES = [272e6, 142e6, 142e6, 114e6];
const sum = (values) => values.reduce((a, b) => a + b, 0);

function setUp(rates = RATES, options = {}) {
  const sim = new Simulation({ seed: 7 });
  const drives = rates.map((bytesPerSecond) => sim.drive({ bytesPerSecond, latencyMs: 0.1, ...options }));
  const scheduler = new Scheduler({ drives, clock: sim.clock, pool: sim.pool });
  const request = (homes = drives, byteLength = EXPERT_BYTES) => ({
    byteLength,
    replicas: homes.map((drive) => ({ drive, path: "experts", offset: 304 })),
  });
  const timed = async (work) => {
    const startMs = sim.clock.nowMs();
    await sim.run(work);
    return sim.clock.nowMs() - startMs;
  };
  const read = async (homes, bytes) => (await scheduler.read(request(homes, bytes))).release();
  /** The last barrier's share of the bound, or each one's. */
  const barriers = async (count, homesOf = () => drives) => {
    const shares = [];
    for (let barrier = 0; barrier < count; barrier++) {
      const ms = await timed(Promise.all(Array.from({ length: 16 }, (_, i) => read(homesOf(i)))));
      shares.push((16 * EXPERT_BYTES * 1000) / sum(drives.map((drive) => drive.bytesPerSecond)) / ms);
    }
    return shares;
  };
  return { sim, drives, scheduler, request, read, timed, barriers };
}

test.each([[RATES], [RATES.map((rate) => rate * 50)]])("learns the rates %j and reaches their sum", async (rates) => {
  const { scheduler, barriers } = setUp(rates);
  const shares = await barriers(30);
  expect(shares[0]).toBeGreaterThan(0.8);
  expect(Math.min(...shares.slice(2))).toBeGreaterThan(0.96);
  for (const [i, { bytesPerSecond }] of scheduler.stats().entries())
    expect(bytesPerSecond / rates[i]).toBeCloseTo(1, 1);
});

test("tiny reads, which show only latency, starve no drive of large ones", async () => {
  const { drives, scheduler, read, timed } = setUp([40e6, 40e6, 40e6, 40e6], { latencyMs: 5 });
  await timed(read([drives[0]]));
  for (let token = 0; token < 100; token++) {
    await timed(Promise.all(Array.from({ length: token === 0 ? 30 : 1 }, () => read(drives, 256))));
    await timed(Promise.all(Array.from({ length: 8 }, () => read(drives, 418_000))));
  }
  for (const { bytesRead } of scheduler.stats()) expect(bytesRead / (800 * 418_000)).toBeGreaterThan(0.2);
});

test("the parts of one read land together", async () => {
  const { scheduler, read, timed, barriers } = setUp();
  await barriers(3);
  const ends = new Map();
  scheduler.on("piece", ({ drive, endMs }) => ends.set(drive, endMs));
  const ms = await timed(read());
  expect(ends.size).toBe(4);
  expect(Math.max(...ends.values()) - Math.min(...ends.values())).toBeLessThan(0.05 * ms);
});

test("reads that are passed on in pieces leave a bus of twice their rate little to do at the end", async () => {
  const rates = [13.6e9, 7.1e9, 7.1e9];
  const { sim, scheduler, request, timed, barriers } = setUp(rates, { latencyMs: 0.02 });
  await barriers(5);
  async function barrier(inPieces) {
    let uploadedMs = 0;
    const upload = ({ length }) => {
      uploadedMs = Math.max(uploadedMs, sim.clock.nowMs()) + length / 55e6;
    };
    const read = async (_, i) => {
      const onPiece = inPieces && i >= 7 ? upload : undefined;
      using lease = await scheduler.read(request(), { onPiece });
      if (!onPiece) upload(lease.bytes);
    };
    const readMs = await timed(Promise.all(Array.from({ length: 9 }, read)));
    return { readMs, afterMs: uploadedMs - sim.clock.nowMs() };
  }
  const [whole, inPieces] = [await barrier(false), await barrier(true)];
  expect(whole.afterMs).toBeGreaterThan(0.3);
  expect(inPieces.afterMs).toBeLessThan(0.13);
  expect(inPieces.readMs).toBeLessThan(1.01 * whole.readMs);
});

test.each([
  [RATES.map((rate) => rate * 50), true],
  [RATES, false],
])("on idle drives of %j, a first read starts before the next is asked for: %s", async (rates, isAtOnce) => {
  const { sim, scheduler, read, barriers } = setUp(rates);
  await barriers(3);
  const first = read();
  expect(scheduler.stats().some(({ inFlightReads }) => inFlightReads > 0)).toBe(isAtOnce);
  await sim.run(first);
});

test("reads with one home go first, wherever they were asked for", async () => {
  const { drives, barriers } = setUp();
  const shares = await barriers(5, (i) => (i >= 14 ? [drives[3]] : i >= 8 ? drives.slice(0, 2) : drives));
  expect(shares.at(-1)).toBeGreaterThan(0.97);
});

test("a drive ten times slower than the others costs nothing", async () => {
  const shares = await setUp([...RATES, 11.4e6]).barriers(12);
  expect(Math.min(...shares.slice(1)) * (sum(RATES) + 11.4e6)).toBeGreaterThan(0.99 * sum(RATES));
});

test.each([0.25, 0.002])("follows a drive down to %f of its rate, and back up", async (factor) => {
  const { drives, barriers } = setUp();
  await barriers(5);
  drives[0].bytesPerSecond *= factor;
  expect(Math.min(...(await barriers(14)).slice(9))).toBeGreaterThan(0.9);
  drives[0].bytesPerSecond /= factor;
  expect((await barriers(40)).at(-1)).toBeGreaterThan(0.97);
});

test("learns the depth that a drive needs, and no more", async () => {
  const deep = setUp([1e9], { channels: 6 });
  const flat = setUp([1e9]);
  for (const { barriers } of [deep, flat]) await barriers(60);
  expect(deep.scheduler.stats()[0].depth).toBeGreaterThanOrEqual(6);
  expect(deep.scheduler.stats()[0].depth).toBeLessThanOrEqual(12);
  expect(flat.scheduler.stats()[0].depth).toBeLessThanOrEqual(3);
});

test.each(["demand", "prefetch"])(
  "fast drives work on a long queue of %s through pauses of the event loop",
  async (kind) => {
    const rates = RATES.map((rate) => rate * 50);
    const { sim, drives, scheduler, request, read, timed, barriers } = setUp(rates);
    await barriers(5);
    await sim.run(Promise.all(Array.from({ length: 240 }, () => read())));
    // For 2 ms in every 10, no outcome is heard.
    for (const drive of drives) {
      const own = drive.read;
      drive.read = (...given) => own(...given).then(() => sim.sleep(Math.max(0, 2 - (sim.clock.nowMs() % 10))));
    }
    const bytesRead = () => sum(scheduler.stats().map(({ bytesRead }) => bytesRead));
    const before = bytesRead();
    const stop = new AbortController();
    for (let i = 0; i < 250; i++) {
      if (kind === "prefetch") scheduler.prefetch(request());
      else
        scheduler.read(request(), stop).then(
          ({ release }) => release(),
          () => {},
        );
    }
    const ms = await timed(sim.sleep(45));
    expect((1000 * (bytesRead() - before)) / ms / sum(rates)).toBeGreaterThan(0.97);
    stop.abort();
  },
);

test("a drive is not thought slow for the time that its outcomes wait for the event loop", async () => {
  const rates = RATES.map((rate) => rate * 50);
  const { sim, drives, scheduler, barriers } = setUp(rates, { latencyMs: 0 });
  const { read } = drives[1];
  drives[1].read = async (extent, into, { onLate }) => {
    await read(extent, into);
    await sim.sleep(0.8);
    onLate(0.8);
  };
  await barriers(30);
  expect(scheduler.stats()[1].bytesPerSecond / rates[1]).toBeCloseTo(1, 2);
});

test("a flood of prefetches barely delays demand", async () => {
  const { sim, scheduler, request, barriers } = setUp();
  await barriers(3);
  const prefetches = Array.from({ length: 500 }, () => scheduler.prefetch(request()));
  await sim.run(sim.sleep(50));
  expect(Math.min(...(await barriers(3)))).toBeGreaterThan(0.95);
  for (const prefetch of prefetches) prefetch.cancel();
});

test("nor does it on fast drives that it gets between short barriers", async () => {
  const { sim, scheduler, request, barriers } = setUp(RATES.map((rate) => rate * 50));
  await barriers(3);
  await sim.run(sim.sleep(1));
  await barriers(1);
  const prefetches = Array.from({ length: 500 }, () => scheduler.prefetch(request()));
  for (let layer = 0; layer < 5; layer++) {
    await sim.run(sim.sleep(1));
    expect((await barriers(1))[0]).toBeGreaterThan(0.88);
  }
  for (const prefetch of prefetches) prefetch.cancel();
});

test("a prefetch uses idle time, is promoted past others, and is read once", async () => {
  const { sim, scheduler, request, timed, barriers } = setUp();
  await barriers(3);
  const before = sum(scheduler.stats().map(({ bytesRead }) => bytesRead));
  const prefetches = Array.from({ length: 50 }, () => scheduler.prefetch(request()));
  await sim.run(sim.sleep(40));
  expect(await timed(prefetches[0].demand())).toBe(0);
  expect(await timed(Promise.all([prefetches[1].demand(), prefetches[49].demand()]))).toBeLessThan(55);

  for (const prefetch of prefetches) prefetch.cancel();
  await sim.run(sim.sleep(1000));
  expect(sum(scheduler.stats().map(({ bytesRead }) => bytesRead)) - before).toBeLessThan(3.6 * EXPERT_BYTES);
  await expect(prefetches[2].demand()).rejects.toThrow(/cancelled/);
});

test("a scheduler steers around the load of another that shares its counters", async () => {
  const shareOnLoadedDrive = async (shared) => {
    const { sim, drives, scheduler, request, read, barriers } = setUp([100e6, 100e6]);
    const other = new Scheduler({
      drives,
      clock: sim.clock,
      pool: sim.pool,
      counters: shared ? scheduler.counters : undefined,
    });
    await barriers(2);
    await sim.run(other.read(request([drives[0]])));
    const busy = other.read(request([drives[0]]));
    await sim.run(sim.sleep(1));
    const before = scheduler.stats()[0].bytesRead;
    await sim.run(Promise.all([busy, read(drives, 4e6)]));
    return (scheduler.stats()[0].bytesRead - before) / 4e6;
  };
  expect(await shareOnLoadedDrive(false)).toBeCloseTo(0.5, 1);
  expect(await shareOnLoadedDrive(true)).toBe(0);
});
