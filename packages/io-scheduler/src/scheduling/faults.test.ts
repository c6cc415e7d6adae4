import { describe, expect, test } from "vitest";
import { crc32c } from "../crc32c.ts";
import { Simulation } from "../simulation/simulation.ts";
import { ReadError } from "./request.ts";
import { Scheduler } from "./scheduler.ts";

const FILE = Buffer.from(Uint32Array.from({ length: 2 ** 19 }, (_, i) => Math.imul(i + 1, 2654435761)).buffer);

function setUp(seed, rates) {
  const sim = new Simulation({ seed });
  const missing = new Set();
  const contents = ({ path, offset }, into) => {
    if (missing.has(path)) throw Object.assign(new Error(`${path} is missing.`), { code: "ENOENT" });
    into.set(FILE.subarray(offset, offset + into.length));
  };
  // Leases, and the buffers that a drive may still write to.
  const leased = new Set();
  const writers = new Map();
  const violations = [];
  const pool = {
    take(byteLength) {
      const lease = sim.pool.take(byteLength);
      leased.add(lease);
      const release = () => {
        if (writers.get(lease.bytes.buffer) > 0) violations.push("a buffer was released under a pending read");
        if (!leased.delete(lease)) violations.push("a buffer was released twice");
        lease.release();
      };
      return { bytes: lease.bytes, release };
    },
  };
  const drives = rates.map((bytesPerSecond) => {
    const drive = sim.drive({ bytesPerSecond, latencyMs: 1, channels: 1 + (seed % 2), contents });
    const { read } = drive;
    const count = (into, change) => writers.set(into.buffer, (writers.get(into.buffer) ?? 0) + change);
    drive.read = (extent, into) => {
      count(into, 1);
      return read(extent, into).finally(() => count(into, -1));
    };
    return drive;
  });
  const scheduler = new Scheduler({ drives, clock: sim.clock, pool });
  const events = [];
  scheduler.on("driveDown", ({ drive, reason }) => events.push(`${drive.name} ${reason}`));
  scheduler.on("driveUp", ({ drive }) => events.push(`${drive.name} up`));
  const request = (offset, byteLength, homes = drives, file = "a") => ({
    byteLength,
    checksum: crc32c(FILE.subarray(offset, offset + byteLength)),
    replicas: homes.map((drive) => ({ drive, path: `/${drive.name}/${file}`, offset })),
  });
  const isRight = ({ bytes }, { replicas: [{ offset }], byteLength }) =>
    FILE.subarray(offset, offset + byteLength).equals(bytes);
  /** Reads for `ms`, and returns the longest wait. */
  const stream = async (ms) => {
    let longestMs = 0;
    for (let i = 0, endMs = sim.clock.nowMs() + ms; sim.clock.nowMs() < endMs; i++) {
      const startMs = sim.clock.nowMs();
      const wanted = request(304, 1_500_000, drives, "ab"[i % 2]);
      const lease = await sim.run(scheduler.read(wanted));
      expect(isRight(lease, wanted)).toBe(true);
      lease.release();
      longestMs = Math.max(longestMs, sim.clock.nowMs() - startMs);
    }
    return longestMs;
  };
  return { sim, drives, scheduler, events, missing, leased, violations, request, isRight, stream };
}

