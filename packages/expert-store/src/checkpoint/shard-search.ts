import { stat } from "node:fs/promises";
import { join } from "node:path";
import { CheckpointError } from "../checkpoint-error.ts";
import type { FurtherFolders } from "./further-folders.ts";
import { readShardHeader } from "./shard-header.ts";
import type { TensorInfo } from "./tensor.ts";

/** The header of the first sound shard of this name. Throws if there are only damaged ones; undefined if none. */
export async function searchShard(shard: string, further: FurtherFolders): Promise<TensorInfo[] | undefined> {
  let damage: CheckpointError | undefined;
  // Models share shard names, so a subfolder that bears this model's name is the better evidence.
  for (const subfolder of [further.modelName, ""]) {
    for (const folder of further.answering) {
      try {
        const tensors = await further.ask(folder, () => readIfThere(join(folder, subfolder, shard)));
        if (!tensors) continue;
        further.markUsed(folder);
        return tensors;
      } catch (error) {
        if (!(error instanceof CheckpointError)) throw error;
        damage ??= error;
      }
    }
  }
  if (damage) throw damage;
  return undefined;
}

/** A folder that cannot be entered is as good as absent. */
async function readIfThere(path: string): Promise<TensorInfo[] | undefined> {
  return (await stat(path).catch(() => undefined)) && readShardHeader(path);
}
