import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import pMap from "p-map";

/** A file, or a folder of k3's own, that takes space for a model. */
export interface Holding {
  readonly kind: "weights" | "copies" | "checksums" | "trunk" | "states";
  /** A real path. Models that share it have the same. */
  readonly path: string;
  /** The folder under which it is shown. */
  readonly folder: string;
  readonly bytes: number;
  /** Why it may not be removed. */
  readonly reason?: string;
  /** Set if `reason` is not. */
  remove?(): Promise<void>;
}

export interface FoundFile {
  readonly path: string;
  /** Where `path` leads. */
  readonly real: string;
  readonly bytes: number;
}

/** A snapshot of the hub's cache has its chat templates three folders down. */
const MOST_DEPTH = 4;
const STATS_AT_ONCE = 16;

/** Follows links to files, and none to folders. What cannot be read is left out. */
export async function filesIn(folder: string, depth: number = MOST_DEPTH): Promise<FoundFile[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  const found = await pMap(
    entries,
    async (entry): Promise<FoundFile[]> => {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) return depth > 0 ? filesIn(path, depth - 1) : [];
      const [real, status] = await Promise.all([realpath(path), stat(path)]).catch(() => []);
      return real && status?.isFile() ? [{ path, real, bytes: status.size }] : [];
    },
    { concurrency: STATS_AT_ONCE },
  );
  return found.flat();
}