describe.each([
  ["error", "failed", /simulated error/],
  ["stall", "stalled", /has stalled/],
  ["zeros", "failed", /do not match their checksum/],
])("a drive with the fault %s", (fault, reason, message) => {
  test("is routed around within 5 s, reported once, and taken back", async () => {
    const { drives, scheduler, events, violations, stream } = setUp(2, [20e6, 10e6, 10e6]);
    await stream(500);
    drives[0].fault = fault;
    expect(await stream(5000)).toBeLessThan(2500);
    expect(events).toEqual([`drive 0 ${reason}`]);
    expect(await stream(20_000)).toBeLessThan(100);

    drives[0].fault = undefined;
    await stream(5000);
    expect(events).toEqual([`drive 0 ${reason}`, "drive 0 up"]);
    const before = scheduler.stats()[0].bytesRead;
    await stream(1000);
    expect(scheduler.stats()[0].bytesRead - before).toBeGreaterThan(15e6);
    expect(violations).toEqual([]);
  });

  test("that has the only copy gives an error with the drive and the file, and serves again later", async () => {
    const { sim, drives, scheduler, request } = setUp(2, [20e6, 10e6]);
    drives[1].fault = fault;
    const error = await sim.run(scheduler.read(request(0, 2e6, [drives[1]])).catch((error) => error));
    expect(error).toBeInstanceOf(ReadError);
    expect(error.message).toMatch(/^Drive drive 1: .*\/drive 1\/a/);
    expect(error.message).toMatch(message);
    expect(sim.clock.nowMs()).toBeLessThan(15_000);

    drives[1].fault = undefined;
    await sim.run(sim.sleep(10));
    expect((await sim.run(scheduler.read(request(0, 2e6, [drives[1]])))).bytes).toHaveLength(2e6);
  });
});

test("a short stall of the only copy is waited out", async () => {
  const { sim, drives, stream } = setUp(2, [20e6]);
  drives[0].fault = "stall";
  sim.clock.after(8000, () => {
    drives[0].fault = undefined;
  });
  expect(await stream(1)).toBeGreaterThan(8000);
});

test("one missing file does not take its drive out", async () => {
  const { scheduler, events, missing, stream } = setUp(2, [20e6, 20e6]);
  const blamed = new Set();
  scheduler.on("badCopy", ({ replica }) => blamed.add(replica.path));
  missing.add("/drive 1/b");
  await stream(10_000);
  expect([events, [...blamed]]).toEqual([[], ["/drive 1/b"]]);
  expect(scheduler.stats()[1].bytesRead).toBeGreaterThan(50e6);
});

test.each([
  ["a missing file", { replicas: [{ path: "gone", offset: 0 }] }, 5],
  ["a file that is missing twice", { replicas: ["gone", "lost"].map((path) => ({ path, offset: 0 })) }, 1],
  ["a damaged range", { replicas: [{ path: "a", offset: 0 }], checksum: 1 }, 5],
])("the only copy in %s fails its reads, and not the drive", async (_, wanted, reads) => {
  const { sim, drives, scheduler, events, missing } = setUp(2, [20e6]);
  missing.add("gone").add("lost");
  const replicas = wanted.replicas.map((replica) => ({ ...replica, drive: drives[0] }));
  for (let i = 0; i < reads; i++)
    await expect(sim.run(scheduler.read({ ...wanted, byteLength: 2e6, replicas }))).rejects.toThrow(ReadError);
  expect([events, scheduler.stats()[0].state]).toEqual([[], "up"]);
});

test("a drive whose files have all gone is down", async () => {
  const { events, missing, stream } = setUp(2, [20e6, 20e6]);
  await stream(500);
  missing.add("/drive 1/a").add("/drive 1/b");
  await stream(5000);
  expect(events).toEqual(["drive 1 failed"]);
});

test("closing rejects what is pending and frees the shared counters, without waiting for a stall", async () => {
  const { sim, drives, scheduler, request } = setUp(2, [20e6]);
  drives[0].fault = "stall";
  const pending = scheduler.read(request(0, 2e6));
  await sim.run(sim.sleep(10));
  expect(scheduler.stats()[0].inFlightReads).toBeGreaterThan(0);
  scheduler.close();
  await expect(pending).rejects.toThrow(/closed/);
  expect(scheduler.stats()[0]).toMatchObject({ inFlightBytes: 0, inFlightReads: 0 });
});

test("a read whose `onPiece` throws fails with that error, and gives its buffer back", async () => {
  const { sim, scheduler, request, leased, violations } = setUp(2, [20e6, 10e6]);
  const onPiece = () => {
    throw new Error("no room");
  };
  await expect(sim.run(scheduler.read(request(0, 2e6), { onPiece }))).rejects.toThrow("no room");
  await sim.run(sim.sleep(1000));
  expect([leased.size, violations]).toEqual([0, []]);
});

