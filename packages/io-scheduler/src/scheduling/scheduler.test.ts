import { expect, test, vi } from "vitest";
import { crc32c, Scheduler } from "../index.ts";
import { Monitor, summarizeTrace, Trace } from "../instruments/index.ts";
import { Simulation } from "../simulation/index.ts";

const FILE = Buffer.from(Uint32Array.from({ length: 2 ** 19 }, (_, i) => Math.imul(i + 1, 2654435761)).buffer);
const [OFFSET, LENGTH] = [304, 2_000_000];
const WANT = FILE.subarray(OFFSET, OFFSET + LENGTH);

function setUp(given = 2) {
  const sim = new Simulation({ seed: 1 });
  const contents = ({ offset }, into) => into.set(FILE.subarray(offset, offset + into.length));
  const drives = [0, 1].map(() => sim.drive({ bytesPerSecond: 20e6, contents }));
  const scheduler = new Scheduler({ drives: drives.slice(0, given), clock: sim.clock, pool: sim.pool });
  const request = (holders = drives, offset = OFFSET) => ({
    byteLength: LENGTH,
    checksum: crc32c(WANT),
    replicas: holders.map((drive) => ({ drive, path: "a", offset })),
  });
  return { sim, drives, scheduler, request };
}

test.each([undefined, "error", "zeros"])("reads into the caller's buffer, past the fault %s", async (fault) => {
  const { sim, drives, scheduler, request } = setUp();
  const take = vi.spyOn(sim.pool, "take");
  drives[0].fault = fault;
  const whole = new Float32Array(LENGTH / 4 + 2);
  const { bytes } = await sim.run(scheduler.read(request(), { into: whole.subarray(1, -1) }));
  expect([bytes.buffer === whole.buffer, WANT.equals(bytes), whole[0], whole.at(-1)]).toEqual([true, true, 0, 0]);
  expect(take).not.toHaveBeenCalled();
  await expect(scheduler.read(request(), { into: whole })).rejects.toThrow("a view of 2000000 bytes, got 2000008");
});

test.each(["nothing", "abort", "close"])("a stalled drive holds a read into the caller's buffer: %s", async (what) => {
  const { sim, drives, scheduler, request } = setUp();
  const [into, controller, settled] = [new Uint8Array(LENGTH), new AbortController(), vi.fn()];
  drives[0].fault = "stall";
  const read = scheduler.read(request(), { into, signal: controller.signal }).then(() => "read", String);
  read.then(settled);
  await sim.run(sim.sleep(500));
  if (what === "abort") controller.abort("enough");
  if (what === "close") scheduler.close();
  await sim.run(sim.sleep(60_000));
  expect(settled).not.toHaveBeenCalled();
  drives[0].fault = undefined;
  expect(await sim.run(read)).toMatch({ nothing: "read", abort: "enough", close: "closed" }[what]);
  if (what === "nothing") expect(WANT.equals(into)).toBe(true);
  into.fill(0);
  await sim.run(sim.sleep(60_000));
  expect(Buffer.alloc(LENGTH).equals(into)).toBe(true);
});

test("a drive that is added later takes its share, shows in a monitor and ends a trace", async () => {
  const { sim, drives, scheduler, request } = setUp(1);
  let [text, addedBytes] = ["", 0];
  const trace = new Trace(scheduler, (lines) => (text += lines));
  const monitor = new Monitor(scheduler).on("sample", (sample) => (addedBytes += sample.drives[1]?.bytes ?? 0));
  await sim.run(scheduler.read(request([drives[0]])));
  await expect(scheduler.read(request())).rejects.toThrow("one of the scheduler's drives");

  scheduler.addDrive(drives[1]);
  expect(() => scheduler.addDrive(drives[1])).toThrow("distinct");
  expect(WANT.equals((await sim.run(scheduler.read(request()))).bytes)).toBe(true);
  monitor.close();
  expect(addedBytes / LENGTH).toBeCloseTo(0.5, 1);
  expect(() => trace.close()).toThrow("a drive was added");
  expect((await summarizeTrace([text])).drives).toHaveLength(1);
});

test("an offset may be a bigint, below 2^53", async () => {
  const { sim, drives, scheduler, request } = setUp();
  expect(WANT.equals((await sim.run(scheduler.read(request(drives, BigInt(OFFSET))))).bytes)).toBe(true);
  for (const offset of [-1n, 2n ** 53n, "304"])
    await expect(scheduler.read(request(drives, offset))).rejects.toThrow("`offset`");
});

test("`using` releases a lease once, also from a pool whose leases are not disposable", async () => {
  const { sim, drives, request } = setUp();
  const release = vi.fn();
  const pool = { take: (byteLength) => ({ bytes: new Uint8Array(byteLength), release }) };
  const scheduler = new Scheduler({ drives, clock: sim.clock, pool });
  for (const isReleasedEarly of [false, true]) {
    using lease = await sim.run(scheduler.read(request()));
    if (isReleasedEarly) lease.release();
  }
  expect(release).toHaveBeenCalledTimes(2);
});
