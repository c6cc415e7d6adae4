// What a model's name means: a folder, or a repository on the hub.
import { stat } from "node:fs/promises";
import { CheckpointError } from "../checkpoint-error.ts";
import { parseHubName } from "../hub/name.ts";
import type { PullOptions } from "../hub/options.ts";
import { pull } from "../hub/pull.ts";
import { codeOf } from "../system/errors.ts";
import { pulledElsewhere } from "./elsewhere.ts";

export type ResolveOptions = Omit<PullOptions, "revision" | "folder" | "drives" | "preferCache">;

/**
 * The folder of a model that is given as a path, `owner/name` or `owner/name@revision`. A path that exists wins. A hub
 * name is downloaded to the shared cache, unless it is there or was pulled to another folder.
 */
export async function resolveModel(model: string, options: ResolveOptions = {}): Promise<string> {
  // Whoever opens a path that is no folder says what is wrong with it.
  if ((await kindOf(model)) !== "absent") return model;
  const name = parseHubName(model);
  const absence = `The folder ${model} does not exist. Check the path, and that its drive is mounted.`;
  if (!name) throw new CheckpointError(model.includes("/") ? absence : `${absence} A hub name looks like owner/name.`);
  if (name.revision === undefined && (await kindOf(model.split("/")[0])) === "folder") {
    throw new CheckpointError(`${absence} For the hub's model of that name, write ${model}@main.`);
  }

  const elsewhere = await pulledElsewhere(name, options);
  if (elsewhere?.isWhole) return elsewhere.folder;
  if (elsewhere) return (await pull(name.repo, { ...options, folder: elsewhere.folder })).folder;

  let isOnHub = false;
  const onPlan: PullOptions["onPlan"] = (plan) => {
    isOnHub = true;
    return options.onPlan?.(plan);
  };
  try {
    return (await pull(name.repo, { ...options, revision: name.revision, preferCache: true, onPlan })).folder;
  } catch (error) {
    if (isOnHub || !(error instanceof CheckpointError)) throw error;
    throw new CheckpointError(`The folder ${model} does not exist, so it was taken as a hub name. ${error.message}`);
  }
}

function kindOf(path: string): Promise<"folder" | "absent" | "other"> {
  return stat(path).then(
    (status) => (status.isDirectory() ? "folder" : "other"),
    (error) => (codeOf(error) === "ENOENT" ? "absent" : "other"),
  );
}
