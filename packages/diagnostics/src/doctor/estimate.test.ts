import { expect, test } from "vitest";
import { downloadShares, estimate, expertRate, hitRate } from "./estimate.ts";
import { k3Setup, ROUTED_BYTES } from "./setup.test-support.ts";

const seconds = (changes) => 1 / estimate(k3Setup(changes)).tokensPerSecond;

test("with no cache and instant kernels, a token takes its bytes over the drive's rate", () => {
  expect(seconds({})).toBeCloseTo(2.583, 3);
  expect(estimate(k3Setup()).firstTokenSeconds).toBeCloseTo((92 * 679 * 17_547_264) / 10e9, 3);
});

test("hits follow the replayed routes for K3, and lie above the cached share for other models", () => {
  const { experts } = k3Setup();
  expect([0, 460, 2300, 90_000].map((count) => Math.round(100 * hitRate(experts, count)))).toEqual([0, 16, 43, 100]);
  expect(hitRate(experts, 690)).toBeCloseTo((0.156 + 0.261) / 2);
  const small = { ...experts, layers: 4, perLayer: 100 };
  expect([0, 100, 400, 500].map((count) => Math.round(100 * hitRate(small, count)))).toEqual([0, 47, 100, 100]);
  expect(seconds({ cachedExperts: 2300 })).toBeCloseTo((0.567 * ROUTED_BYTES) / 10e9, 3);
});

test("expert compute hides behind reads but for each layer's last, and trunk compute does not", () => {
  const kernels = { trunk: { oneRow: 56e9, manyRows: 550e9 }, experts: { oneRow: 50e9, manyRows: 500e9 } };
  const onGpu = { kernels, isOnGpu: true };
  expect(seconds(onGpu)).toBeCloseTo(1 + 2.583 + ROUTED_BYTES / 16 / 50e9, 3);
  expect(seconds({ kernels }) - seconds(onGpu)).toBeCloseTo(ROUTED_BYTES / 56e9, 3);
  expect(seconds({ ...onGpu, cachedExperts: 82_432 })).toBeCloseTo(1 + ROUTED_BYTES / 50e9, 3);
  expect(estimate(k3Setup(onGpu)).firstTokenSeconds).toBeCloseTo(51.2 + 1 / 56 + 109.614, 2);
});

test("streamed layers cost twice from the checkpoint, and overlap only on a drive of their own", () => {
  const from = (inflation, holdsExperts) =>
    seconds({ streamedBytes: 40e9, trunkSource: { bytesPerSecond: 10e9, inflation, holdsExperts } });
  expect(from(2, true)).toBeCloseTo(8 + 2.583, 3);
  expect(from(1, true)).toBeCloseTo(4 + 2.583, 3);
  expect(from(1, false)).toBeCloseTo(4, 3);
});

test("a narrow pass sweeps the experts several times", () => {
  expect(estimate(k3Setup({ passRows: 64 })).firstTokenSeconds).toBeCloseTo((8 * 92 * 290 * 17_547_264) / 10e9, 3);
});

test("mirrors add up, a partial copy serves what it holds, and shards wait for the slowest drive", () => {
  const drive = (bytesPerSecond, share, soleShare) => ({ bytesPerSecond, share, soleShare });
  expect(expertRate([drive(10, 1, 0), drive(5, 1, 0)])).toBeCloseTo(15);
  expect(expertRate([drive(9, 1, 0.9), drive(9, 0.1, 0)])).toBeCloseTo(10);
  expect(expertRate([drive(10, 0.5, 0.5), drive(1, 0.5, 0.5)])).toBeCloseTo(2);
});

test("a model without experts takes the time of its trunk", () => {
  const rate = { oneRow: 112e9, manyRows: 1e12 };
  const experts = { layers: 0, perLayer: 0, perToken: 0, bytesEach: 0 };
  const drives = [{ bytesPerSecond: 1e9, share: 0, soleShare: 0 }];
  expect(seconds({ experts, drives, kernels: { trunk: rate, experts: rate } })).toBeCloseTo(0.5);
});

test("a download is divided evenly, as far as there is room", () => {
  expect(downloadShares(100, [500, 80])).toEqual([0.5, 0.5]);
  expect(downloadShares(100, [500, 20, 500])).toEqual([0.4, 0.2, 0.4]);
  expect(downloadShares(100, [30, 10])).toEqual([0.75, 0.25]);
});

test("what is not in GPU memory crosses the bus", () => {
  const bus = { bytesPerSecond: 20e9, hostTrunkBytes: 0, expertsOnGpu: 0 };
  const secondsOf = (changes) => 1 / estimate(k3Setup(changes)).tokensPerSecond;
  // Uploads of experts hide behind slower reads, but for each layer's last. The trunk's do not.
  const uncached = ROUTED_BYTES / 10e9 + ROUTED_BYTES / 16 / 20e9;
  expect(secondsOf({ bus })).toBeCloseTo(uncached);
  expect(secondsOf({ bus: { ...bus, hostTrunkBytes: 40e9 } })).toBeCloseTo(uncached + 2);
  expect(secondsOf({ bus, cachedExperts: 82_432 })).toBeCloseTo(ROUTED_BYTES / 20e9);
  const some = { bus: { ...bus, expertsOnGpu: 2300 }, cachedExperts: 82_432 };
  expect(secondsOf(some)).toBeCloseTo((ROUTED_BYTES * (1 - 0.432)) / 20e9);
});

test("timed layers replace the products' rates, and a layer waits for its own misses", () => {
  const experts = { layers: 10, perLayer: 37, perToken: 2, bytesEach: 1e9 };
  const layerTimes = { trunkSeconds: 0.5, expertSeconds: 2 };
  expect(seconds({ experts, layerTimes, cachedExperts: 370 })).toBeCloseTo(2.5);
  // Half are hits. A read and an expert's compute take 0.1 s each, and a quarter of the layers miss twice.
  expect(seconds({ experts, layerTimes, cachedExperts: 100 })).toBeCloseTo(0.5 + 10 * (0.75 * 0.2 + 0.25 * 0.3));
});
