// What the user's state folder remembers about each checkpoint.

import { mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { exists } from "../checkpoint/files.ts";
import { digestOf } from "../system/digest.ts";
import { StoredFile } from "../system/stored.ts";
import { userFolder } from "../system/user-folders.ts";
import { CHECKSUMS_FILE, Checksums } from "./checksums.ts";
import type { Inventory } from "./inventory.ts";
import { identityOf, type Samples, samplesSchema } from "./samples.ts";
import { convertChecksums, formerChecksumsFile } from "./version-1.ts";

/** What recognises a checkpoint. Its record and each of its manifests hold them. */
export const marksSchema = z.object({
  /** Absent until a record of version 1 has been matched with its weights. */
  samples: samplesSchema.optional(),
  /** The samples of version 1, if the record began as one. */
  fingerprint: samplesSchema.optional(),
  /** The identity of weights that differ from others only between the samples. It follows from all their checksums. */
  variant: z.optional(z.string().regex(/^[0-9a-f]{16}$/)),
  /** A digest of the hub's hashes, once the files that gave the checksums have matched them. */
  release: z.string().optional(),
});
export type Marks = z.infer<typeof marksSchema>;

/** A folder in which the checkpoint was seen. */
const homeSchema = z.object({
  /** A real path. */
  folder: z.string(),
  /** Those that supplied some of its files. */
  furtherFolders: z.array(z.string()),
  /** The release whose hashes no longer apply here, since the user has changed the files on purpose. */
  changedRelease: z.string().optional(),
});
type Home = z.infer<typeof homeSchema>;
type Facts = Marks & { homes: Home[] };

const driveSchema = z.object({
  path: z.string(),
  /** The `id` in the folder's marker. */
  marker: z.string(),
  /** The path below its mount point. */
  pathInVolume: z.string(),
  /** The size that the user allowed. */
  maxBytes: z.number().min(0).optional(),
  /** How many expert reads were on record when it was last planned. */
  plannedReads: z.number().min(0).optional(),
});
export type RememberedDrive = z.infer<typeof driveSchema>;

export const identityFile = new StoredFile(
  "identity.json",
  marksSchema.extend({ homes: z.array(homeSchema) }),
  "Run `k3 verify` on the model to write it again.",
  2,
);

export const drivesFile = new StoredFile(
  "drives.json",
  z.object({ drives: z.array(driveSchema) }),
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
