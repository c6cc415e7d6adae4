// One checkpoint's copies in a drive's folder: equal slots in a few large files, and a manifest that vouches for them.
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { Extent } from "@k3-engine/io-scheduler";
import { z } from "zod";
import { StoredFile } from "../system/stored.ts";
import { Checksums, type StoredChecksums, storedChecksums } from "./checksums.ts";
import { BLOCK_BYTES, type Inventory, type Unit } from "./inventory.ts";
import { type Marks, marksShape } from "./record.ts";
import { decodeChecksums } from "./version-1.ts";

export const EMPTY = -1;
const MAX_FILE_BYTES = 64 * 2 ** 30;

export const markerFile: StoredFile<{ id: string }> = new StoredFile(
  "k3-drive.json",
  z.object({ id: z.string() }),
  "Run `k3 place` with this drive again.",
);

export interface Manifest extends Marks {
  checksums: StoredChecksums;
  slotsPerFile: number;
  /** The unit in each slot, or -1. */
  slots: number[];
}

export const manifestFile: StoredFile<Manifest> = new StoredFile(
  "manifest.json",
  z.object({
    ...marksShape,
    checksums: storedChecksums,
    slotsPerFile: z.int().min(1),
    slots: z.array(z.int().min(EMPTY)),
  }),
  "Its copies are not used. Run `k3 place` with this drive to make them again.",
  2,
);

export function replicaFolder(driveFolder: string, id: string): string {
  return join(driveFolder, `k3-${id}`);
}

/** The checkpoints that have copies in a drive's folder. */
export async function idsOn(driveFolder: string): Promise<string[]> {
  return (await readdir(driveFolder).catch(() => [])).flatMap((name) => /^k3-([0-9a-f]{16})$/.exec(name)?.[1] ?? []);
}

export class Replica {
  readonly folder: string;
  readonly slotsPerFile: number;
  /** The checksums that the copies had when they were made. */
  readonly checksums: Checksums;
  /** Its manifest lacks samples, so another computer has to read much to recognise it. */
  readonly isOutdated: boolean;
  #slots: readonly number[] = [];
  readonly #slotOf: Int32Array;

  constructor(
    /** As the user knows it. */
    readonly driveFolder: string,
    readonly id: string,
    readonly inventory: Inventory,
    manifest?: Manifest,
  ) {
    this.folder = replicaFolder(driveFolder, id);
    this.slotsPerFile = manifest?.slotsPerFile ?? Math.ceil(MAX_FILE_BYTES / inventory.slotBytes);
    const { checksumCount, mirroredCount } = inventory;
    const checksums = manifest ? decodeChecksums(manifest.checksums, inventory) : new Checksums(checksumCount);
    if (!checksums || manifest?.slots.some((unit) => unit >= mirroredCount)) {
      throw manifestFile.damaged(this.folder, "it lists other experts than the model has");
    }
    this.checksums = checksums;
    this.isOutdated = manifest !== undefined && !manifest.samples;
    this.#slotOf = new Int32Array(mirroredCount);
    this.slots = manifest?.slots ?? [];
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
    return { path, offset: offset + (unit.offset % BLOCK_BYTES) };
  }
}
