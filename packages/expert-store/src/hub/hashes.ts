// What the hub says that a folder's files hold. It needs no network, and survives copying the folder.
import { readlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { fileSize } from "../checkpoint/files.ts";
import { recordFile } from "./destination.ts";
import type { HubFile } from "./listing.ts";

/** By path. Undefined unless all of `paths` have a hash. `folder` is a real path. */
export async function hubHashes(folder: string, paths: Iterable<string>): Promise<Map<string, HubFile> | undefined> {
  const isSnapshot = basename(dirname(folder)) === "snapshots";
  const own = await recordFile.read(folder);
  const listed = own
    ? Object.values(own.commits).at(-1)
    : isSnapshot && (await recordFile.read(join(folder, "../..")))?.commits[basename(folder)];
  const files = new Map<string, HubFile>();
  for (const path of paths) {
    const file = listed ? listed.find(({ name }) => name === basename(path)) : isSnapshot && (await blobAt(path));
    if (!file) return undefined;
    files.set(path, file);
  }
  return files;
}

/** The hub's other clients link each large file to a blob that is named by its SHA-256. */
async function blobAt(path: string): Promise<HubFile | undefined> {
  const hash = /\/blobs\/([0-9a-f]{64})$/.exec(await readlink(path).catch(() => ""))?.[1];
  return hash ? { name: basename(path), byteLength: (await fileSize(path)) ?? 0, hash } : undefined;
}
