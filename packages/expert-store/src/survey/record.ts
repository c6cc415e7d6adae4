// What the user's state folder remembers about each checkpoint.
import { mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { exists } from "../checkpoint/files.ts";
import { StoredFile } from "../system/stored.ts";
import { userFolder } from "../system/user-folders.ts";
import { CHECKSUMS_FILE, Checksums } from "./checksums.ts";
import type { Inventory } from "./inventory.ts";
import { digestOf, identityOf, type Samples, samplesSchema } from "./samples.ts";
import { convertChecksums, formerChecksumsFile } from "./version-1.ts";

/** What recognises a checkpoint. Its record and each of its manifests hold them. */
export interface Marks {
  /** Absent until a record of version 1 has been matched with its weights. */
  samples?: Samples;
  /** The samples of version 1, if the record began as one. */
  fingerprint?: Samples;
  /** The identity of weights that differ from others only between the samples. It follows from all their checksums. */
  variant?: string;
  /** A digest of the hub's hashes, once the files that gave the checksums have matched them. */
  release?: string;
}

export const marksShape: { [Name in keyof Marks]-?: z.ZodOptional<z.ZodType<NonNullable<Marks[Name]>>> } = {
  samples: samplesSchema.optional(),
  fingerprint: samplesSchema.optional(),
  variant: z
    .string()
    .regex(/^[0-9a-f]{16}$/)
    .optional(),
  release: z.string().optional(),
};

/** A folder in which the checkpoint was seen. */
interface Home {
  /** A real path. */
  folder: string;
  /** Those that supplied some of its files. */
  furtherFolders: string[];
  /** The release whose hashes no longer apply here, since the user has changed the files on purpose. */
  changedRelease?: string;
}

interface Facts extends Marks {
  homes: Home[];
}

export interface RememberedDrive {
  path: string;
  /** The `id` in the folder's marker. */
  marker: string;
  /** The path below its mount point. */
  pathInVolume: string;
  /** The size that the user allowed. */
  maxBytes?: number;
  /** How many expert reads were on record when it was last planned. */
  plannedReads?: number;
}

export const identityFile: StoredFile<Facts> = new StoredFile(
  "identity.json",
  z.object({
    ...marksShape,
    homes: z.array(
      z.object({ folder: z.string(), furtherFolders: z.array(z.string()), changedRelease: z.string().optional() }),
    ),
  }),
  "Run `k3 verify` on the model to write it again.",
  2,
);

export const drivesFile: StoredFile<{ drives: RememberedDrive[] }> = new StoredFile(
  "drives.json",
  z.object({
    drives: z.array(
      z.object({
        path: z.string(),
        marker: z.string(),
        pathInVolume: z.string(),
        maxBytes: z.number().min(0).optional(),
        plannedReads: z.number().min(0).optional(),
      }),
    ),
  }),
  "Run `k3 place` with the model's drives again. It keeps the copies that they hold.",
);

export class CheckpointRecord {
  /** May not exist yet. */
  readonly folder: string;
  /** For a checkpoint that only a drive has checksums of. */
  readChecksumsOnDrive?: (inventory: Inventory) => Promise<Checksums | undefined>;

  constructor(
    /** Names its folders, here and on drives. It is the identity, unless the record began as version 1. */
    readonly id: string,
    readonly facts: Facts,
    readonly hasChecksums: boolean = false,
  ) {
    this.folder = recordFolder(id);
  }

  /** Those that can be read. A damaged one is found again by its id, which follows from the weights. */
  static async all(): Promise<CheckpointRecord[]> {
    const records: CheckpointRecord[] = [];
    for (const id of (await readdir(recordFolder("")).catch(() => [])).sort()) {
      const facts = await identityFile.read(recordFolder(id)).catch(() => undefined);
      const names = await readdir(recordFolder(id)).catch(() => []);
      const hasChecksums = names.some((name) => name === CHECKSUMS_FILE || name === formerChecksumsFile.name);
      if (facts) records.push(new CheckpointRecord(id, facts, hasChecksums));
    }
    return records;
  }

  /** The record with exactly these marks, or a new one. */
  static of(records: readonly CheckpointRecord[], marks: { samples: Samples; variant?: string }): CheckpointRecord {
    const { samples, variant } = marks;
    const identity = variant ?? identityOf(samples);
    const same = records.find((r) => r.identity === identity && r.facts.samples?.structure === samples.structure);
    // The same weights in other shards have other checksums and copies.
    const id = records.some((r) => r.id === identity) ? digestOf([identity, samples.structure]) : identity;
    return same ?? new CheckpointRecord(id, { ...marks, homes: [] });
  }

  get identity(): string | undefined {
    return this.facts.variant ?? (this.facts.samples && identityOf(this.facts.samples));
  }

  get marks(): Marks {
    const { homes: _, ...marks } = this.facts;
    return marks;
  }

  async readChecksums(inventory: Inventory): Promise<Checksums | undefined> {
    const checksums = await Checksums.read(this.folder, inventory);
    const former = !checksums && (await formerChecksumsFile.read(this.folder));
    if (!former) return checksums;
    const converted = convertChecksums(former, inventory);
    if (!converted) throw formerChecksumsFile.damaged(this.folder, "it has the wrong length");
    return converted;
  }

  homeAt(folder: string): Home | undefined {
    return this.facts.homes.find((home) => home.folder === folder);
  }

  updateHome(folder: string, changes: Partial<Home> = {}): void {
    const home = { folder, furtherFolders: [], ...this.homeAt(folder), ...changes };
    this.removeHome(folder);
    this.facts.homes.push(home);
  }

  removeHome(folder: string): void {
    this.facts.homes = this.facts.homes.filter((home) => home.folder !== folder);
  }

  /** Throws if the stored identity is damaged or newer. */
  async check(): Promise<void> {
    await identityFile.read(this.folder);
  }

  async save(): Promise<void> {
    await mkdir(this.folder, { recursive: true });
    await identityFile.write(this.folder, this.facts);
  }

  async saveIfNew(): Promise<void> {
    if (!(await exists(join(this.folder, identityFile.name)))) await this.save();
  }
}

export function recordFolder(id: string): string {
  return join(userFolder("state"), "checkpoints", id);
}
