// One checkpoint's copies in a drive's folder: slots in a few large files, and a manifest that vouches for them.
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { Extent } from "@k3-engine/io-scheduler";
import { z } from "zod";
import type { Span } from "../checkpoint/tensor.ts";
import { StoredFile } from "../system/stored.ts";
import { Checksums } from "./checksums.ts";
import { ALIGNMENT, type Inventory, type Unit } from "./inventory.ts";
import { CheckpointRecord, marksSchema } from "./record.ts";
import { convertChecksums, formerChecksums, unitsWithStructure } from "./version-1.ts";

export const EMPTY = -1;
const MAX_FILE_BYTES = 64 * 2 ** 30;

export const markerFile: StoredFile<{ id: string }> = new StoredFile(
  "k3-drive.json",
  z.object({ id: z.string() }),
  "Run `k3 place` with this drive again.",
);

export interface Slot {
  /** Its index, or `EMPTY`. */
  readonly unit: number;
  readonly byteLength: number;
}

const manifestSchema = marksSchema.extend({
  /** Only in version 1. They now have a file of their own beside it. */
  checksums: formerChecksums.optional(),
  slotsPerFile: z.int().min(1),
  /** The unit in each slot, or -1. */
  slots: z.array(z.int().min(EMPTY)),
  /** The size of each, in units of the alignment. Without them all fit the largest unit, as in version 1. */
  slotSizes: z.array(z.int().min(1)).optional(),
});
export type Manifest = z.infer<typeof manifestSchema>;

export const manifestFile = new StoredFile(
  "manifest.json",
  manifestSchema,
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
  readonly hasEqualSlots: boolean;
  #slots: readonly Slot[] = [];
  /** Each slot's, in its file. */
  #offsets: number[] = [];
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
    this.hasEqualSlots = manifest !== undefined && !manifest.slotSizes;
    this.#slotOf = new Int32Array(inventory.mirroredCount);
    this.slots = (manifest?.slots ?? []).map((unit, slot) => ({
      unit,
      byteLength: manifest?.slotSizes ? manifest.slotSizes[slot] * ALIGNMENT : inventory.slotBytes,
    }));
  }

  /** Undefined if the drive has no manifest under this id. */
  static async read(driveFolder: string, id: string, inventory: Inventory): Promise<CopySet | undefined> {
    const folder = copySetFolder(driveFolder, id);
    const manifest = await manifestFile.read(folder);
    if (!manifest) return undefined;
    const checksums = manifest.checksums
      ? convertChecksums(manifest.checksums, inventory)
      : await Checksums.read(folder, inventory);
    const copySet = new CopySet(driveFolder, id, inventory, manifest);
    const fits = ({ unit, byteLength }: Slot): boolean =>
      unit === EMPTY || (unit < inventory.mirroredCount && byteLength === copySet.slotBytesOf(inventory.units[unit]));
    const { structure } = manifest.samples ?? manifest.fingerprint ?? {};
    if (!checksums || !unitsWithStructure(inventory, structure) || !copySet.slots.every(fits)) {
      throw manifestFile.damaged(folder, "it lacks its checksums, or lists other experts than the model has");
    }
    return Object.assign(copySet, { checksums });
  }

  get slots(): readonly Slot[] {
    return this.#slots;
  }

  set slots(slots: readonly Slot[]) {
    this.#slots = slots;
    this.#slotOf.fill(EMPTY);
    this.#offsets = [];
    for (const [slot, { unit }] of slots.entries()) {
      this.#offsets.push(slot % this.slotsPerFile ? this.#offsets[slot - 1] + slots[slot - 1].byteLength : 0);
      if (unit !== EMPTY) this.#slotOf[unit] = slot;
    }
  }

  /** The units that it holds. */
  get held(): number[] {
    return this.slots.map(({ unit }) => unit).filter((unit) => unit !== EMPTY);
  }

  slotBytesOf(unit: Unit): number {
    return this.hasEqualSlots ? this.inventory.slotBytes : this.inventory.slotBytesOf(unit);
  }

  /** The room that these units take here. */
  bytesFor(units: Iterable<number>): number {
    return [...units].reduce((sum, unit) => sum + this.slotBytesOf(this.inventory.units[unit]), 0);
  }

  /** Disowns the copies that were made from other bytes than `checksums` describe. */
  keepMatching(checksums: Checksums): void {
    const { units } = this.inventory;
    this.slots = this.slots.map((slot) =>
      slot.unit !== EMPTY && checksums.agree(this.checksums, units[slot.unit]) ? slot : { ...slot, unit: EMPTY },
    );
  }

  slotOf(unit: Unit): number {
    return this.#slotOf[unit.index] ?? EMPTY;
  }

  slotExtent(slot: number): Span {
    const path = join(this.folder, `copies-${Math.floor(slot / this.slotsPerFile)}.bin`);
    return { path, offset: this.#offsets[slot], byteLength: this.#slots[slot].byteLength };
  }

  /** A copy keeps its source's offset within a block, so that a read split over both needs no bounce buffer. */
  extentOf(unit: Unit): Extent | undefined {
    const slot = this.slotOf(unit);
    if (slot === EMPTY) return undefined;
    const { path, offset } = this.slotExtent(slot);
    return { path, offset: offset + (unit.offset % ALIGNMENT) };
  }
}
