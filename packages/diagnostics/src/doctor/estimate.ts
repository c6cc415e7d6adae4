// The speed to expect, from measured rates. It counts reads and matrix products, and nothing else.
import type { Preview } from "@k3-engine/moe-runtime";

export const PROMPT_TOKENS = 512;

/** Bytes of weights that a kernel gets through in a second: for one row, and for each row of a wide pass. */
export interface KernelRate {
  readonly oneRow: number;
  readonly manyRows: number;
}

export interface Holder {
  readonly bytesPerSecond: number;
  /** The share of the experts that it holds, and the share that no other drive does. */
  readonly share: number;
  readonly soleShare: number;
}

export interface Setup {
  readonly experts: Preview["experts"];
  /** The copy of the trunk that a run would keep. A plain exact one has none. */
  readonly copyKind?: "int8" | "packed";
  readonly trunkBytes: number;
  /** The part of the trunk that only the last row of a pass goes through. */
  readonly headBytes: number;
  readonly streamedBytes: number;
  readonly cachedExperts: number;
  readonly passRows: number;
  readonly drives: readonly Holder[];
  /** Where streamed layers come from. The checkpoint's are `inflation` times their size in memory. */
  readonly trunkSource: { readonly bytesPerSecond: number; readonly inflation: number; readonly holdsExperts: boolean };
  readonly kernels: { readonly trunk: KernelRate; readonly experts: KernelRate };
  /** With a discrete GPU, whatever is not in its memory crosses the bus for each pass. */
  readonly bus?: { readonly bytesPerSecond: number; readonly hostTrunkBytes: number; readonly expertsOnGpu: number };
}

export interface Estimate {
  readonly tokensPerSecond: number;
  readonly firstTokenSeconds: number;
  /** To read the trunk. */
  readonly loadSeconds: number;
  readonly hitRate: number;
  readonly bytesPerToken: number;
  /** The parts of one token. They overlap, so they add up to more than it takes. */
  readonly seconds: Readonly<Record<"expertReads" | "trunkReads" | "compute", number>>;
}

/** Cached experts and hit rates, from replaying fixtures/routes through the cache with benchmarks/cache. */
const K3_HITS = [
  [0, 0],
  [115, 0.046],
  [460, 0.152],
  [920, 0.254],
  [1472, 0.344],
  [2300, 0.432],
  [3700, 0.516],
  [7400, 0.633],
  [14_720, 0.745],
  [82_432, 1],
];
/** Rows of a pass, and the experts of a layer that they need, on the same routes. */
const K3_UNIONS = [
  [1, 16],
  [4, 44],
  [16, 118],
  [64, 290],
  [512, 679],
];

function interpolate(points: readonly number[][], x: number): number {
  const next = points.findIndex(([at]) => at >= x);
  if (next <= 0) return points[next === 0 ? 0 : points.length - 1][1];
  const [[x0, y0], [x1, y1]] = [points[next - 1], points[next]];
  return y0 + ((y1 - y0) * (x - x0)) / (x1 - x0);
}

export function routesLikeK3({ layers, perLayer, perToken }: Setup["experts"]): boolean {
  return layers === 92 && perLayer === 896 && perToken === 16;
}

/** Other models are taken to route at random, which is the worst case. */
export function hitRate(experts: Setup["experts"], cachedExperts: number): number {
  if (routesLikeK3(experts)) return interpolate(K3_HITS, cachedExperts);
  return cachedExperts >= experts.layers * experts.perLayer ? 1 : cachedExperts / (experts.layers * experts.perLayer);
}

function expertsNeeded(experts: Setup["experts"], rows: number): number {
  const { layers, perLayer, perToken } = experts;
  if (layers === 0) return 0;
  if (routesLikeK3(experts)) return layers * interpolate(K3_UNIONS, rows);
  return layers * perLayer * (1 - (1 - perToken / perLayer) ** rows);
}

