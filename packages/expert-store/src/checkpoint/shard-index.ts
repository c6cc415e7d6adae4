import { isAbsolute, join } from "node:path";
import { CheckpointError, quote } from "../checkpoint-error.ts";
import { isRecord, readJson } from "./files.ts";

export const INDEX_FILE = "model.safetensors.index.json";
/** The only shard of a checkpoint without an index. */
export const LONE_FILE = "model.safetensors";
/** Four times Kimi K3's. */
export const MAX_INDEX_BYTES = 256 * 2 ** 20;

export interface ShardIndex {
  /** The parsed `weight_map` itself, without a prototype: a copy would double the memory of a large index. */
  readonly shardOf: Record<string, string>;
  /** Its keys, which take half a second to list for Kimi K3. */
  readonly names: string[];
  readonly shards: ReadonlySet<string>;
}

/** Undefined if the folder has no index. */
export async function readShardIndex(folder: string, file = INDEX_FILE): Promise<ShardIndex | undefined> {
  const path = join(folder, file);
  const index = await readJson(path, MAX_INDEX_BYTES);
  if (index === undefined) return undefined;
  const weightMap = isRecord(index) ? index.weight_map : undefined;
  if (!isRecord(weightMap)) {
    throw new CheckpointError(
      `Expected a "weight_map" object in ${path}, found ${quote(weightMap)}. Download it again.`,
    );
  }

  const shards = new Set<string>();
  const names = Object.keys(weightMap);
  for (const name of names) {
    const shard = weightMap[name];
    if (shards.has(shard as string)) continue;
    if (!staysInFolder(shard)) {
      throw new CheckpointError(
        `Expected ${path} to name a file inside its folder for ${quote(name)}, found ${quote(shard)}. ` +
          "Download it again. To keep a shard elsewhere, put a symbolic link in the folder.",
      );
    }
    shards.add(shard);
  }
  return { shardOf: Object.setPrototypeOf(weightMap, null), names, shards };
}

export function staysInFolder(shard: unknown): shard is string {
  if (typeof shard !== "string" || shard === "" || /\p{Cc}/u.test(shard)) return false;
  return !isAbsolute(shard) && !shard.split("/").includes("..");
}
