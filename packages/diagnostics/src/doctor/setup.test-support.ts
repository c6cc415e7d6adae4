import type { Setup } from "./estimate.ts";

export const ROUTED_BYTES: number = 92 * 16 * 17_547_264;

/** K3 with a resident trunk, no cache, one drive of 10 GB/s and kernels that take no time. */
export function k3Setup(changes: Partial<Setup> = {}): Setup {
  const instant = { oneRow: Number.POSITIVE_INFINITY, manyRows: Number.POSITIVE_INFINITY };
  return {
    experts: { layers: 92, perLayer: 896, perToken: 16, bytesEach: 17_547_264 },
    copyKind: "int8",
    trunkBytes: 56e9,
    headBytes: 1e9,
    streamedBytes: 0,
    cachedExperts: 0,
    passRows: 512,
    drives: [{ bytesPerSecond: 10e9, share: 1, soleShare: 1 }],
    trunkSource: { bytesPerSecond: 10e9, inflation: 1, holdsExperts: true },
    kernels: { trunk: instant, experts: instant },
    ...changes,
  };
}
