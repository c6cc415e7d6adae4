// Brings one copy set from what it holds to what the plan wants. The order of its steps is what makes a crash harmless:
// a slot leaves the manifest before it is overwritten, and enters it only after its bytes are synced.
import { lstat, mkdir, readdir, rm, truncate } from "node:fs/promises";
import { join } from "node:path";
import type { CheckpointError } from "../checkpoint-error.ts";
import { type CopySet, EMPTY, manifestFile, type Slot } from "../survey/copy-set.ts";
import { ALIGNMENT, type Unit } from "../survey/inventory.ts";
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

/** The first slots, as long as wanted units have their size. Each keeps a wanted unit that lies whole in its file. */
export function keptSlots(copySet: CopySet, files: ReadonlyMap<string, number>, wanted: ReadonlySet<number>): Slot[] {
  const needed = new Map<number, number>();
  for (const unit of wanted) {
    const byteLength = copySet.bytesFor([unit]);
    needed.set(byteLength, (needed.get(byteLength) ?? 0) + 1);
  }
  const kept: Slot[] = [];
  for (const [slot, { unit, byteLength }] of copySet.slots.entries()) {
    const count = needed.get(byteLength);
    if (!count) break;
    needed.set(byteLength, count - 1);
    const { path, offset } = copySet.slotExtent(slot);
    const isWhole = offset + byteLength <= (files.get(path) ?? 0);
    kept.push({ unit: isWhole && wanted.has(unit) ? unit : EMPTY, byteLength });
  }
  return kept;
}

export class CopyWriter implements AsyncDisposable {
  /** Set once the drive has refused a write. It gets no more. */
  failure: CheckpointError | undefined;
  readonly #writer = new BlockWriter();
  /** Includes what is written but not yet committed. */
  readonly #slots: Slot[];
  readonly #keptCount: number;
  /** The slot for each unit that is missing. */
  readonly #destinations = new Map<number, number>();
  #isDirty: boolean;

  constructor(
    private readonly survey: Survey,
    readonly copySet: CopySet,
    kept: readonly Slot[],
    wanted: ReadonlySet<number>,
  ) {
    this.#slots = [...kept];
    this.#keptCount = kept.length;
    const free = new Map<number, number[]>();
    for (const [slot, { unit, byteLength }] of [...kept.entries()].reverse()) {
      if (unit === EMPTY && !free.get(byteLength)?.push(slot)) free.set(byteLength, [slot]);
    }
    // Slots fill from the front, in the order of the copying, so a file has no hole, which exFAT would have to write out.
    const held = new Set(kept.map(({ unit }) => unit));
    for (const unit of [...wanted].filter((unit) => !held.has(unit)).sort((a, b) => a - b)) {
      const byteLength = copySet.bytesFor([unit]);
      this.#destinations.set(unit, free.get(byteLength)?.pop() ?? this.#slots.push({ unit: EMPTY, byteLength }) - 1);
    }
    this.#isDirty = this.#destinations.size > 0 || kept.length !== copySet.slots.length || copySet.isOutdated;
  }

  wants(unit: Unit): boolean {
    return !this.failure && this.#destinations.has(unit.index);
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
        await this.#cutTo(this.#keptCount);
        await this.#commit();
      });
      await this.#cutTo(this.#keptCount);
    } catch (error) {
      this.failure = cannotWrite(this.copySet.driveFolder, error);
    }
  }

  async write(unit: Unit, blocks: Uint8Array): Promise<void> {
    const slot = this.#destinations.get(unit.index) as number;
    const extent = this.copySet.slotExtent(slot);
    try {
      await this.#writer.write(extent, blocks.subarray(0, extent.byteLength));
    } catch (error) {
      if (isFull(error)) await this.#rollBack().catch(() => {});
      this.failure = cannotWrite(this.copySet.driveFolder, error);
      return;
    }
    this.#slots[slot] = { unit: unit.index, byteLength: extent.byteLength };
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
    await manifestFile.write(copySet.folder, {
      ...survey.record.marks,
      slotsPerFile: copySet.slotsPerFile,
      slots: this.#slots.map(({ unit }) => unit),
      slotSizes: copySet.hasEqualSlots ? undefined : this.#slots.map(({ byteLength }) => byteLength / ALIGNMENT),
    });
    copySet.slots = [...this.#slots];
    this.#isDirty = false;
  }

  /** Falls back to the last manifest, and frees what it does not list, so that the drive is not left without a byte. */
  async #rollBack(): Promise<void> {
    await this.#cutTo(this.copySet.slots.findLastIndex(({ unit }) => unit !== EMPTY) + 1);
  }

  async #cutTo(slotCount: number): Promise<void> {
    const { copySet } = this;
    const ends = new Map<string, number>();
    for (let first = 0; first < slotCount; first += copySet.slotsPerFile) {
      const { path, offset, byteLength } = copySet.slotExtent(Math.min(first + copySet.slotsPerFile, slotCount) - 1);
      ends.set(path, offset + byteLength);
    }
    for (const [path, size] of await dataFiles(copySet)) {
      const end = ends.get(path);
      if (end === undefined) await rm(path);
      else if (size > end && (await lstat(path)).isFile()) await truncate(path, end);
    }
  }
}
