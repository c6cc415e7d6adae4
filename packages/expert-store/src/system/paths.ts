import { realpath, stat } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";

export function isInside(path: string, folder: string): boolean {
  const below = relative(resolve(folder), resolve(path));
  return below !== ".." && !below.startsWith(`..${sep}`) && !isAbsolute(below);
}

/** The real path that a file has, or would have once it is made. */
export function realPathOf(path: string): Promise<string> {
  const full = resolve(path);
  return realpath(full).catch(async () => join(await realPathOf(dirname(full)), basename(full)));
}

/** Changes when the file is written to or replaced. */
export async function fileStamp(path: string): Promise<string> {
  const { size, mtimeMs } = await stat(path);
  return `${size} ${mtimeMs}`;
}
