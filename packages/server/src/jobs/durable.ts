// Writing that outlasts a power cut. It is synchronous, so that jobs which end in one pass are replaced in the next.
import { closeSync, fchmodSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** Gives a failure of the file system its remedy. */
export function writing<T>(path: string, write: () => T): T {
  try {
    return write();
  } catch (cause) {
    throw cannotWrite(path, cause);
  }
}

export function cannotWrite(path: string, cause: unknown): unknown {
  const { code, syscall } = cause as NodeJS.ErrnoException;
  if (!syscall) return cause;
  const isFull = ["ENOSPC", "EDQUOT", "EFBIG"].includes(code ?? "");
  const [found, remedy] = isFull
    ? [`no space is left (${code})`, "Free some space"]
    : [code, "Check that its folder exists and may be written to"];
  return new Error(`Cannot write ${path}: ${found}. ${remedy}, then run the same command to go on.`, { cause });
}

/** Where `replaceFile` writes first. Only the holder of the batch's lock does, so one name is enough. */
export const draftOf = (path: string): string => `${path}.k3-new`;

/**
 * After a crash, the file is the old one or the new one. Returns it, open for appending. `write-file-atomic` would leave
 * a copy of the answers under a random name after a kill, and `atomically` ends the process on SIGHUP and Ctrl-C.
 */
export function replaceFile(path: string, mode: number, lines: Iterable<string>): number {
  const draft = draftOf(path);
  rmSync(draft, { force: true });
  const file = openSync(draft, "ax", 0o600);
  try {
    for (const line of lines) writeFileSync(file, `${line}\n`);
    if (mode !== 0o600) fchmodSync(file, mode);
    fsyncSync(file);
    renameSync(draft, path);
    syncFolderOf(path);
    return file;
  } catch (error) {
    closeSync(file);
    rmSync(draft, { force: true });
    throw error;
  }
}

export function syncFolderOf(path: string): void {
  const folder = openSync(dirname(path), "r");
  try {
    fsyncSync(folder);
  } catch (error) {
    // Some file systems cannot sync a folder.
    if (!["EINVAL", "ENOTSUP", "ENOSYS", "EBADF"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
  } finally {
    closeSync(folder);
  }
}
