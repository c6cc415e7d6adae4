// The folder of state files, which all of a user's models and processes share. It needs no lock: a finished file never
// changes, and any file may vanish at any time.
import { randomBytes } from "node:crypto";
import {
  chmod,
  type FileHandle,
  lstat,
  mkdir,
  open,
  readdir,
  rename,
  rm,
  stat,
  statfs,
  utimes,
} from "node:fs/promises";
import { join, resolve } from "node:path";
import { userFolder } from "@k3-engine/expert-store/internal";

/** The start of the model's key, a random name, and the writer's process id until the file is whole. */
const NAME = /^([0-9a-f]{16})-[0-9a-f]{16}\.k3state(?:\.(\d{1,9})\.part)?$/;
/** Every start reads the headers. */
const MAX_FILES = 1000;
/** Process ids are used again, so a writer that seems alive gets this long between two pieces. */
const ABANDONED_MS = 3_600_000;
/** A process counts what others have written once it has itself written this share of a bound. */
const RELIST_SHARE = 1 / 8;

export interface StateFile {
  readonly path: string;
  readonly place: string;
  readonly bytes: number;
  readonly usedMs: number;
  /** Set while it is unfinished. */
  readonly writer?: number;
}

/** The number and total size of the state files in a folder. */
export interface SavedStates {
  readonly folder: string;
  readonly files: number;
  readonly bytes: number;
}

/** Without a choice, the folder in which the first release saved large models' states unasked. */
export function stateFolderOf(chosen?: string): string {
  return chosen === undefined ? join(userFolder("cache"), "states") : resolve(chosen);
}

export function placeOf(key: Buffer): string {
  return key.toString("hex", 0, 8);
}

export function isAbsence(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === "ENOENT";
}

function unlessAbsent(error: unknown): undefined {
  if (!isAbsence(error)) throw error;
  return undefined;
}

/** This user's state files, least recently used first. Links and other users' files are neither trusted nor removed. */
export async function listFiles(folder: string): Promise<StateFile[]> {
  const files: StateFile[] = [];
  for (const name of (await readdir(folder).catch(unlessAbsent)) ?? []) {
    const [, place, writer] = NAME.exec(name) ?? [];
    const path = join(folder, name);
    const status = place ? await lstat(path).catch(unlessAbsent) : undefined;
    if (!status?.isFile() || status.uid !== (process.getuid?.() ?? status.uid)) continue;
    files.push({
      path,
      place,
      bytes: status.size,
      usedMs: status.mtimeMs,
      writer: writer ? Number(writer) : undefined,
    });
  }
  return files.sort((a, b) => a.usedMs - b.usedMs);
}

/** A folder that also holds other things keeps its mode. The files are private all the same. */
async function makePrivate(folder: string): Promise<void> {
  const { mode, uid } = await stat(folder);
  if ((mode & 0o077) === 0 || uid !== process.getuid?.()) return;
  // A file system without modes may refuse.
  if ((await readdir(folder)).every((name) => NAME.test(name))) await chmod(folder, mode & 0o700).catch(() => {});
}

function isAbandoned({ writer, usedMs }: StateFile): boolean {
  if (writer === undefined) return false;
  try {
    process.kill(writer, 0);
    return Date.now() - usedMs > ABANDONED_MS;
  } catch {
    return true;
  }
}

