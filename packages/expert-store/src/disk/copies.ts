// What `place` and `verify` made for a checkpoint: its copies on drives, and its record in the state folder.
import { lstat, rm } from "node:fs/promises";
import { join } from "node:path";
import { copySetFolder, manifestFile, markerFile } from "../survey/copy-set.ts";
import { findMoved, probeFolders } from "../survey/find-drives.ts";
import { type CheckpointRecord, drivesFile, type RememberedDrive } from "../survey/record.ts";
import { lock } from "../system/lock.ts";
import { realPathOf } from "../system/paths.ts";
import { filesIn, type Holding } from "./holding.ts";

export async function copiesOf(record: CheckpointRecord): Promise<Holding[]> {
  const holdings: Holding[] = [];
  for (const drive of (await drivesFile.read(record.folder))?.drives ?? []) {
    const found = await findDrive(drive);
    const path = copySetFolder(found === undefined ? drive.path : await realPathOf(found), record.id);
    const holding = { kind: "copies", path, folder: path, bytes: 0 } as const;
    if (found === undefined) {
      holdings.push({ ...holding, reason: "its drive is missing" });
      continue;
    }
    const status = await lstat(path).catch(() => undefined);
    const remove = async (): Promise<void> => {
      await using _ = await lock(found, "k3");
      // Without a manifest no copy is used, however few of them a kill leaves.
      await rm(join(path, manifestFile.name), { force: true });
      await rm(path, { recursive: true });
    };
    if (status?.isDirectory()) holdings.push({ ...holding, bytes: await bytesIn(path), remove });
    else if (status) holdings.push({ ...holding, reason: "it is a link, which k3 did not make" });
  }
  const { folder } = record;
  const own = { kind: "checksums", path: folder, folder, bytes: await bytesIn(folder) } as const;
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true });
  const isNeeded = holdings.some(({ reason }) => reason);
  return [...holdings, isNeeded ? { ...own, reason: "they say where the copies that stay are" } : { ...own, remove }];
}

async function findDrive(drive: RememberedDrive): Promise<string | undefined> {
  const [answer] = await probeFolders([drive.path]);
  const marker = answer === "marked" ? await markerFile.read(drive.path).catch(() => undefined) : undefined;
  return marker?.id === drive.marker ? drive.path : findMoved(drive);
}

async function bytesIn(folder: string): Promise<number> {
  return (await filesIn(folder)).reduce((sum, { bytes }) => sum + bytes, 0);
}
