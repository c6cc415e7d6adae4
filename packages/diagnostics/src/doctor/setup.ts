// From what was found to the terms of the estimate.
import { readdir } from "node:fs/promises";
import type { MemoryPlan, ModelInfo } from "@k3-engine/moe-runtime";
import type { BackendFacts } from "./backends.ts";
import type { DriveFacts, DriveList } from "./drives.ts";
import { downloadShares, type Holder, type Setup } from "./estimate.ts";

export function busOf({ card }: MemoryPlan, trunkBytes: number, { busBytesPerSecond }: BackendFacts): Setup["bus"] {
  if (!card || busBytesPerSecond === undefined) return undefined;
  const hostTrunkBytes = Math.max(0, trunkBytes - card.bytes.trunk);
  return { bytesPerSecond: busBytesPerSecond, hostTrunkBytes, expertsOnGpu: card.cachedExperts };
}

/** While a reply is written, the cache has the memory of a prompt's pass too. */
export function cachedWhileWriting({ cachedExperts, spareExperts = 0, bytes }: MemoryPlan, bytesEach: number): number {
  return cachedExperts + (spareExperts && Math.max(0, spareExperts - Math.ceil(bytes.sequences / bytesEach)));
}

export function holdersOf(drives: readonly DriveFacts[], downloadBytes: number): Holder[] | undefined {
  const shares = downloadShares(
    downloadBytes,
    drives.map(({ freeBytes }) => freeBytes),
  );
  const holders: Holder[] = [];
  for (const [i, { bytesPerSecond, holding }] of drives.entries()) {
    if (bytesPerSecond === undefined) return undefined;
    holders.push({ bytesPerSecond, ...(holding ?? { share: shares[i], soleShare: shares[i] }) });
  }
  return holders;
}

/** The output head has the shape of the embedding. Without a layout it is K3's, where it is too small to matter. */
export function headBytesOf(info: ModelInfo | undefined, exact: boolean): number {
  const shape = info?.layout.tensors.find(({ name }) => info.layout.tables?.includes(name))?.shape;
  return Array.isArray(shape) ? shape[0] * shape[1] * (exact ? 2 : 1) : 0;
}

/** Where a run would stream its copy of the trunk from, if it has saved one or has the room to. */
export async function savedTrunk(
  { folder, kind, trunkBytes }: { folder?: string; kind?: string; trunkBytes: number },
  list: DriveList,
  identity: string | undefined,
): Promise<Setup["trunkSource"] | undefined> {
  if (!folder || !kind) return undefined;
  const { bytesPerSecond, freeBytes, sameDeviceAs } = await list.addFolder(folder, "trunkCopy");
  const isSaved = (await readdir(folder).catch(() => [])).some(
    (name) => name.startsWith(`${identity}-`) && name.endsWith(`.${kind}`),
  );
  if (bytesPerSecond === undefined || !(isSaved || trunkBytes <= freeBytes / 2)) return undefined;
  const holdsExperts = list.drives.some(({ path, role }) => path === sameDeviceAs && role !== "empty");
  return { bytesPerSecond, inflation: 1, holdsExperts };
}