function totalBytes(files: readonly StateFile[]): number {
  return files.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** One process's view of the folder, which it keeps within its bounds. */
export class StateFolder {
  /** By path, least recently used first. */
  #files = new Map<string, StateFile>();
  /** Since the last listing, as a share of the bounds. */
  #written = 0;
  #lastUseMs = 0;
  #isPrivate = false;

  constructor(
    readonly path: string,
    private readonly maxBytes: number,
    private readonly onRemoved: (path: string) => void,
  ) {}

  /** Returns the finished files that are within the bounds. */
  async open(): Promise<StateFile[]> {
    await this.#list();
    // A folder that is read-only is still of use.
    await this.#trim(this.maxBytes, MAX_FILES).catch(() => {});
    return [...this.#files.values()].filter(({ writer }) => writer === undefined);
  }

  /** Makes a file of `bytes` that `write` fills, and returns its path. The files that it `replaces` go first. */
  async add(
    place: string,
    bytes: number,
    replaces: readonly string[],
    write: (file: FileHandle) => Promise<void>,
  ): Promise<string> {
    // Somebody may have removed the folder since the last save.
    const isNew = await mkdir(this.path, { recursive: true, mode: 0o700 });
    if (!isNew && !this.#isPrivate) await makePrivate(this.path);
    this.#isPrivate = true;
    const path = join(this.path, `${place}-${randomBytes(8).toString("hex")}.k3state`);
    const partPath = `${path}.${process.pid}.part`;
    const file = await open(partPath, "wx", 0o600);
    try {
      try {
        // At its full size from the start, so that another process counts it.
        await file.truncate(bytes);
        await this.#makeRoom(partPath, bytes, replaces);
        await write(file);
      } finally {
        await file.close();
      }
      // No sync, which would hold up the drive and the exit: the checksums catch what a power cut leaves.
      await rename(partPath, path);
    } catch (error) {
      await rm(partPath, { force: true }).catch(() => {});
      throw error;
    }
    this.#files.set(path, { path, place, bytes, usedMs: Date.now() });
    await this.markUsed(path);
    for (const old of replaces) await this.remove(old);
    return path;
  }

  /** False if the file has gone. */
  async markUsed(path: string): Promise<boolean> {
    const file = this.#files.get(path);
    if (file && this.#files.delete(path)) this.#files.set(path, file);
    // The file system's own clock is too coarse to order files that are used in quick succession.
    this.#lastUseMs = Math.max(Date.now(), this.#lastUseMs + 1);
    return await utimes(path, this.#lastUseMs / 1000, this.#lastUseMs / 1000).then(
      () => true,
      (error) => !isAbsence(error),
    );
  }

  async remove(path: string): Promise<void> {
    this.#files.delete(path);
    this.onRemoved(path);
    await rm(path, { force: true });
  }

  async #list(): Promise<void> {
    const known = this.#files;
    this.#files = new Map((await listFiles(this.path)).map((file) => [file.path, file]));
    for (const path of known.keys()) if (!this.#files.has(path)) this.onRemoved(path);
    this.#written = 0;
  }

  async #makeRoom(partPath: string, bytes: number, replaces: readonly string[]): Promise<void> {
    const { bavail, bsize } = await statfs(this.path);
    // Saved state is optional, so it must not fill the system drive.
    const finishedBytes = totalBytes([...this.#files.values()].filter(({ writer }) => writer === undefined));
    const halfOfRoom = Math.floor((bavail * bsize + finishedBytes) / 2);
    const maxBytes = Math.min(this.maxBytes, halfOfRoom);
    this.#written += Math.max(bytes / maxBytes, 1 / MAX_FILES);
    if (this.#written > RELIST_SHARE) await this.#list();
    this.#files.delete(partPath);
    if (await this.#trim(maxBytes - bytes, MAX_FILES - 1, replaces)) return;
    const limit = this.maxBytes <= halfOfRoom ? `the limit of ${maxBytes}` : `${halfOfRoom}, half of the drive's room`;
    throw new Error(`${bytes} more bytes do not fit in ${limit}`);
  }

  /**
   * Removes what killed writers left, then finished files until the rest fit, starting with `first`. False if the files
   * that are being written do not fit by themselves.
   */
  async #trim(maxBytes: number, maxFiles: number, first: readonly string[] = []): Promise<boolean> {
    for (const { path } of [...this.#files.values()].filter(isAbandoned)) await this.remove(path);
    const files = [...this.#files.values()];
    if (totalBytes(files.filter(({ writer }) => writer !== undefined)) > maxBytes) return false;
    let bytes = totalBytes(files);
    for (const path of [...first, ...this.#files.keys()]) {
      if (bytes <= maxBytes && this.#files.size <= maxFiles) break;
      const file = this.#files.get(path);
      if (!file || file.writer !== undefined) continue;
      bytes -= file.bytes;
      await this.remove(path);
    }
    return true;
  }
}

/** Counts the saved states of all models. The default folder is the one that earlier releases wrote to unasked. */
export async function savedStates(folder?: string): Promise<SavedStates> {
  const files = await listFiles(stateFolderOf(folder));
  return { folder: stateFolderOf(folder), files: files.length, bytes: totalBytes(files) };
}

/** Removes the saved states of all models, and nothing else in the folder. Returns what it removed. */
export async function clearStates(folder?: string): Promise<SavedStates> {
  const files = await listFiles(stateFolderOf(folder));
  for (const { path } of files) await rm(path, { force: true });
  return { folder: stateFolderOf(folder), files: files.length, bytes: totalBytes(files) };
}
