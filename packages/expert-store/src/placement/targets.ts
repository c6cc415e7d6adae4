// The folders that `place` was given: whether they can be used, and how much each may hold.
import { mkdir, realpath, stat, statfs } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { deviceOf } from "@k3-engine/io-scheduler";
import { CheckpointError, quote } from "../checkpoint-error.ts";
import { Checksums } from "../survey/checksums.ts";
import { CopySet, copySetFolder, idsOn } from "../survey/copy-set.ts";
import { realPathOf } from "../system/paths.ts";
import { dataFiles } from "./copy-writer.ts";
import { type Session, writing } from "./session.ts";

/** A folder to fill with copies. */
export interface DriveRequest {
  path: string;
  /** Default: all the free space but a reserve. With 0, the folder's copies are deleted and it is forgotten. */
  maxBytes?: number;
}

export interface Target extends DriveRequest {
  device: string;
  copySet: CopySet;
  /** The sizes of its data files. */
  files: Map<string, number>;
  /** The most that its slots may take. */
  bytes: number;
}

const MAX_RESERVE_BYTES = 10e9;
const RESERVE_SHARE = 0.02;
/** Free space wavers. A copy set this close to its limit is left at its size. */
const SLACK_SHARE = 0.01;

export async function openTargets(session: Session, requests: DriveRequest[], dryRun: boolean): Promise<Target[]> {
  const { survey } = session;
  const usable = new Map<string, DriveRequest>();
  for (const request of requests) {
    const { path, maxBytes = 0 } = request;
    if (!(typeof maxBytes === "number" && maxBytes >= 0)) {
      throw new RangeError(`Expected a size of 0 or more as \`maxBytes\` of ${path}, got ${quote(maxBytes)}.`);
    }
    if (survey.source.folders.includes(path)) {
      session.warn(`${path} holds files of the checkpoint itself. It is remembered, and nothing is written to it.`);
      continue;
    }
    if (survey.stalled.has(resolve(path))) {
      throw new CheckpointError(`Cannot copy to ${path}, which does not answer. Connect it again, or leave it out.`);
    }
    await session.expectOutsideCheckpoint(path);
    await session.expectOutsideCheckpoint(copySetFolder(path, survey.record.id));
    await existingFolder(path);
    const real = await realPathOf(path);
    const twin = usable.get(real);
    if (twin) throw new CheckpointError(`Expected each folder once, but ${twin.path} and ${path} are the same.`);
    usable.set(real, request);
  }

  const { inventory, record } = survey;
  const realPaths = await Promise.all(survey.copySets.map(({ driveFolder }) => realpath(driveFolder)));
  const manifestBytes =
    JSON.stringify(record.marks).length + Checksums.fileBytes(inventory) + 16 * inventory.mirroredCount + 1024;
  const promised = new Map<string, number>();
  const targets: Target[] = [];
  for (const [real, request] of usable) {
    const { path, maxBytes = Number.POSITIVE_INFINITY } = request;
    if (!dryRun) {
      await writing(path, () => mkdir(path, { recursive: true }));
      await session.lockDrive(path);
    }
    const existing = await existingFolder(path);
    const device = await deviceOf(existing);
    const copySet = survey.copySets[realPaths.indexOf(real)] ?? new CopySet(path, record.id, inventory);
    const files = await dataFiles(copySet);
    const heldBytes = [...files.values()].reduce((sum, size) => sum + size, 0);

    const { bavail, blocks, bsize } = await statfs(existing);
    // The old manifest stays until the new one is complete.
    const reserveBytes = Math.min(MAX_RESERVE_BYTES, blocks * bsize * RESERVE_SHARE) + 2 * manifestBytes;
    const spareBytes = bavail * bsize - reserveBytes - (promised.get(device) ?? 0);
    const mirrorBytes = copySet.bytesFor(Array(inventory.mirroredCount).keys());
    const expertBytes = copySet.bytesFor(inventory.unitsOfExpert(0).map(({ index }) => index));
    const mayGrow =
      heldBytes + spareBytes >= mirrorBytes || spareBytes > Math.max(heldBytes * SLACK_SHARE, manifestBytes);
    const roomBytes = heldBytes + (mayGrow ? Math.max(0, spareBytes) : 0);
    const bytes = Math.max(0, Math.min(roomBytes, maxBytes - manifestBytes, mirrorBytes));
    if (bytes < expertBytes && maxBytes > 0) {
      const found = maxBytes < spareBytes ? `a size of ${maxBytes}` : `${Math.max(0, Math.floor(spareBytes))} to spare`;
      throw new CheckpointError(
        `Expected space for at least one expert (${expertBytes + manifestBytes} bytes) in ${path}, found ` +
          `${found}. Free some space there, give it a larger size, or leave it out.`,
      );
    }
    promised.set(device, (promised.get(device) ?? 0) + Math.max(0, bytes - heldBytes));
    targets.push({ ...request, device, copySet, files, bytes });

    for (const id of (await idsOn(path)).filter((id) => id !== copySet.id && bytes < mirrorBytes)) {
      session.warn(`${copySetFolder(path, id)} holds copies of other weights. Delete it if you no longer use them.`);
    }
  }
  return targets;
}

export function onlyDeletes(targets: readonly Target[]): boolean {
  return targets.length > 0 && targets.every(({ bytes }) => bytes === 0);
}

/** Only the last part of a path is made, so that a drive that is not mounted does not fill the one below it. */
async function existingFolder(path: string): Promise<string> {
  for (const folder of [path, dirname(resolve(path))]) {
    const status = await stat(folder).catch(() => undefined);
    if (status?.isDirectory()) return folder;
    if (status) throw new CheckpointError(`Expected a folder for the copies, but ${folder} is a file. Give another.`);
  }
  throw new CheckpointError(`Neither ${path} nor the folder above it exists. Check that its drive is mounted.`);
}
