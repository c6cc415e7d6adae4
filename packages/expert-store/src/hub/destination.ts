// Where a repository's files go: a plain folder, or the cache that is shared with the hub's other clients.
import { mkdir, readFile, rm, symlink } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { z } from "zod";
import { fileSize } from "../checkpoint/files.ts";
import { codeOf } from "../system/errors.ts";
import { isInside } from "../system/paths.ts";
import { StoredFile, writeAtomically } from "../system/stored.ts";
import { type HubFile, hubFile } from "./listing.ts";
import { isCommit } from "./name.ts";

const pullRecord = z.object({
  repo: z.string(),
  /** As it was first asked for. */
  revision: z.string(),
  /** The needed files of each commit. A plain folder has one commit. */
  commits: z.record(z.string().refine(isCommit), z.array(hubFile)).refine((all) => Object.keys(all).length > 0),
  /** The commit that each branch or tag means to k3. Version 1 lacks it, and chose `commits`' files by other rules. */
  refs: z.record(z.string(), z.string().refine(isCommit)).optional(),
  drives: z.array(z.string()),
  /** `HASH@MTIME` of each file that was found right, so that a rerun need not read it. */
  checked: z.array(z.string()),
  /**
   * What k3 itself put there, and so may remove. `root` is the real path of the record's folder: one that was moved or
   * copied is the user's. `files` has the `fileStamp` of each fetched file, by its real path.
   */
  own: z.object({ root: z.string(), isNewFolder: z.boolean(), files: z.record(z.string(), z.string()) }).optional(),
});
export type PullRecord = z.infer<typeof pullRecord>;

export const recordFile = new StoredFile(
  "k3-pull.json",
  pullRecord,
  "Delete it and pull again: the files that are right are kept.",
  2,
);

export class Destination {
  readonly isCache: boolean;
  /** Holds the record and the lock. */
  readonly root: string;
  readonly #inCache: string;

  constructor(
    private readonly repo: string,
    cache: string,
    folder: string | undefined,
  ) {
    this.isCache = folder === undefined;
    this.#inCache = resolve(cache, `models--${repo.replace("/", "--")}`);
    this.root = folder === undefined ? this.#inCache : resolve(folder);
  }

  /** The folder that the engine opens. */
  folder(commit: string): string {
    return this.isCache ? join(this.root, "snapshots", commit) : this.root;
  }

  /** This repository's folder on a further drive. Revisions share it only where files are named by their hash. */
  rootOn(drive: string, commit: string): string {
    const name = this.repo.replace("/", "--");
    return join(drive, this.isCache ? `models--${name}` : `${name}-${commit.slice(0, 8)}`);
  }

  /** Where a file's bytes lie, below `root` or `rootOn`. */
  dataPath(root: string, { name, hash }: HubFile): string {
    return this.isCache ? join(root, "blobs", hash) : join(root, name);
  }

  /** Where the cache has a file that a plain folder wants. */
  async cachedCopy(commit: string, { name, hash, byteLength }: HubFile): Promise<string | undefined> {
    if (this.isCache) return undefined;
    for (const path of [join(this.#inCache, "blobs", hash), join(this.#inCache, "snapshots", commit, name)]) {
      if ((await fileSize(path).catch(() => undefined)) === byteLength) return path;
    }
    return undefined;
  }

  async link(path: string, data: string): Promise<void> {
    if (path === data) return;
    await mkdir(dirname(path), { recursive: true });
    // At most a link that leads nowhere is there.
    await rm(path, { force: true });
    await symlink(isInside(data, this.root) ? relative(dirname(path), data) : data, path);
  }

  /** False on exFAT, for one. The caller holds the lock. */
  async canLink(): Promise<boolean> {
    const probe = join(this.root, ".k3-link");
    await rm(probe, { force: true });
    try {
      await symlink(".", probe);
      return true;
    } catch (error) {
      if (["EPERM", "ENOTSUP", "ENOSYS"].includes(codeOf(error))) return false;
      throw error;
    } finally {
      await rm(probe, { force: true });
    }
  }

  /** The commit that a name means in the cache. Other clients move `refs/`, so k3's own record comes first. */
  async pinned(revision: string, record: PullRecord | undefined): Promise<string | undefined> {
    if (isCommit(revision)) return revision;
    if (record?.refs && Object.hasOwn(record.refs, revision)) return record.refs[revision];
    const shared = await this.#readRef(revision);
    // In version 1, a ref that leads to a commit that k3 never pulled has been moved since.
    const isMoved = shared && record && !record.refs && record.revision === revision && !record.commits[shared];
    return isMoved ? Object.keys(record.commits).at(-1) : shared;
  }

  async #readRef(revision: string): Promise<string | undefined> {
    const commit = (await readFile(join(this.root, "refs", revision), "utf8").catch(() => "")).trim();
    return isCommit(commit) ? commit : undefined;
  }

  async writeRef(revision: string, commit: string): Promise<void> {
    if (!this.isCache || isCommit(revision) || (await this.#readRef(revision)) === commit) return;
    const path = join(this.root, "refs", revision);
    await mkdir(dirname(path), { recursive: true });
    await writeAtomically(path, Buffer.from(commit));
  }
}
