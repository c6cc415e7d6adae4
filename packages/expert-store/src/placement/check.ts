// Compares every copy of every unit with its checksum, and repairs those that `place` made.
import type { Checksums } from "../survey/checksums.ts";
import type { CopySet } from "../survey/copy-set.ts";
import { bytesIn, type Unit } from "../survey/inventory.ts";
import type { Copy } from "../survey/survey.ts";
import { messageOf } from "../system/errors.ts";
import { syncFolder } from "../system/stored.ts";
import type { WorkOptions } from "../system/work.ts";
import { type Session, writing } from "./session.ts";
import { BlockWriter, readAhead, type UnitBuffer } from "./unit-io.ts";

/** A file in which `verify` found wrong or unreadable bytes. */
export interface DamagedFile {
  path: string;
  /** Made by `place`, as opposed to a file of the checkpoint. */
  isCopy: boolean;
  /** The experts and tensors that were found damaged in it. None if only the hub's hash shows the damage. */
  contents: string[];
  /** What was wrong with the first. */
  finding: string;
  isRepaired: boolean;
}

export interface Check {
  bytesChecked: number;
  bytesRecorded: number;
  /** By path. */
  damaged: Map<string, DamagedFile>;
}

const SAVE_EVERY_BYTES = 16 * 2 ** 30;

/** With `changed`, the checkpoint's own bytes are never called damaged: where they differ, it gets their checksums. */
export async function checkCopies(
  session: Session,
  options: WorkOptions & { repair?: boolean },
  changed?: { checksums: Checksums; paths: Set<string> },
): Promise<Check> {
  const { survey, reader } = session;
  const { inventory, checksums } = survey;
  const read = (unit: Unit, copy: Copy): Promise<UnitBuffer | string> =>
    reader.read(unit, survey.devices.of(copy.path), copy).catch(messageOf);
  const readAll = (unit: Unit): Promise<[Copy, UnitBuffer | string][]> =>
    Promise.all(survey.copiesOf(unit).map(async (copy) => [copy, await read(unit, copy)]));
  const totalBytes = bytesIn(inventory.units);
  const damaged = new Map<string, DamagedFile>();
  let [bytesDone, bytesSaved, bytesChecked, bytesRecorded] = [0, 0, 0, 0];
  try {
    for await (const [unit, results] of readAhead(inventory.units, readAll)) {
      options.signal?.throwIfAborted();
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
          else if (changed && copy.path === unit.path) {
            changed.checksums.record(unit, result.bytes);
            changed.paths.add(unit.path);
          } else bad.push([copy, "The bytes do not match their checksum."]);
        }
      }
      for (const [{ path, copySet }, finding] of bad) {
        const file = damaged.get(path) ?? { path, isCopy: Boolean(copySet), contents: [], finding, isRepaired: true };
        damaged.set(path, file);
        if (file.contents.at(-1) !== inventory.describe(unit)) file.contents.push(inventory.describe(unit));
        const isRepaired = options.repair && copySet && good && (await repair(session, copySet, unit, good));
        file.isRepaired &&= Boolean(isRepaired);
      }
      for (const [, result] of results) if (typeof result !== "string") result.release();
      bytesDone += unit.byteLength;
      if (bytesDone - bytesSaved >= SAVE_EVERY_BYTES) {
        await session.saveChecksums();
        bytesSaved = bytesDone;
      }
      options.onProgress?.({ phase: "check", bytesDone, totalBytes });
    }
  } finally {
    await session.saveChecksums();
  }
  return { bytesChecked, bytesRecorded, damaged };
}

/** Whether the slot now reads back right. It was bad before, so a crash in the middle loses nothing. */
async function repair(session: Session, copySet: CopySet, unit: Unit, good: UnitBuffer): Promise<boolean> {
  const { checksums, devices } = session.survey;
  await session.expectOutsideCheckpoint(copySet.folder);
  await session.lockDrive(copySet.driveFolder);
  const slot = copySet.slotExtent(copySet.slotOf(unit));
  await writing(copySet.driveFolder, async () => {
    await using writer = new BlockWriter();
    await writer.write(slot, good.blocks.subarray(0, slot.byteLength));
    await writer.sync();
    await syncFolder(copySet.folder);
  });
  const drive = devices.of(slot.path);
  drive.reopen?.(slot.path);
  const again = await session.reader.read(unit, drive, copySet.extentOf(unit) as Copy).catch(() => undefined);
  const isGood = again !== undefined && checksums.matches(unit, again.bytes);
  again?.release();
  return isGood;
}