/** The rate at which experts arrive. A drive serves no more than it holds, and no less than what it alone holds. */
export function expertRate(drives: readonly Holder[]): number {
  const reaches = (rate: number): boolean =>
    drives.every(({ bytesPerSecond, soleShare }) => bytesPerSecond >= soleShare * rate) &&
    drives.reduce((sum, { bytesPerSecond, share }) => sum + Math.min(bytesPerSecond / rate, share), 0) >= 1 - 1e-9;
  let [low, high] = [0, drives.reduce((sum, { bytesPerSecond }) => sum + bytesPerSecond, 0)];
  for (let step = 0; step < 50; step++) {
    const middle = (low + high) / 2;
    if (reaches(middle)) low = middle;
    else high = middle;
  }
  return low;
}

/** As `k3 pull` divides shards: evenly, as far as each drive has room. What fits nowhere is divided by room. */
export function downloadShares(downloadBytes: number, freeBytes: readonly number[]): number[] {
  const totalBytes = Math.min(
    downloadBytes,
    freeBytes.reduce((sum, bytes) => sum + bytes, 0),
  );
  const shares: number[] = [];
  let leftBytes = totalBytes;
  for (const [rank, [index, room]] of [...freeBytes.entries()].sort((a, b) => a[1] - b[1]).entries()) {
    const taken = Math.min(room, leftBytes / (freeBytes.length - rank));
    shares[index] = totalBytes > 0 ? taken / totalBytes : 1 / freeBytes.length;
    leftBytes -= taken;
  }
  return shares;
}

export function estimate(setup: Setup): Estimate {
  const { experts, trunkBytes, headBytes, streamedBytes, trunkSource, kernels, bus } = setup;
  const rate = expertRate(setup.drives);
  const routedBytes = experts.layers * experts.perToken * experts.bytesEach;
  const trunkReadBytes = streamedBytes * trunkSource.inflation;
  const trunkReads = trunkReadBytes / trunkSource.bytesPerSecond;

  function pass(rows: number, expertBytes: number, uploadedBytes: number): Estimate["seconds"] & { total: number } {
    const run = (bytes: number, { oneRow, manyRows }: KernelRate): number =>
      Math.max(bytes / oneRow, rows > 1 ? (rows * bytes) / manyRows : 0);
    const upload = (bytes = 0): number => (bus ? bytes / bus.bytesPerSecond : 0);
    // A streamed layer crosses memory once more on its way into its slot.
    const trunkCompute =
      run(trunkBytes - headBytes, kernels.trunk) +
      (headBytes + trunkReadBytes) / kernels.trunk.oneRow +
      upload(bus?.hostTrunkBytes);
    const expertCompute = Math.max(run(routedBytes, kernels.experts), upload(uploadedBytes));
    const expertReads = expertBytes > 0 ? expertBytes / rate : 0;
    const sharedReads = trunkSource.holdsExperts && expertBytes > 0 ? (expertBytes + trunkReadBytes) / rate : 0;
    // Experts compute as they arrive, and the trunk streams all along. A layer's experts wait for its router.
    const total = Math.max(trunkCompute + Math.max(expertReads, expertCompute), trunkReads, sharedReads);
    return { expertReads, trunkReads, compute: trunkCompute + expertCompute, total };
  }

  const hits = hitRate(experts, setup.cachedExperts);
  const gpuHits = hitRate(experts, bus?.expertsOnGpu ?? 0);
  const { total, ...seconds } = pass(1, routedBytes * (1 - hits), routedBytes * (1 - gpuHits));
  const sweeps = Math.ceil(PROMPT_TOKENS / setup.passRows);
  const rows = PROMPT_TOKENS / sweeps;
  const needed = expertsNeeded(experts, rows);
  // The first sweep finds the cache empty.
  const bytesBeyond = (cached = 0): number => Math.max(0, needed - cached) * experts.bytesEach;
  const first = pass(rows, bytesBeyond(), bytesBeyond()).total;
  const later = pass(rows, bytesBeyond(setup.cachedExperts), bytesBeyond(bus?.expertsOnGpu)).total;
  return {
    tokensPerSecond: 1 / total,
    firstTokenSeconds: first + (sweeps - 1) * later,
    loadSeconds: trunkBytes * trunkSource.inflation * (1 / trunkSource.bytesPerSecond + 1 / kernels.trunk.oneRow),
    hitRate: hits,
    bytesPerToken: routedBytes * (1 - hits) + trunkReadBytes,
    seconds,
  };
}