/** Random reads, prefetches, aborts and faults. Returns how each read ended. */
async function runSchedule(seed) {
  const { sim, drives, scheduler, leased, violations, request, isRight } = setUp(
    seed,
    [8e6, 4e6, 4e6, 0.8e6].slice(0, 1 + (seed % 4)),
  );
  const pick = (options) => options[Math.floor(sim.random() * options.length)];
  const harmed = new Set();
  for (let count = pick([1, 2, 3, 6]); count > 0; count--) {
    const drive = pick(drives);
    const [atMs, fault] = [sim.random() * 1500, pick(["error", "stall", "zeros", "slow"])];
    harmed.add(drive);
    sim.clock.after(atMs, () => Object.assign(drive, fault === "slow" ? { bytesPerSecond: 0.2e6 } : { fault }));
    sim.clock.after(atMs + pick([20, 500, 3000, 15_000]), () => Object.assign(drive, { fault: undefined }));
  }
  const delivered = [];
  scheduler.on("read", ({ readId }) => delivered.push(readId));

  const one = async () => {
    await sim.sleep(pick([0, 100, 1200, 2500]));
    const homes = [...new Set([pick(drives), pick(drives), pick(drives)])];
    const wanted = request(pick([0, 304, 4096, 77_777]), pick([1, 9792, 700_000, 1_200_000]), homes, pick(["a", "b"]));
    const controller = new AbortController();
    if (sim.random() < 0.15) sim.clock.after(sim.random() * 300, () => controller.abort("aborted"));
    const prefetch = sim.random() < 0.4 && scheduler.prefetch(wanted);
    if (prefetch) await sim.sleep(sim.random() * 400);
    if (prefetch && sim.random() < 0.4) return prefetch.cancel() ?? "cancelled";
    const passedOn = seed % 3 === 0 && !prefetch ? new Uint8Array(wanted.byteLength) : undefined;
    const onPiece = passedOn && ((piece, bytes) => passedOn.set(piece, piece.byteOffset - bytes.byteOffset));
    const { signal } = controller;
    try {
      const lease = await (prefetch ? prefetch.demand({ signal }) : scheduler.read(wanted, { signal, onPiece }));
      if (passedOn && !isRight({ bytes: passedOn }, wanted)) violations.push("wrong pieces");
      // Held for a while, so that a late write into a reused buffer would show.
      await sim.sleep(pick([0, 3000]));
      if (!isRight(lease, wanted)) violations.push("wrong bytes");
      lease.release();
      return "right";
    } catch (error) {
      if (error === "aborted") return error;
      if (!(error instanceof ReadError)) throw error;
      if (homes.some((drive) => !harmed.has(drive))) violations.push(`failed beside a healthy copy: ${error.message}`);
      return "failed";
    }
  };
  const ends = await sim.run(Promise.all(Array.from({ length: 8 }, one)));
  await sim.run(sim.sleep(120_000));

  if (new Set(delivered).size !== delivered.length) violations.push("a read ended twice");
  if (delivered.length !== ends.filter((end) => end === "right").length) violations.push("deliveries miscounted");
  if (leased.size > 0) violations.push("a buffer leaked");
  if (scheduler.stats().some((drive) => drive.inFlightBytes || drive.inFlightReads))
    violations.push("counters not zero");
  expect(violations, `seed ${seed}`).toEqual([]);
  return ends;
}

test("in 3,000 seeded fault schedules every read ends once, with the right bytes or an error", async () => {
  const counts = { right: 0, failed: 0, aborted: 0, cancelled: 0 };
  for (let seed = 0; seed < 3000; seed++) for (const end of await runSchedule(seed)) counts[end]++;
  for (const count of Object.values(counts)) expect(count).toBeGreaterThan(300);
}, 300_000);

test("a seed replays its schedule", async () => {
  expect(await runSchedule(11)).toEqual(await runSchedule(11));
});
