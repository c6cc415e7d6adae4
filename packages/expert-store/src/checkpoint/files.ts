// The small reads of opening a checkpoint, with errors that a user can act on.
import { read } from "node:fs";
import { type FileHandle, lstat, open, readlink, stat } from "node:fs/promises";
import { join } from "node:path";
import JSON5 from "json5";
import { CheckpointError, quote } from "../checkpoint-error.ts";
import { isAbsence } from "../system/errors.ts";

/** Kimi K3's config has a few kB. */
const MAX_CONFIG_BYTES = 16 * 2 ** 20;
const MAX_CONFIG_DEPTH = 100;

/** Parses a JSON file of a checkpoint folder. */
export async function readConfig(folder: string, file = "config.json"): Promise<unknown> {
  await expectFolder(folder);
  const config = await readJson(join(folder, file), MAX_CONFIG_BYTES);
  if (config === undefined) {
    throw new CheckpointError(`Found no ${file} in ${folder}. Give the folder that holds it, or download it again.`);
  }
  for (let [depth, level] = [0, [config]]; level.length > 0; depth++) {
    if (depth > MAX_CONFIG_DEPTH) {
      throw new CheckpointError(`${join(folder, file)} is nested over ${MAX_CONFIG_DEPTH} deep. Download it again.`);
    }
    level = level.flatMap((value) => (typeof value === "object" && value ? Object.values(value) : []));
  }
  return config;
}

export async function expectFolder(folder: string): Promise<void> {
  const status = await stat(folder).catch((error: NodeJS.ErrnoException) => {
    if (!isAbsence(error)) throw unreadable(folder, error);
    throw new CheckpointError(`The folder ${folder} does not exist. Check the path, and that its drive is mounted.`);
  });
  if (!status.isDirectory()) {
    throw new CheckpointError(`Expected a checkpoint folder, but ${folder} is a file. Give the folder that holds it.`);
  }
}

export function exists(path: string): Promise<boolean> {
  return lstat(path).then(Boolean, () => false);
}

/** Undefined if there is no such regular file. */
export async function fileSize(path: string): Promise<number | undefined> {
  const status = await stat(path).catch((error) => {
    if (!isAbsence(error)) throw unreadable(path, error);
  });
  return status?.isFile() ? status.size : undefined;
}

/** Undefined if there is no such file. */
export async function readJson(path: string, maxBytes: number): Promise<unknown> {
  const text = await withFile(path, (file, size) => {
    if (size > maxBytes) {
      throw new CheckpointError(`Expected at most ${maxBytes} bytes in ${path}, found ${size}. Download it again.`);
    }
    return readBytes(file, 0, size).then((bytes) => bytes.toString());
  });
  if (text === undefined) return undefined;
  rejectLfsPointer(path, text.slice(0, 1024));
  return parseJson(text.replace(/^\uFEFF/, ""), path, parsePythonJson);
}

/** Opens a file for the length of `use`. Undefined if there is no such file. */
export async function withFile<T>(
  path: string,
  use: (file: FileHandle, size: number) => Promise<T>,
): Promise<T | undefined> {
  let file: FileHandle | undefined;
  try {
    // Checked first, since opening a pipe would wait for ever.
    const status = await stat(path);
    if (!status.isFile()) throw new CheckpointError(`Expected ${path} to be a regular file. Download it again.`);
    if (status.size === 0) throw new CheckpointError(`${path} is empty (0 bytes). Download it again.`);
    file = await open(path, "r");
    return await use(file, status.size);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === undefined) throw error;
    if (code !== "ENOENT") throw unreadable(path, error as Error);
    const target = await readlink(path).catch(() => undefined);
    if (target === undefined) return undefined;
    throw new CheckpointError(`${path} links to ${target}, which is missing. Mount its drive, or download it again.`);
  } finally {
    await file?.close();
  }
}

/** Shorter than asked only at the end of the file. */
export function readBytes(file: FileHandle, offset: number, byteLength: number): Promise<Buffer> {
  return readInto(file, offset, Buffer.allocUnsafe(byteLength));
}

/** The part of `bytes` that the file fills. The handle's own `read` costs several times as much for a few kB. */
export function readInto({ fd }: FileHandle, offset: number, bytes: Buffer): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const readFrom = (filled: number): void =>
      read(fd, bytes, filled, bytes.length - filled, offset + filled, (error, count) => {
        if (error) reject(error);
        else if (count > 0 && filled + count < bytes.length) readFrom(filled + count);
        else resolve(bytes.subarray(0, filled + count));
      });
    readFrom(0);
  });
}

/** Python writes `Infinity` and `NaN`, which JSON5 has. Its parser is too slow for every large index. */
function parsePythonJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    if (!/[\s:,[-](Infinity|NaN)\s*[,\]}]/.test(text)) throw error;
    return JSON5.parse(text);
  }
}

export function parseJson(text: string, source: string, parse: (text: string) => unknown = JSON.parse): unknown {
  try {
    return parse(text);
  } catch (cause) {
    const reason = quote((cause as Error).message);
    const message = `Expected JSON in ${source}, but parsing gave ${reason}.`;
    throw new CheckpointError(`${message} Download it again, or correct it if you have edited it.`, { cause });
  }
}

export function rejectLfsPointer(path: string, start: string): void {
  if (!start.startsWith("version https://git-lfs")) return;
  const size = /^size (\d+)/m.exec(start)?.[1];
  throw new CheckpointError(
    `${path} is a Git LFS pointer, not the file ${size ? `of ${size} bytes ` : ""}that it stands for. ` +
      "Run `git lfs pull` in its folder, or download it again.",
  );
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function unreadable(path: string, cause: Error): CheckpointError {
  return new CheckpointError(`Cannot read ${path} (${cause.message}). Check its permissions and its drive.`, { cause });
}
