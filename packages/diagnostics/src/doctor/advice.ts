// Tries each change that a user could make on the estimate, and ranks them.
import prettyBytes from "pretty-bytes";
import { estimate, type Holder, type KernelRate, type Setup } from "./estimate.ts";

export interface Change {
  readonly kind: "memory" | "place" | "drive" | "trunkCopy" | "cores" | "diskSpace" | "checkpoint" | "backend";
  readonly text: string;
  /** How many times as fast decode would be. Absent for what must happen before the model runs at all. */
  readonly gain?: number;
}

export interface Resources {
  readonly budgetBytes: number;
  /** What the machine could give beyond the budget, and what the plan leaves unused of it. */
  readonly spareBytes: number;
  readonly threads: number;
  readonly cores: number;
  /** Given drives that hold nothing of the model yet. */
  readonly emptyDrives: readonly { path: string; bytesPerSecond: number; freeBytes: number }[];
}

/** The measurements are too short to tell a smaller gain from noise. */
const MIN_GAIN = 1.05;

/** As the plan would share it out: first to the trunk, then to the cache. */
function withMemory(setup: Setup, moreBytes: number): Setup {
  const toTrunk = Math.min(moreBytes, setup.streamedBytes);
  const moreExperts = setup.experts.bytesEach && Math.floor((moreBytes - toTrunk) / setup.experts.bytesEach);
  return { ...setup, streamedBytes: setup.streamedBytes - toTrunk, cachedExperts: setup.cachedExperts + moreExperts };
}

function withCopies(setup: Setup, added: readonly Omit<Holder, "soleShare">[]): Setup {
  const uncopied = Math.max(0, 1 - added.reduce((sum, { share }) => sum + share, 0));
  const present = setup.drives.map((drive) => ({ ...drive, soleShare: drive.soleShare * uncopied }));
  return { ...setup, drives: [...present, ...added.map((drive) => ({ ...drive, soleShare: 0 }))] };
}

function withCores(setup: Setup, factor: number): Setup {
  const scale = ({ oneRow, manyRows }: KernelRate): KernelRate => ({
    oneRow: oneRow * factor,
    manyRows: manyRows * factor,
  });
  const { kernels, layerTimes: times } = setup;
  return {
    ...setup,
    kernels: { trunk: scale(kernels.trunk), experts: scale(kernels.experts) },
    layerTimes: times && { trunkSeconds: times.trunkSeconds / factor, expertSeconds: times.expertSeconds / factor },
  };
}

/** Best first. Each kind is one step: twice the memory, twice the cores, or one more drive. */
export function rankChanges(setup: Setup, resources: Resources): Change[] {
  const { budgetBytes, spareBytes, threads, cores, emptyDrives } = resources;
  const { experts } = setup;
  const allExpertBytes = experts.layers * experts.perLayer * experts.bytesEach;
  const fastest = Math.max(...setup.drives.map((drive) => drive.bytesPerSecond));
  const rate = `${prettyBytes(fastest)}/s`;
  const before = estimate(setup).tokensPerSecond;
  const changes: Required<Change>[] = [];
  const consider = (kind: Change["kind"], text: string, changed: Setup): boolean => {
    const gain = estimate(changed).tokensPerSecond / before;
    if (gain >= MIN_GAIN) changes.push({ kind, text, gain });
    return gain >= MIN_GAIN;
  };

  // What the user has already comes before what would have to be bought.
  const unused = `Raise or drop \`memory\` and \`cache\`: ${prettyBytes(spareBytes)} of free memory goes unused.`;
  if (!consider("memory", unused, withMemory(setup, spareBytes))) {
    consider("memory", `Add or free ${prettyBytes(budgetBytes)} of memory.`, withMemory(setup, budgetBytes));
  }

  const copies = emptyDrives.map((drive) => ({ ...drive, share: Math.min(1, drive.freeBytes / allExpertBytes) }));
  const place = `Copy experts to ${emptyDrives.map(({ path }) => path).join(" and ")}, with \`k3 place MODEL --drive DIR\`.`;
  if (!consider("place", place, withCopies(setup, copies))) {
    const text = `Add a drive of ${rate} with ${prettyBytes(allExpertBytes)} free, and fill it with \`k3 place\`.`;
    consider("drive", text, withCopies(setup, [{ bytesPerSecond: fastest, share: 1 }]));
  }

  consider(
    "trunkCopy",
    `Keep the ${setup.copyKind} trunk on a drive of its own, of ${rate} with ${prettyBytes(2 * setup.trunkBytes)} free: ` +
      "`trunkCopy: DIR`.",
    setup.copyKind ? { ...setup, trunkSource: { bytesPerSecond: fastest, inflation: 1, holdsExperts: false } } : setup,
  );

  if (!setup.isOnGpu) {
    const caveat = "if memory bandwidth keeps up";
    if (threads < cores) consider("cores", `Use all ${cores} cores, ${caveat}.`, withCores(setup, cores / threads));
    else consider("cores", `Use a processor with ${2 * cores} cores, ${caveat}.`, withCores(setup, 2));
  }
  return changes.sort((a, b) => b.gain - a.gain);
}

/** Undefined if the download fits. */
export function spaceToFind(downloadBytes: number, freeBytes: readonly number[]): Change | undefined {
  const free = freeBytes.reduce((sum, bytes) => sum + bytes, 0);
  if (free >= downloadBytes) return undefined;
  const [needed, found, short] = [downloadBytes, free, downloadBytes - free].map((bytes) => prettyBytes(bytes));
  return {
    kind: "diskSpace",
    text: `Find ${short} more disk space: the weights take ${needed}, and ${found} is free. Name other drives with \`drives\`.`,
  };
}
