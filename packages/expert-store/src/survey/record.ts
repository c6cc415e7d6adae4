// What the user's state folder remembers about each checkpoint.
import { mkdir, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { StoredFile } from "../system/stored.ts";
import { userFolder } from "../system/user-folders.ts";
import { type StoredChecksums, storedChecksums } from "./checksums.ts";
import { compare, digestOf, type Fingerprint, fingerprintSchema } from "./fingerprint.ts";

interface Identity {
  fingerprint: Fingerprint;
  /** Where the checkpoint was seen, as real paths, each with the further folders that supplied its files. */
  homes: { folder: string; furtherFolders: string[] }[];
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

export const identityFile: StoredFile<Identity> = new StoredFile(
  "identity.json",
  z.object({
    fingerprint: fingerprintSchema,
    homes: z.array(z.object({ folder: z.string(), furtherFolders: z.array(z.string()) })),
  }),
  "Run `k3 verify` on the model to write it again.",
);

export const checksumsFile: StoredFile<StoredChecksums> = new StoredFile(
  "checksums.json",
  storedChecksums,
  "Run `k3 verify` on the model to record its checksums again.",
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

  constructor(
    readonly id: string,
    readonly identity: Identity,
    readonly hasChecksums: boolean = false,
  ) {
    this.folder = join(recordsFolder(), id);
  }

  /** Those that can be read. A damaged one is found again by its id, which follows from the weights. */
  static async all(): Promise<CheckpointRecord[]> {
    const records: CheckpointRecord[] = [];
    for (const id of (await readdir(recordsFolder()).catch(() => [])).sort()) {
      const folder = join(recordsFolder(), id);
      const identity = await identityFile.read(folder).catch(() => undefined);
      const hasChecksums = await stat(join(folder, checksumsFile.name)).then(Boolean, () => false);
      if (identity) records.push(new CheckpointRecord(id, identity, hasChecksums));
    }
    return records;
  }

  /** The record of these weights, or a new one. */
  static choose(records: CheckpointRecord[], home: string, fingerprint: Fingerprint): CheckpointRecord {
    const same = records.filter((record) => compare(record.identity.fingerprint, fingerprint) === "same");
    return (
      same.find((record) => record.hasChecksums && record.homeAt(home)) ??
      same.find((record) => record.hasChecksums) ??
      records.find(
        (r) => r.hasChecksums && r.homeAt(home) && compare(r.identity.fingerprint, fingerprint) === "partly",
      ) ??
      same[0] ??
      new CheckpointRecord(digestOf(fingerprint), { fingerprint, homes: [] })
    );
  }

  homeAt(folder: string): Identity["homes"][number] | undefined {
    return this.identity.homes.find((home) => home.folder === folder);
  }

  /** Without `furtherFolders`, the folder no longer holds this checkpoint. */
  setHome(folder: string, furtherFolders?: string[]): void {
    this.identity.homes = this.identity.homes.filter((home) => home.folder !== folder);
    if (furtherFolders) this.identity.homes.push({ folder, furtherFolders });
  }

  /** Throws if the stored identity is damaged or newer. */
  async check(): Promise<void> {
    await identityFile.read(this.folder);
  }

  async save(): Promise<void> {
    await mkdir(this.folder, { recursive: true });
    await identityFile.write(this.folder, this.identity);
  }

  async saveIfNew(): Promise<void> {
    if (!(await stat(join(this.folder, identityFile.name)).catch(() => undefined))) await this.save();
  }
}

function recordsFolder(): string {
  return join(userFolder("state"), "checkpoints");
}
