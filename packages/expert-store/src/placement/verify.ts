import type { StoreLayout } from "../checkpoint/source.ts";
import { CheckpointError, listSome } from "../checkpoint-error.ts";
import { Checksums } from "../survey/checksums.ts";
import { openDrive } from "../survey/devices.ts";
import { bytesIn, type Unit } from "../survey/inventory.ts";
import type { CheckpointRecord } from "../survey/record.ts";
import type { Replica } from "../survey/replica.ts";
import { digestOf, identityOf } from "../survey/samples.ts";
import type { Copy } from "../survey/survey.ts";
import { messageOf } from "../system/errors.ts";
import { syncFolder } from "../system/stored.ts";
import type { WorkOptions } from "../system/work.ts";
import { Session, writing } from "./session.ts";
import { BlockWriter, readAhead, type UnitBuffer } from "./unit-io.ts";

export interface VerifyOptions extends WorkOptions {
  /** Further folders, as for `openStore`. */
  drives?: readonly string[];
  /** Rewrites bad copies that `place` made. The checkpoint's own files are never written to. */
  repair?: boolean;
  /** Takes the folder's weights for right as they are. If they have changed, they are another checkpoint. */
  reset?: boolean;
}

/** A file in which `verify` found wrong or unreadable bytes. */
export interface DamagedFile {
  path: string;
  /** Made by `place`, as opposed to a file of the checkpoint. */
  isCopy: boolean;
  /** The experts and tensors that were found damaged in it. */
  contents: string[];
  /** What was wrong with the first. */
  finding: string;
  isRepaired: boolean;
}

/** What `verify` read and found. */
export interface Verification {
  /** Compared with a checksum, over all copies. */
  bytesChecked: number;
  /** Read from the checkpoint to record a checksum for the first time. */
  bytesRecorded: number;
  /** The folders whose copies were checked. */
  drives: string[];
  /** The folders whose copies cannot be checked, since their manifest is unreadable. */
  unreadableDrives: string[];
  damaged: DamagedFile[];
}

const SAVE_EVERY_BYTES = 16 * 2 ** 30;

/** Reads every copy of everything. Records the checksums that are missing, and compares with the others. */
export async function verify(folder: string, layout: StoreLayout, options: VerifyOptions = {}): Promise<Verification> {
  await using session = await Session.open(folder, layout, { ...options, drives: options.drives ?? [] });
  const { survey, reader } = session;
  const { samples, difference, isCertain, similar } = survey.recognition;
  const takesFilesForRight = options.reset || !isCertain;
  if (options.reset && difference.extent !== "none") await session.changeRecord({ samples });
  if (survey.isChanged && survey.checksums.missingCount > 0) {
    throw new CheckpointError(
      `The weights in ${listSome(difference.paths)} have changed since k3 first read them. Download those files ` +
        "again, or run `k3 verify --reset` if you changed them on purpose.",
    );
  }
  if (similar) session.warn(describeSimilar(folder, similar.record, similar.paths));
  await session.saveRecord();

  const { inventory, checksums } = survey;
  const read = (unit: Unit, copy: Copy): Promise<UnitBuffer | string> =>
    reader.read(unit, survey.devices.of(copy.path), copy).catch(messageOf);
  const readAll = (unit: Unit): Promise<[Copy, UnitBuffer | string][]> =>
    Promise.all(survey.copiesOf(unit).map(async (copy) => [copy, await read(unit, copy)]));
  const totalBytes = bytesIn(inventory.units);
  const damaged = new Map<string, DamagedFile>();
  const changed = { checksums: new Checksums(checksums.count), paths: new Set<string>() };
  let [bytesDone, bytesSaved, bytesChecked, bytesRecorded] = [0, 0, 0, 0];
  try {
    for await (const [unit, results] of readAhead(inventory.units, readAll, options.signal)) {
      let good: UnitBuffer | undefined;
      const bad: [Copy, string][] = [];
      for (const [copy, result] of results) {
        if (typeof result === "string") bad.push([copy, result]);
        else if (!checksums.has(unit)) {
          session.recordChecksum(unit, result.bytes);
          bytesRecorded += unit.byteLength;
        } else {
          bytesChecked += unit.byteLength;
          if (checksums.matches(unit, result.bytes)) good = result;
          else if (takesFilesForRight && copy.path === unit.path) {
            changed.checksums.record(unit, result.bytes);
            changed.paths.add(unit.path);
          } else bad.push([copy, "The bytes do not match their checksum."]);
        }
      }
      for (const [{ path, replica }, finding] of bad) {
        const file = damaged.get(path) ?? { path, isCopy: Boolean(replica), contents: [], finding, isRepaired: true };
        damaged.set(path, file);
        if (file.contents.at(-1) !== inventory.describe(unit)) file.contents.push(inventory.describe(unit));
        const isRepaired = options.repair && replica && good && (await repair(session, replica, unit, good));
        file.isRepaired &&= Boolean(isRepaired);
      }
      for (const [, result] of results) if (typeof result !== "string") result.release();
      bytesDone += unit.byteLength;
      if (bytesDone - bytesSaved >= SAVE_EVERY_BYTES) {
        await session.saveChecksums();
        bytesSaved = bytesDone;
      }
      options.onProgress?.({ bytesDone, totalBytes });
    }
  } finally {
    await session.saveChecksums();
  }
  if (changed.paths.size > 0) {
    if (!options.reset) session.warn(describeSimilar(folder, survey.record, [...changed.paths]));
    changed.checksums.fillFrom(checksums);
    await session.changeRecord({ samples, variant: digestOf([identityOf(samples), changed.checksums.encode()]) });
    session.correctChecksums(changed.checksums);
    await session.saveChecksums();
  }
  survey.record.updateHome(survey.home);
  await session.saveRecord();
  const drives = survey.replicas.map(({ driveFolder }) => driveFolder);
  return { bytesChecked, bytesRecorded, drives, unreadableDrives: survey.unreadable, damaged: [...damaged.values()] };
}

/** Whether the slot now reads back right. It was bad before, so a crash in the middle loses nothing. */
async function repair(session: Session, replica: Replica, unit: Unit, good: UnitBuffer): Promise<boolean> {
  const { inventory, checksums } = session.survey;
  await session.expectOutsideCheckpoint(replica.folder);
  await session.lockDrive(replica.driveFolder);
  const slot = replica.slotExtent(replica.slotOf(unit));
  await writing(replica.driveFolder, async () => {
    await using writer = new BlockWriter();
    await writer.write(slot, good.blocks.subarray(0, inventory.slotBytes));
    await writer.sync();
    await syncFolder(replica.folder);
  });
  // A drive of its own, since the survey's may hold a file open that has been replaced.
  const drive = openDrive(replica.driveFolder);
  const again = await session.reader.read(unit, drive, replica.extentOf(unit) as Copy).catch(() => undefined);
  drive.close();
  const isGood = again !== undefined && checksums.matches(unit, again.bytes);
  again?.release();
  return isGood;
}

function describeSimilar(folder: string, { facts }: CheckpointRecord, paths: readonly string[]): string {
  return (
    `${folder} differs in ${listSome(paths)} from ${facts.homes[0]?.folder ?? "weights that k3 knows"}, so it counts ` +
    "as another model. If it was meant to be a copy, copy those files again, and run `k3 verify --reset`."
  );
}
