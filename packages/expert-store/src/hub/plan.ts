// What is already here, and which drive gets each file that is not.
import { readlink, realpath, stat, statfs } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import prettyBytes from "pretty-bytes";
import { exists, fileSize } from "../checkpoint/files.ts";
import { CheckpointError } from "../checkpoint-error.ts";
import { realPathOf } from "../system/paths.ts";
import type { Destination } from "./destination.ts";
import { type HubFile, isWeights } from "./listing.ts";
import { partialPath } from "./transfer.ts";

const RESERVE_SHARE = 0.01;
const MAX_RESERVE_BYTES = 1e9;

export interface PlannedFile {
  readonly file: HubFile;
  /** In the model's folder. */
  readonly path: string;
  /** Where the bytes are or will be. `path` links to it, unless they are the same. */
  data: string;
  readonly isPresent: boolean;
  /** Of the file if it is present, else of its partial file. */
  readonly heldBytes: number;
  /** A damaged file lies at `data`, until the new one is whole. */
  readonly replaces?: boolean;
  /** A file in the hub's cache to copy instead. */
  source?: string;
}

/** `roots` are the destination's own, and then those on further drives. */
export async function planFiles(
  destination: Destination,
  commit: string,
  files: readonly HubFile[],
  roots: readonly string[],
  damaged: ReadonlySet<HubFile>,
): Promise<PlannedFile[]> {
  const canLink = await destination.canLink();
  if (!canLink && roots.length > 1) {
    throw new CheckpointError(
      `Shards on further drives need symbolic links in ${destination.root}, and its file system has none. ` +
        "Give a folder on another drive, and this one with `drives`.",
    );
  }
  const choices = new Map<PlannedFile, string[]>();
  for (const file of files) {
    const path = join(destination.folder(commit), file.name);
    const homes = canLink ? roots.map((root) => destination.dataPath(root, file)) : [path];
    const task = await (damaged.has(file) ? replacement : locate)(file, path, homes);
    if (!task.isPresent) task.source = await destination.cachedCopy(commit, file);
    const isFree = !task.isPresent && !task.replaces && task.heldBytes === 0 && isWeights(file);
    choices.set(task, isFree ? homes : [task.data]);
  }
  await spread(choices, roots);
  return [...choices.keys()];
}

async function replacement(file: HubFile, path: string, homes: readonly string[]): Promise<PlannedFile> {
  const [real, ...realHomes] = await Promise.all([path, ...homes].map(realPathOf));
  // The last match, since a plain folder's own path may be the link to a further drive.
  const data = homes[realHomes.lastIndexOf(real)] ?? homes[0];
  const heldBytes = Math.min((await fileSize(partialPath(data, file))) ?? 0, file.byteLength);
  return { file, path, data, isPresent: false, heldBytes, replaces: true };
}

async function locate(file: HubFile, path: string, homes: readonly string[]): Promise<PlannedFile> {
  for (const data of [path, ...homes]) {
    const heldBytes = await fileSize(data);
    if (heldBytes !== undefined) return { file, path, data, isPresent: true, heldBytes };
  }
  const target = await readlink(path).catch(() => undefined);
  if (target === undefined) {
    if (await exists(path)) throw new CheckpointError(`Expected ${path} to be a file. Move it away, and pull again.`);
  } else if (!homes.includes(resolve(dirname(path), target))) {
    throw new CheckpointError(
      `${path} links to ${target}, which is missing. Mount its drive, or delete the link to download it again.`,
    );
  }
  for (const data of homes) {
    const heldBytes = await fileSize(partialPath(data, file));
    if (heldBytes) return { file, path, data, isPresent: false, heldBytes: Math.min(heldBytes, file.byteLength) };
  }
  return { file, path, data: homes[0], isPresent: false, heldBytes: 0 };
}

interface DriveSpace {
  readonly root: string;
  /** Shared by the folders on one file system. */
  readonly volume: { readonly freeBytes: number; leftBytes: number };
  /** Of this pull's files, once it is complete. */
  bytes: number;
}

/** Gives each task one of its choices, so that the drives hold equal shares as far as they have room. */
async function spread(choices: ReadonlyMap<PlannedFile, readonly string[]>, roots: readonly string[]): Promise<void> {
  const spaces = await spacesOf(roots);
  const spaceOf = (data: string): DriveSpace =>
    spaces.filter(({ root }) => data.startsWith(join(root, "/"))).sort((a, b) => b.root.length - a.root.length)[0];
  const order = [...choices].sort(
    ([a, aHomes], [b, bHomes]) => aHomes.length - bHomes.length || b.file.byteLength - a.file.byteLength,
  );
  for (const [task, homes] of order) {
    const bytes = missingBytes(task);
    const [data] = homes
      .filter((home) => bytes === 0 || spaceOf(home).volume.leftBytes >= bytes)
      .sort((a, b) => spaceOf(a).bytes - spaceOf(b).bytes);
    if (data === undefined) throw noSpaceError([...choices.keys()], spaces);
    task.data = data;
    spaceOf(data).volume.leftBytes -= bytes;
    const holder = task.isPresent ? spaceOf(await realpath(data)) : undefined;
    (holder ?? spaceOf(data)).bytes += task.file.byteLength;
  }
}

async function spacesOf(roots: readonly string[]): Promise<DriveSpace[]> {
  const volumes = new Map<number, DriveSpace["volume"]>();
  const spaces: DriveSpace[] = [];
  for (const root of roots) {
    const [{ dev }, { bavail, blocks, bsize }] = await Promise.all([stat(root), statfs(root)]);
    const freeBytes = Math.max(0, bavail * bsize - Math.min(MAX_RESERVE_BYTES, blocks * bsize * RESERVE_SHARE));
    const volume = volumes.get(dev) ?? { freeBytes, leftBytes: freeBytes };
    volumes.set(dev, volume);
    spaces.push({ root, volume, bytes: 0 });
  }
  return spaces;
}

function noSpaceError(tasks: readonly PlannedFile[], spaces: readonly DriveSpace[]): CheckpointError {
  const sizes = tasks.map(missingBytes);
  const free = spaces
    .filter(({ volume }, index) => spaces.findIndex((space) => space.volume === volume) === index)
    .map(({ root, volume }) => `${prettyBytes(volume.freeBytes)} in ${root}`);
  return new CheckpointError(
    `Not enough free space: the download needs ${prettyBytes(sizes.reduce((sum, size) => sum + size))}, in files of ` +
      `up to ${prettyBytes(Math.max(...sizes))}, and there is ${free.join(" and ")}. ` +
      "Free some space, choose another folder, or spread the shards with `k3 pull --drive DIR`.",
  );
}

export function missingBytes({ file, isPresent, heldBytes }: PlannedFile): number {
  return isPresent ? 0 : file.byteLength - heldBytes;
}
