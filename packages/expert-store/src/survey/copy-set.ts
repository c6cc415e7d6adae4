// One checkpoint's copies in a drive's folder: equal slots in a few large files, and a manifest that vouches for them.
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { Extent } from "@k3-engine/io-scheduler";
import { z } from "zod";
import { StoredFile } from "../system/stored.ts";
import { Checksums } from "./checksums.ts";
import { ALIGNMENT, type Inventory, type Unit } from "./inventory.ts";
import { CheckpointRecord, type Marks, marksShape } from "./record.ts";
import { convertChecksums, formerChecksums } from "./version-1.ts";

export const EMPTY = -1;
const MAX_FILE_BYTES = 64 * 2 ** 30;

export const markerFile: StoredFile<{ id: string }> = new StoredFile(
  "k3-drive.json",
  z.object({ id: z.string() }),
  "Run `k3 place` with this drive again.",
);

export interface Manifest extends Marks {
  /** Only in version 1. They now have a file of their own beside it. */
  checksums?: { crc32c: string };
  slotsPerFile: number;
  /** The unit in each slot, or -1. */
  slots: number[];
}

export const manifestFile: StoredFile<Manifest> = new StoredFile(
  "manifest.json",
  z.object({
    ...marksShape,
    checksums: formerChecksums.optional(),
    slotsPerFile: z.int().min(1),
    slots: z.array(z.int().min(EMPTY)),
  }),
  "Its copies are not used. Run `k3 place` with this drive to make them again.",
  2,
);

export function copySetFolder(driveFolder: string, id: string): string {
  return join(driveFolder, `k3-${id}`);
}

/** The checkpoints that have copies in a drive's folder. */
export async function idsOn(driveFolder: string): Promise<string[]> {
  return (await readdir(driveFolder).catch(() => [])).flatMap((name) => /^k3-([0-9a-f]{16})$/.exec(name)?.[1] ?? []);
}

/** The checkpoints that these drives have checksums of, and the state folder has not. */
export async function recordsOn(
  folders: readonly string[],
  known: readonly CheckpointRecord[],
): Promise<CheckpointRecord[]> {
  const records: CheckpointRecord[] = [];
  for (const folder of folders) {
    for (const id of await idsOn(folder)) {
      const own = known.find((record) => record.id === id);
      const manifest =
        !own?.hasChecksums && (await manifestFile.read(copySetFolder(folder, id)).catch(() => undefined));
      if (!manifest) continue;
      const { samples, fingerprint, variant, release } = manifest;
      const record = new CheckpointRecord(
        id,
        own?.facts ?? { samples, fingerprint, variant, release, homes: [] },
        true,
      );
      record.readChecksumsOnDrive = async (inventory) => (await CopySet.read(folder, id, inventory))?.checksums;
      records.push(record);
    }
  }
  return records;
}

export class CopySet {
  readonly folder: string;
  readonly slotsPerFile: number;
  /** Those that its copies had when they were made. */
  checksums: Checksums;
  /** Of version 1. Another computer has to read much to recognise it. */
  readonly isOutdated: boolean;
  readonly structure: string | undefined;
  #slots: readonly number[] = [];
  readonly #slotOf: Int32Array;

  constructor(
    /** As the user knows it. */
    readonly driveFolder: string,
    readonly id: string,
    readonly inventory: Inventory,
    manifest?: Manifest,
  ) {
    this.folder = copySetFolder(driveFolder, id);
    this.slotsPerFile = manifest?.slotsPerFile ?? Math.ceil(MAX_FILE_BYTES / inventory.slotBytes);
    this.checksums = new Checksums(inventory);
    this.isOutdated = manifest?.checksums !== undefined;
    this.structure = (manifest?.samples ?? manifest?.fingerprint)?.structure;
    this.#slotOf = new Int32Array(inventory.mirroredCount);
    this.slots = manifest?.slots ?? [];
  }

  /** Undefined if the drive has no manifest under this id. */
  static async read(driveFolder: string, id: string, inventory: Inventory): Promise<CopySet | undefined> {
    const folder = copySetFolder(driveFolder, id);
    const manifest = await manifestFile.read(folder);
    if (!manifest) return undefined;
    const checksums = manifest.checksums
      ? convertChecksums(manifest.checksums, inventory)
      : await Checksums.read(folder, inventory);
    if (!checksums || manifest.slots.some((unit) => unit >= inventory.mirroredCount)) {
      throw manifestFile.damaged(folder, "it lacks its checksums, or lists other experts than the model has");
    }
    return Object.assign(new CopySet(driveFolder, id, inventory, manifest), { checksums });
  }

  get slots(): readonly number[] {
    return this.#slots;
  }

  set slots(slots: readonly number[]) {
    this.#slots = slots;
    this.#slotOf.fill(EMPTY);
    for (const [slot, unit] of slots.entries()) if (unit !== EMPTY) this.#slotOf[unit] = slot;
  }

  /** Disowns the copies that were made from other bytes than `checksums` describe. */
  keepMatching(checksums: Checksums): void {
    const { units } = this.inventory;
    this.slots = this.slots.map((unit) =>
      unit !== EMPTY && checksums.agree(this.checksums, units[unit]) ? unit : EMPTY,
    );
  }

  slotOf(unit: Unit): number {
    return this.#slotOf[unit.index] ?? EMPTY;
  }

  slotExtent(slot: number): Extent {
    const path = join(this.folder, `copies-${Math.floor(slot / this.slotsPerFile)}.bin`);
    return { path, offset: (slot % this.slotsPerFile) * this.inventory.slotBytes };
  }

  /** A copy keeps its source's offset within a block, so that a read split over both needs no bounce buffer. */
  extentOf(unit: Unit): Extent | undefined {
    const slot = this.slotOf(unit);
    if (slot === EMPTY) return undefined;
    const { path, offset } = this.slotExtent(slot);
    return { path, offset: offset + (unit.offset % ALIGNMENT) };
  }
}
