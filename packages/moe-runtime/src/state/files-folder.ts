// The folder of state files, which all of a user's models and processes share. It needs no lock: a finished file never
// changes, and any file may vanish at any time.
import { randomBytes } from "node:crypto";
import { chmod, lstat, mkdir, readdir, rm, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { userFolder } from "@k3-engine/expert-store/internal";

/** The start of the model's key, a random name, and the writer's process id until the file is whole. */
const NAME = /^([0-9a-f]{16})-[0-9a-f]{16}\.k3state(?:\.(\d{1,9})\.part)?$/;
/** Every save lists the folder, and every start reads the headers. */
const MAX_FILES = 1000;
/** Process ids are used again, so a writer that seems alive gets this long between two pieces. */
const ABANDONED_MS = 3_600_000;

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

export function stateFolderOf(chosen?: string): string {
  return chosen === undefined ? join(userFolder("cache"), "states") : resolve(chosen);
}

export function placeOf(key: Buffer): string {
  return key.toString("hex", 0, 8);
}

export function newPaths(folder: string, key: Buffer): { path: string; partPath: string } {
  const path = join(folder, `${placeOf(key)}-${randomBytes(8).toString("hex")}.k3state`);
  return { path, partPath: `${path}.${process.pid}.part` };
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
export async function makePrivate(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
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

export function totalBytes(files: readonly StateFile[]): number {
  return files.reduce((sum, { bytes }) => sum + bytes, 0);
}

/**
 * Removes what killed writers left, then finished files in the order given until the rest fit. Returns those removed,
 * or undefined if the files that are being written do not fit by themselves.
 */
export async function trim(files: readonly StateFile[], maxBytes: number): Promise<StateFile[] | undefined> {
  const going = files.filter(isAbandoned);
  const kept = files.filter((file) => !going.includes(file));
  const fits = totalBytes(kept.filter(({ writer }) => writer !== undefined)) <= maxBytes;
  let [bytes, count] = [totalBytes(kept), kept.length];
  for (const file of fits ? kept : []) {
    if (file.writer !== undefined || (bytes <= maxBytes && count <= MAX_FILES)) continue;
    going.push(file);
    bytes -= file.bytes;
    count--;
  }
  for (const { path } of going) await rm(path, { force: true });
  return fits ? going : undefined;
}

/** Counts the saved states of all models. The default folder is that of `loadModel`. */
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
