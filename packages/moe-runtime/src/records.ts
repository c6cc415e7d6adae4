// The small JSON files that the runtime leaves for later runs. None holds anything that cannot be made again.
import { basename, dirname } from "node:path";
import { readConfig } from "@k3-engine/expert-store/internal";
import { z } from "zod";

const versioned = z.object({ version: z.int() });

export function laterVersion(expected: number, found: number): string {
  return `expected version ${expected}, found ${found}, which a later k3 wrote`;
}

/**
 * Undefined if the file is absent, damaged or, like any config, over 16 MiB. It rejects only for a later version,
 * which is not ours to use or to replace.
 */
export async function readRecord<T>(path: string, version: number, schema: z.ZodType<T>): Promise<T | undefined> {
  const json = await readConfig(dirname(path), basename(path)).catch(() => undefined);
  const found = versioned.safeParse(json).data?.version ?? 0;
  if (found > version) throw new Error(`${path}: ${laterVersion(version, found)}`);
  return found === version ? schema.safeParse(json).data : undefined;
}
