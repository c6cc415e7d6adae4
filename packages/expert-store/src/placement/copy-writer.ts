// Brings one copy set from what it holds to what the plan wants. The order of its steps is what makes a crash harmless:
// a slot leaves the manifest before it is overwritten, and enters it only after its bytes are synced.
import { lstat, mkdir, readdir, rm, truncate } from "node:fs/promises";
import { join } from "node:path";
import type { CheckpointError } from "../checkpoint-error.ts";
import { type CopySet, EMPTY, manifestFile } from "../survey/copy-set.ts";
import type { Unit } from "../survey/inventory.ts";
import type { Survey } from "../survey/survey.ts";
import { isFull } from "../system/errors.ts";
import { removeDrafts, syncFolder } from "../system/stored.ts";
import { cannotWrite } from "./session.ts";
import { BlockWriter } from "./unit-io.ts";

/** The sizes of a copy set's data files, by path. */
export async function dataFiles({ folder }: CopySet): Promise<Map<string, number>> {
  const names = (await readdir(folder).catch(() => [])).filter((name) => /^copies-\d+\.bin$/.test(name));
  const sizes = new Map<string, number>();
  for (const name of names) sizes.set(join(folder, name), (await lstat(join(folder, name))).size);
  return sizes;
}

/** The slots that can stay: those that hold a wanted unit, inside both their file and the new number of slots. */
export function keptSlots(copySet: CopySet, files: ReadonlyMap<string, number>, wanted: ReadonlySet<number>): number[] {
  return Array.from({ length: wanted.size }, (_, slot) => {
    const { path, offset } = copySet.slotExtent(slot);
    const isWhole = offset + copySet.inventory.slotBytes <= (files.get(path) ?? 0);
    return isWhole && wanted.has(copySet.slots[slot]) ? copySet.slots[slot] : EMPTY;
  });
}

export class CopyWriter implements AsyncDisposable {
  /** Set once the drive has refused a write. It gets no more. */
  failure: CheckpointError | undefined;
  readonly #writer = new BlockWriter();
  /** Includes what is written but not yet committed. */
  readonly #slots: number[];
  readonly #missing: Set<number>;
  #nextSlot = 0;
  #isDirty: boolean;

  constructor(
    private readonly survey: Survey,
    readonly copySet: CopySet,
    kept: readonly number[],
    wanted: ReadonlySet<number>,
  ) {
    this.#slots = [...kept];
    const held = new Set(kept);
    this.#missing = new Set([...wanted].filter((unit) => !held.has(unit)));
    this.#isDirty = kept.length !== copySet.slots.length || kept.some((unit, slot) => unit !== copySet.slots[slot]);
    // A slot that the survey disowned is still listed on the drive.
    this.#isDirty ||= this.#missing.size > 0 || copySet.isOutdated;
  }

  wants(unit: Unit): boolean {
    return !this.failure && this.#missing.has(unit.index);
  }

  /** Disowns the slots that will be overwritten, and gives back the space that is no longer needed. */
  async begin(): Promise<void> {
    try {
      await mkdir(this.copySet.folder, { recursive: true });
      await syncFolder(this.copySet.driveFolder);
      await removeDrafts(this.copySet.folder);
      await this.#commit().catch(async (error) => {
        if (!isFull(error)) throw error;
        // Only now is a listed slot cut off. It can then not be read, so it cannot be wrong.
        await this.#cutTo(this.#slots.length);
        await this.#commit();
      });
      await this.#cutTo(this.#slots.length);
    } catch (error) {
      this.failure = cannotWrite(this.copySet.driveFolder, error);
    }
  }

  async write(unit: Unit, blocks: Uint8Array): Promise<void> {
    // Slots fill from the front, so a file never has a hole, which exFAT would have to write out.
    const slot = this.#slots.indexOf(EMPTY, this.#nextSlot);
    try {
      await this.#writer.write(this.copySet.slotExtent(slot), blocks.subarray(0, this.copySet.inventory.slotBytes));
    } catch (error) {
      if (isFull(error)) await this.#rollBack().catch(() => {});
      this.failure = cannotWrite(this.copySet.driveFolder, error);
      return;
    }
    this.#slots[slot] = unit.index;
    this.#nextSlot = slot + 1;
    this.#isDirty = true;
  }

  /** `checksumsGrew` makes the drive carry all checksums, for a computer that has none. */
  async commit(checksumsGrew = false): Promise<void> {
    if (this.failure) return;
    this.#isDirty ||= checksumsGrew;
    try {
      await this.#commit();
    } catch (error) {
      if (isFull(error)) await this.#rollBack().catch(() => {});
      this.failure = cannotWrite(this.copySet.driveFolder, error);
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#writer[Symbol.asyncDispose]();
  }

  async #commit(): Promise<void> {
    if (!this.#isDirty) return;
    const { copySet, survey } = this;
    await this.#writer.sync();
    // First the checksums: a listed slot without one would be lost.
    await survey.checksums.write(copySet.folder);
    const { slotsPerFile } = copySet;
    await manifestFile.write(copySet.folder, { ...survey.record.marks, slotsPerFile, slots: this.#slots });
    copySet.slots = [...this.#slots];
    this.#isDirty = false;
  }

  /** Falls back to the last manifest, and frees what it does not list, so that the drive is not left without a byte. */
  async #rollBack(): Promise<void> {
    await this.#cutTo(this.copySet.slots.findLastIndex((unit) => unit !== EMPTY) + 1);
  }

  async #cutTo(slotCount: number): Promise<void> {
    const { copySet } = this;
    const ends = new Map<string, number>();
    for (let first = 0; first < slotCount; first += copySet.slotsPerFile) {
      const { path, offset } = copySet.slotExtent(Math.min(first + copySet.slotsPerFile, slotCount) - 1);
      ends.set(path, offset + copySet.inventory.slotBytes);
    }
    for (const [path, size] of await dataFiles(copySet)) {
      const end = ends.get(path);
      if (end === undefined) await rm(path);
      else if (size > end && (await lstat(path)).isFile()) await truncate(path, end);
    }
  }
}
