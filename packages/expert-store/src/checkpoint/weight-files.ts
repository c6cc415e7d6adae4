// Which of a folder's files hold its weights. Where several could, the choice is the one that transformers makes.
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { CheckpointError, quote } from "../checkpoint-error.ts";
import { exists, isRecord, readConfig } from "./files.ts";
import { INDEX_FILE, LONE_FILE, readShardIndex, type ShardIndex, staysInFolder } from "./shard-index.ts";

const ADAPTER_FILE = "adapter_config.json";

/** `file` is the index, or without one the only shard. */
export async function findWeights(
  folder: string,
  onWarning?: (message: string) => void,
): Promise<{ file: string; index?: ShardIndex }> {
  const has = (name: string): Promise<boolean> => exists(join(folder, name));
  if (await has(ADAPTER_FILE)) {
    throw new CheckpointError(
      `${folder} holds an adapter (${ADAPTER_FILE}), which k3 cannot apply. Merge it into its base with PEFT's ` +
        "merge_and_unload() and save the result in a folder of its own. If it is merged already, move that file away.",
    );
  }
  const named = await namedInConfig(folder);
  if (named && !(await has(named))) {
    throw new CheckpointError(
      `The config.json in ${folder} puts the weights in ${named}, which is missing. Restore it.`,
    );
  }
  if (named) return { file: named, index: named.endsWith(".json") ? await readShardIndex(folder, named) : undefined };

  const [hasLoneFile, hasIndex] = await Promise.all([has(LONE_FILE), has(INDEX_FILE)]);
  if (!hasLoneFile && !hasIndex) throw await noWeights(folder);
  if (!hasLoneFile) return { file: INDEX_FILE, index: await readShardIndex(folder) };
  const index = await readShardIndex(folder).catch(() => undefined);
  if (index?.shards.has(LONE_FILE) && index.shards.size > 1) return { file: INDEX_FILE, index };
  const names = await readdir(folder);
  if (names.some((name) => name !== LONE_FILE && index?.shards.has(name))) {
    onWarning?.(
      `${folder} holds two sets of weights. As in transformers, ${LONE_FILE} is used, and not the shards of ` +
        `${INDEX_FILE}. Move away the set that you do not want.`,
    );
  }
  return { file: LONE_FILE };
}

async function namedInConfig(folder: string): Promise<string | undefined> {
  const config = (await exists(join(folder, "config.json"))) && (await readConfig(folder));
  const name = (isRecord(config) && config.transformers_weights) || undefined;
  if (name === undefined) return undefined;
  if (staysInFolder(name) && /\.safetensors(\.index\.json)?$/.test(name)) return name;
  throw new CheckpointError(
    `Expected transformers_weights in ${join(folder, "config.json")} to name a safetensors file or index inside ` +
      `its folder, found ${quote(name)}. Correct it.`,
  );
}

async function noWeights(folder: string): Promise<CheckpointError> {
  const names = (await readdir(folder).catch(() => [])).filter((name) => !name.startsWith("."));
  const other = names.find((name) => /^pytorch_model.*\.bin$|\.(gguf|pth)$/.test(name));
  const stray = names.find((name) => name.endsWith(".safetensors"));
  const remedy = other
    ? `k3 reads only safetensors, not ${other}. Save the model again with save_pretrained(), or download its release.`
    : stray
      ? `Give ${stray} that name if it is the whole model. If it is a shard, its index is missing: download it.`
      : "Give a checkpoint's folder, or finish its download.";
  return new CheckpointError(`Found neither ${INDEX_FILE} nor ${LONE_FILE} in ${folder}. ${remedy}`);
}
