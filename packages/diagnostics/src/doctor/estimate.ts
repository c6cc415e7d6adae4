// The speed to expect, from measured rates.
import type { Preview } from "@k3-engine/moe-runtime";
import type { LayerTimes } from "@k3-engine/moe-runtime/internal";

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
  /** What the model's own layers took for one token, in all. Without it, only their products count. */
  readonly layerTimes?: LayerTimes;
  /** Without one, the cores that compute also check what is read, and more cores gain. */
  readonly isOnGpu?: boolean;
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
  [115, 0.05],
  [460, 0.156],
  [920, 0.261],
  [1472, 0.346],
  [2300, 0.433],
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

/** How much likelier a cached expert is to be chosen than another, as in Granite's replies. */
const CACHED_ODDS = 2.7;

function interpolate(points: readonly number[][], x: number): number {
  const next = points.findIndex(([at]) => at >= x);
  if (next <= 0) return points[next === 0 ? 0 : points.length - 1][1];
  const [[x0, y0], [x1, y1]] = [points[next - 1], points[next]];
  return y0 + ((y1 - y0) * (x - x0)) / (x1 - x0);
}

export function routesLikeK3({ layers, perLayer, perToken }: Setup["experts"]): boolean {
  return layers === 92 && perLayer === 896 && perToken === 16;
}

/** Other models are taken to favour some experts as much as Granite does, which is less than K3's routes do. */
export function hitRate(experts: Setup["experts"], cachedExperts: number): number {
  if (routesLikeK3(experts)) return interpolate(K3_HITS, cachedExperts);
  const uncached = experts.layers * experts.perLayer - cachedExperts;
  return uncached <= 0 ? 1 : (CACHED_ODDS * cachedExperts) / (CACHED_ODDS * cachedExperts + uncached);
}

/**
 * The mean time of a layer's `count` experts for one token, given the seconds to read, to upload and to compute one.
 * The layer waits for its own misses, whose number varies, and the last of them is computed after its read.
 */
function barrierSeconds(
  count: number,
  missRate: number,
  each: Record<"read" | "upload" | "compute", number>,
  uploads: number,
): number {
  let [mean, ways] = [0, 1];
  for (let misses = 0; misses <= count; ways *= (count - misses) / ++misses) {
    const reads = misses > 0 ? misses * each.read + each.upload + each.compute : 0;
    const seconds = Math.max(reads, count * each.compute, uploads * each.upload);
    mean += ways * missRate ** misses * (1 - missRate) ** (count - misses) * seconds;
  }
  return mean;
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
  const { experts, trunkBytes, headBytes, streamedBytes, trunkSource, kernels, layerTimes, bus } = setup;
  const rate = expertRate(setup.drives);
  const routedBytes = experts.layers * experts.perToken * experts.bytesEach;
  const trunkReadBytes = streamedBytes * trunkSource.inflation;
  const trunkReads = trunkReadBytes / trunkSource.bytesPerSecond;

  const upload = (bytes = 0): number => (bus ? bytes / bus.bytesPerSecond : 0);
  const oneRow = layerTimes ?? {
    trunkSeconds: (trunkBytes - headBytes) / kernels.trunk.oneRow,
    expertSeconds: routedBytes / kernels.experts.oneRow,
  };

  /** `barriers` is the time from each layer's routes until its experts are computed. */
  function pass(layersSeconds: number, barriers: number, expertBytes: number): { trunk: number; total: number } {
    // A streamed layer crosses memory once more on its way into its slot, and an expert does to be checked.
    const crossingBytes = headBytes + trunkReadBytes + (setup.isOnGpu ? 0 : expertBytes);
    const trunk = layersSeconds + crossingBytes / kernels.trunk.oneRow + upload(bus?.hostTrunkBytes);
    const sharedReads = trunkSource.holdsExperts && expertBytes > 0 ? (expertBytes + trunkReadBytes) / rate : 0;
    // The trunk streams all along. A layer's experts wait for its router.
    return { trunk, total: Math.max(trunk + barriers, trunkReads, sharedReads) };
  }
  const readSeconds = (bytes: number): number => (bytes > 0 ? bytes / rate : 0);

  function sweep(rows: number, expertBytes: number, uploadedBytes: number): number {
    const layers = Math.max(oneRow.trunkSeconds, (rows * (trunkBytes - headBytes)) / kernels.trunk.manyRows);
    const compute = Math.max(oneRow.expertSeconds, (rows * routedBytes) / kernels.experts.manyRows);
    return pass(layers, Math.max(readSeconds(expertBytes), upload(uploadedBytes), compute), expertBytes).total;
  }

  const hits = hitRate(experts, setup.cachedExperts);
  const missedBytes = routedBytes * (1 - hits);
  const each = {
    read: readSeconds(experts.bytesEach),
    upload: upload(experts.bytesEach),
    compute: routedBytes && oneRow.expertSeconds / (experts.layers * experts.perToken),
  };
  const uploads = experts.perToken * (1 - hitRate(experts, bus?.expertsOnGpu ?? 0));
  const barriers = routedBytes && experts.layers * barrierSeconds(experts.perToken, 1 - hits, each, uploads);
  const { trunk, total } = pass(oneRow.trunkSeconds, barriers, missedBytes);
  const compute = trunk + Math.max(oneRow.expertSeconds, experts.layers * uploads * each.upload);
  const sweeps = Math.ceil(PROMPT_TOKENS / setup.passRows);
  const rows = PROMPT_TOKENS / sweeps;
  const needed = expertsNeeded(experts, rows);
  // The first sweep finds the cache empty.
  const bytesBeyond = (cached = 0): number => Math.max(0, needed - cached) * experts.bytesEach;
  const first = sweep(rows, bytesBeyond(), bytesBeyond());
  const later = sweep(rows, bytesBeyond(setup.cachedExperts), bytesBeyond(bus?.expertsOnGpu));
  return {
    tokensPerSecond: 1 / total,
    firstTokenSeconds: first + (sweeps - 1) * later,
    loadSeconds: trunkBytes * trunkSource.inflation * (1 / trunkSource.bytesPerSecond + 1 / kernels.trunk.oneRow),
    hitRate: hits,
    bytesPerToken: missedBytes + trunkReadBytes,
    seconds: { expertReads: readSeconds(missedBytes), trunkReads, compute },
  };
}
