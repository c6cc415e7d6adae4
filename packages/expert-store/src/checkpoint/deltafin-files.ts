// Lists a flat folder of expert files, of which there may be 82,432.
import { readdir, realpath, stat } from "node:fs/promises";
import { join, sep } from "node:path";
import pMap from "p-map";
import { isAbsence } from "../system/errors.ts";
import { unreadable } from "./files.ts";

export interface ExpertFiles {
  /** The folder, with a separator at its end. */
  readonly prefix: string;
  readonly realPath: string;
  /** In the order of the names that were asked for; -1 where there is no readable file. */
  readonly sizes: Float64Array;
  /** The further folder that led here. */
  readonly given?: string;
}

/** Half of libuv's default threads, so that a drive that hangs leaves some to the rest of the process. */
const STATS_IN_FLIGHT = 2;

export function expertFileName(layer: number, expert: number): string {
  return `L${layer}-E${expert}.bin`;
}

/** Undefined if the folder is absent or has none of the files. */
export async function listExpertFiles(
  folder: string,
  names: readonly string[],
  onProgress?: () => void,
): Promise<ExpertFiles | undefined> {
  const entries = await readdir(folder).catch((error) => {
    if (!isAbsence(error)) throw unreadable(folder, error);
  });
  const present = new Set(entries ?? []);
  const waiting = [...names.keys()].filter((index) => present.has(names[index]));
  if (waiting.length === 0) return undefined;

  const prefix = join(folder, sep);
  const sizes = new Float64Array(names.length).fill(-1);
  const readSize = async (index: number): Promise<void> => {
    const status = await stat(prefix + names[index]).catch(() => undefined);
    if (status?.isFile()) sizes[index] = status.size;
    onProgress?.();
  };
  await pMap(waiting, readSize, { concurrency: STATS_IN_FLIGHT });
  return { prefix, realPath: await realpath(folder), sizes };
}
