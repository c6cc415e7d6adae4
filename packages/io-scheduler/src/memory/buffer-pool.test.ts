import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { BufferPool } from "../index.ts";

const EXPERT_BYTES = 17_547_264;

test("leases are congruent to their file offset and never overlap", () => {
  const step = fc.record({ length: fc.nat(300_000), offset: fc.maxSafeNat(), release: fc.boolean() });
  const property = fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
    const pool = new BufferPool();
    const live = [];
    for (const [mark, { length, offset, release }] of steps.entries()) {
      const lease = pool.take(release ? length % 9000 : length, offset);
      expect(lease.bytes.byteOffset % 4096).toBe(offset % 4096);
      expect(lease.bytes.buffer.byteLength % 16384).toBe(0);
      lease.bytes.fill(mark);
      live.push({ lease, mark });
      if (release) live.shift().lease.release();
    }
    for (const { lease, mark } of live) expect(Buffer.alloc(lease.bytes.length, mark).equals(lease.bytes)).toBe(true);
    pool.close();
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

test("real experts waste under 2%, and reuse their slabs at any file offset", () => {
  const pool = new BufferPool();
  const slabs = new Set();
  for (const offset of [0, 304, 976, 2280, 3088, 4095]) {
    const leases = Array.from({ length: 16 }, () => pool.take(EXPERT_BYTES, offset));
    for (const lease of leases) slabs.add(lease.bytes.buffer);
    for (const lease of leases) lease.release();
  }
  expect(slabs.size).toBe(16);
  expect(pool.byteLength).toBeLessThan(16 * EXPERT_BYTES * 1.02);
});

test("small experts share a slab", () => {
  const pool = new BufferPool();
  const slabs = new Set(Array.from({ length: 100 }, (_, i) => pool.take(9792, i * 9792).bytes.buffer));
  expect(slabs.size).toBe(1);
  expect(pool.byteLength).toBe(2 * 2 ** 20);
});

test("sizes that were used once do not pile up", () => {
  const pool = new BufferPool();
  for (let megabytes = 200; megabytes > 20; megabytes -= 10) pool.take(megabytes * 1e6).release();
  pool.take(EXPERT_BYTES);
  expect(pool.byteLength).toBeLessThan(64 * 2 ** 20 + EXPERT_BYTES * 1.02);
});

test("close frees idle memory at once and leased memory on release", () => {
  const pool = new BufferPool();
  const held = pool.take(1e6);
  held.bytes.fill(7);
  const idle = pool.take(100e6);
  idle.bytes.fill(1);
  idle.release();
  const residentBefore = process.memoryUsage.rss();
  pool.close();
  if (process.platform === "linux") expect(residentBefore - process.memoryUsage.rss()).toBeGreaterThan(90e6);
  expect(pool.byteLength).toBe(held.bytes.buffer.byteLength);
  expect(held.bytes.every((byte) => byte === 7)).toBe(true);
  held.release();
  expect(pool.byteLength).toBe(0);
  expect(() => pool.take(1)).toThrow("closed pool");
});

test("a double release and impossible sizes throw", () => {
  const pool = new BufferPool();
  const lease = pool.take(10);
  lease.release();
  expect(() => lease.release()).toThrow("already released");
  for (const length of [-1, 1.5, Number.NaN, 2 ** 32]) expect(() => pool.take(length)).toThrow(`got ${length}`);
  expect(() => pool.take(1, -1)).toThrow("fileOffset");
  expect(pool.take(2 ** 32 - 20480, 4095).bytes.buffer.byteLength).toBeLessThan(2 ** 32);
});

test("a spare is added once it is warm, and serves the next lease without a new slab", async () => {
  const pool = new BufferPool({ commonSizes: [EXPERT_BYTES] });
  const bytesAfterAsking = () => {
    pool.addSpare(EXPERT_BYTES, 1);
    return pool.byteLength;
  };
  expect(bytesAfterAsking()).toBe(0);
  await vi.waitUntil(bytesAfterAsking, { timeout: 100_000 });
  const withSpare = pool.byteLength;
  expect(withSpare / EXPERT_BYTES).toBeCloseTo(1, 2);
  pool.take(EXPERT_BYTES, 304).release();
  expect(pool.byteLength).toBe(withSpare);
  pool.trim();
  expect(pool.byteLength).toBe(0);
});

test("reserved buffers serve every lease, outlast a trim, and go newest first", () => {
  const [size, dropped] = [2 ** 20, []];
  const pool = new BufferPool({ commonSizes: [size, size], onDrop: (buffer) => dropped.push(buffer) });
  const [first, later] = [pool.reserve(2), pool.reserve(3)];
  expect([first.length, later.length]).toEqual([4, 2]);
  const leases = Array.from({ length: 6 }, () => pool.take(size));
  pool.addSpare(size, 5);
  expect(leases.every(({ bytes }) => [...first, ...later].includes(bytes.buffer))).toBe(true);
  for (const lease of leases) lease.release();
  pool.trim();
  expect(dropped).toHaveLength(0);
  expect(pool.reserve(2)).toHaveLength(0);
  expect(dropped.map((buffer) => later.includes(buffer))).toEqual([true, true]);
  pool.close();
  expect([dropped.length, pool.byteLength]).toEqual([6, 0]);
});
