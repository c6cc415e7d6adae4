// Lists a flat folder of expert files, of which there may be 82,432.
import { stat } from "node:fs";
import { readdir, realpath } from "node:fs/promises";
import { join, sep } from "node:path";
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
  const statNext = (onDone: () => void): void => {
    const index = waiting.pop();
    if (index === undefined) {
      onDone();
      return;
    }
    stat(prefix + names[index], (error, status) => {
      if (!error && status.isFile()) sizes[index] = status.size;
      onProgress?.();
      statNext(onDone);
    });
  };
  await Promise.all(Array.from({ length: STATS_IN_FLIGHT }, () => new Promise<void>(statNext)));
  return { prefix, realPath: await realpath(folder), sizes };
}
