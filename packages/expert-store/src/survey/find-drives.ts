// Finds a drive's folder by its marker, wherever it is mounted now, without hanging on a stalled drive.
import { readdir, readFile, realpath } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { LATE, within } from "../system/deadline.ts";
import { isAbsence } from "../system/errors.ts";
import { isInside } from "../system/paths.ts";
import { markerFile } from "./copy-set.ts";
import { openDrive } from "./devices.ts";
import type { RememberedDrive } from "./record.ts";

export const ANSWER_MS = 4000;
const MAX_SIBLINGS = 1000;
const SIBLING_LEVELS = 3;
/** Looking into these could mount something, or wait for a network. */
const SKIPPED_TYPES = /^(autofs|nfs|cifs|smb|proc|sysfs|cgroup|devpts|squashfs)/;

/**
 * Looks for each folder's marker on threads of their own. A call of `node:fs` that hangs would take one of Node's
 * four threads and keep the process from ending, and one that is answered from the page cache would prove nothing.
 */
export async function probeFolders(folders: readonly string[]): Promise<("marked" | "unmarked" | "stalled")[]> {
  if (folders.length === 0) return [];
  const drive = openDrive("markers");
  try {
    return await Promise.all(
      folders.map(async (folder) => {
        const read = drive.read({ path: join(folder, markerFile.name), offset: 0 }, new Uint8Array(1));
        const isMarked = await within(
          ANSWER_MS,
          read.then(() => true).catch((error) => !isAbsence(error)),
        );
        return isMarked === LATE ? "stalled" : isMarked ? "marked" : "unmarked";
      }),
    );
  } finally {
    drive.close();
  }
}

/** Another folder that has the drive's marker. */
export async function findMoved({ path, marker, pathInVolume }: RememberedDrive): Promise<string | undefined> {
  const candidates = new Set((await mountPoints()).map((mount) => join(mount, pathInVolume)));
  // Such as "/Volumes/SSD 1/k3" for "/Volumes/SSD/k3".
  let [parent, tail] = [path, ""];
  for (let level = 0; level < SIBLING_LEVELS && parent !== dirname(parent); level++) {
    const names = await within(
      ANSWER_MS,
      readdir(dirname(parent)).catch(() => []),
    );
    if (names === LATE) break;
    for (const name of names.slice(0, MAX_SIBLINGS)) candidates.add(join(dirname(parent), name, tail));
    [parent, tail] = [dirname(parent), join(basename(parent), tail)];
  }
  candidates.delete(path);
  const folders = [...candidates];
  for (const [index, answer] of (await probeFolders(folders)).entries()) {
    if (answer !== "marked") continue;
    const found = await within(
      ANSWER_MS,
      markerFile.read(folders[index]).catch(() => undefined),
    );
    if (found !== LATE && found?.id === marker) return folders[index];
  }
  return undefined;
}

export async function pathInVolume(folder: string): Promise<string> {
  const path = await realpath(folder);
  const mounts = (await mountPoints()).filter((mount) => isInside(path, mount));
  return relative(mounts.sort((a, b) => b.length - a.length)[0] ?? "/", path);
}

async function mountPoints(): Promise<string[]> {
  if (process.platform === "darwin") {
    return (await readdir("/Volumes").catch(() => [])).map((name) => join("/Volumes", name));
  }
  const table = await readFile("/proc/self/mounts", "utf8").catch(() => "");
  return table
    .split("\n")
    .map((line) => line.split(" "))
    .filter(([, mount, type]) => mount && !SKIPPED_TYPES.test(type))
    .map(([, mount]) => mount.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8))));
}
