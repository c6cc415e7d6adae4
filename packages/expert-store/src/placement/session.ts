// What `place` and `verify` share: a survey that is held against other writers, and the saving of its record.
import { mkdir, realpath } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import type { StoreLayout } from "../checkpoint/source.ts";
import { CheckpointError } from "../checkpoint-error.ts";
import { isInside } from "../survey/devices.ts";
import { pathInVolume } from "../survey/find-drives.ts";
import type { Unit } from "../survey/inventory.ts";
import { checksumsFile, drivesFile, type RememberedDrive } from "../survey/record.ts";
import { markerFile } from "../survey/replica.ts";
import { Survey } from "../survey/survey.ts";
import { isFull, messageOf } from "../system/errors.ts";
import { lock } from "../system/lock.ts";
import { UnitReader } from "./unit-io.ts";

/** What every long task takes. */
export interface WorkOptions {
  signal?: AbortSignal;
  onWarning?(message: string): void;
  onProgress?(progress: { bytesDone: number; totalBytes: number }): void;
}

export class Session implements AsyncDisposable {
  readonly reader: UnitReader;
  readonly #lockedFolders = new Set<string>();
  #hasUnsavedChecksums: boolean;
  #hasWarnedOfZeros = false;

  private constructor(
    readonly survey: Survey,
    readonly warn: (message: string) => void,
    private readonly locks: AsyncDisposable[],
  ) {
    const { inventory, checksums, storedChecksumCount } = survey;
    this.reader = new UnitReader(inventory.slotBytes);
    this.#hasUnsavedChecksums = checksums.count - checksums.missingCount > storedChecksumCount;
  }

  static async open(
    folder: string,
    layout: StoreLayout,
    options: WorkOptions & { drives: readonly string[]; mayBeEmpty?: boolean; readOnly?: boolean },
  ): Promise<Session> {
    const { drives, mayBeEmpty, readOnly, onWarning: warn = (): void => {} } = options;
    const locks: AsyncDisposable[] = [];
    const claim = async (record: { folder: string }): Promise<void> => {
      await writing(record.folder, async () => {
        await mkdir(record.folder, { recursive: true });
        locks.push(await lock(record.folder, "k3"));
      });
    };
    try {
      const survey = await Survey.open(folder, layout, {
        drives,
        mayBeEmpty,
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
      if (!isInside(await realPathAhead(path), await realpath(folder))) continue;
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
    this.#hasUnsavedChecksums = true;
    if (this.#hasWarnedOfZeros || typeof unit.owner === "string" || bytes.some(Boolean)) return;
    this.#hasWarnedOfZeros = true;
    this.warn(
      `Found only zeros for ${this.survey.inventory.describe(unit)} in ${unit.path}. If its download was cut short, ` +
        "download it again, and then run `k3 verify --reset`.",
    );
  }

  async saveChecksums(): Promise<void> {
    if (!this.#hasUnsavedChecksums) return;
    const { record, checksums } = this.survey;
    await writing(record.folder, async () => {
      await checksumsFile.sweep(record.folder);
      await checksumsFile.write(record.folder, checksums.encode());
    });
    this.#hasUnsavedChecksums = false;
  }

  /** Remembers the checkpoint's folders and every drive in use, so that later runs need no flags. */
  async saveRecord(): Promise<void> {
    const { record, home, source, replicas } = this.survey;
    for (const { driveFolder } of replicas) {
      const marker = await markerFile.read(driveFolder).catch(() => undefined);
      if (marker && !this.rememberedAt(driveFolder)) await this.remember(driveFolder, { marker: marker.id });
    }
    const further = [...(record.homeAt(home)?.furtherFolders ?? []), ...source.folders.map((path) => resolve(path))];
    record.setHome(home, [...new Set(further)]);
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

/** The real path that a file has, or would have once it is made. */
export function realPathAhead(path: string): Promise<string> {
  const full = resolve(path);
  return realpath(full).catch(async () => join(await realPathAhead(dirname(full)), basename(full)));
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
