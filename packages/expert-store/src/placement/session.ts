// What `place` and `verify` share: a survey that is held against other writers, and the saving of its record.
import { mkdir, realpath, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { StoreLayout } from "../checkpoint/source.ts";
import { CheckpointError } from "../checkpoint-error.ts";
import { markerFile } from "../survey/copy-set.ts";
import { pathInVolume } from "../survey/find-drives.ts";
import type { Unit } from "../survey/inventory.ts";
import { CheckpointRecord, drivesFile, type RememberedDrive } from "../survey/record.ts";
import { NONE, type Samples } from "../survey/samples.ts";
import { Survey } from "../survey/survey.ts";
import { formerChecksumsFile } from "../survey/version-1.ts";
import { isFull, messageOf } from "../system/errors.ts";
import { lock } from "../system/lock.ts";
import { isInside, realPathOf } from "../system/paths.ts";
import { removeDrafts } from "../system/stored.ts";
import type { WorkOptions } from "../system/work.ts";
import { UnitReader } from "./unit-io.ts";

export class Session implements AsyncDisposable {
  readonly reader: UnitReader;
  readonly #lockedFolders = new Set<string>();
  #hasWarnedOfZeros = false;

  private constructor(
    readonly survey: Survey,
    readonly warn: (message: string) => void,
    private readonly locks: AsyncDisposable[],
  ) {
    this.reader = new UnitReader(survey.inventory.slotBytes);
  }

  static async open(
    folder: string,
    layout: StoreLayout,
    options: WorkOptions & { drives: readonly string[]; mayBeEmpty?: boolean; readOnly?: boolean },
  ): Promise<Session> {
    const { drives, mayBeEmpty, readOnly, onWarning: warn = (): void => {} } = options;
    const locks: AsyncDisposable[] = [];
    const claim = async (record: CheckpointRecord): Promise<void> => void locks.push(await lockRecord(record));
    try {
      const survey = await Survey.open(folder, layout, {
        drives,
        mayBeEmpty,
        readOnly,
        warn,
        claim: readOnly ? undefined : claim,
      });
      return new Session(survey, warn, locks);
    } catch (error) {
      for (const held of locks) await held[Symbol.asyncDispose]();
      throw error;
    }
  }

  async expectOutsideCheckpoint(path: string): Promise<void> {
    const { home, source } = this.survey;
    for (const folder of [home, ...source.folders]) {
      if (!isInside(await realPathOf(path), await realpath(folder))) continue;
      throw new CheckpointError(
        `Expected a folder outside the checkpoint, which is never written to, but ${path} lies in ${folder}. ` +
          "Give a folder beside it.",
      );
    }
  }

  /** Keeps other writers, also those of other models, away from a drive's folder. */
  async lockDrive(folder: string): Promise<void> {
    if (this.#lockedFolders.has(resolve(folder))) return;
    this.locks.push(await writing(folder, () => lock(folder, "k3")));
    this.#lockedFolders.add(resolve(folder));
  }

  recordChecksum(unit: Unit, bytes: Uint8Array): void {
    this.survey.checksums.record(unit, bytes);
    if (this.#hasWarnedOfZeros || typeof unit.owner === "string" || bytes.some(Boolean)) return;
    this.#hasWarnedOfZeros = true;
    this.warn(
      `Found only zeros for ${this.survey.inventory.describe(unit)} in ${unit.path}. If its download was cut short, ` +
        "download it again, and then run `k3 verify --reset`.",
    );
  }

  /** Takes the folder for the checkpoint with these marks. Its old record stays, since another folder may need it. */
  async changeRecord(marks: { samples: Samples; variant?: string }): Promise<void> {
    const { survey } = this;
    const { record: old, home } = survey;
    const record = CheckpointRecord.of(await CheckpointRecord.all(), marks);
    if (record.id !== old.id) this.locks.push(await lockRecord(record));
    record.updateHome(home, old.homeAt(home));
    old.removeHome(home);
    await writing(old.folder, () => old.save());
    survey.recognition = { ...survey.recognition, record, difference: NONE, isCertain: true };
    survey.copySets.length = 0;
    survey.unreadable.length = 0;
    await survey.readRecord();
  }

  async saveChecksums(): Promise<void> {
    const { record, checksums } = this.survey;
    if (checksums.isSaved) return;
    // Before the write, since reads that are under way may record more.
    checksums.isSaved = true;
    await writing(record.folder, async () => {
      await checksums.write(record.folder);
      await rm(join(record.folder, formerChecksumsFile.name), { force: true });
    }).catch((error) => {
      checksums.isSaved = false;
      throw error;
    });
  }

  /** Remembers the checkpoint's folders and every drive in use, so that later runs need no flags. */
  async saveRecord(): Promise<void> {
    const { record, home, source, copySets } = this.survey;
    for (const { driveFolder } of copySets) {
      const marker = await markerFile.read(driveFolder).catch(() => undefined);
      if (marker && !this.rememberedAt(driveFolder)) await this.remember(driveFolder, { marker: marker.id });
    }
    const further = [...(record.homeAt(home)?.furtherFolders ?? []), ...source.folders.map((path) => resolve(path))];
    if (record.homeAt(home)) record.updateHome(home, { furtherFolders: [...new Set(further)] });
    await this.saveLists();
  }

  async saveLists(): Promise<void> {
    const { record, remembered } = this.survey;
    await writing(record.folder, async () => {
      await record.save();
      await drivesFile.write(record.folder, { drives: remembered });
    });
  }

  rememberedAt(folder: string): RememberedDrive | undefined {
    return this.survey.remembered.find(({ path }) => path === resolve(folder));
  }

  async remember(folder: string, facts: Omit<RememberedDrive, "path" | "pathInVolume">): Promise<void> {
    const drive = { path: resolve(folder), pathInVolume: await pathInVolume(folder), ...facts };
    const index = this.survey.remembered.findIndex(({ path }) => path === drive.path);
    if (index < 0) this.survey.remembered.push(drive);
    else this.survey.remembered[index] = drive;
  }

  forget(folder: string): void {
    this.survey.remembered = this.survey.remembered.filter(({ path }) => path !== resolve(folder));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.survey.devices.close();
    this.reader[Symbol.dispose]();
    for (const held of this.locks) await held[Symbol.asyncDispose]();
  }
}

function lockRecord({ folder }: CheckpointRecord): Promise<AsyncDisposable> {
  return writing(folder, async () => {
    await mkdir(folder, { recursive: true });
    await removeDrafts(folder);
    return lock(folder, "k3");
  });
}

export async function writing<T>(folder: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    throw cause instanceof CheckpointError ? cause : cannotWrite(folder, cause);
  }
}

export function cannotWrite(folder: string, cause: unknown): CheckpointError {
  const remedy = isFull(cause)
    ? "The drive is full. Free some space there, or give it a smaller size."
    : "Check its permissions, and that its drive is connected.";
  return new CheckpointError(`Cannot write to ${folder} (${messageOf(cause)}). ${remedy}`, { cause });
}
