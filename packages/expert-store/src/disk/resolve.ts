// What a model's name means: a folder, or a repository on the hub.
import { stat } from "node:fs/promises";
import { exists } from "../checkpoint/files.ts";
import { CheckpointError } from "../checkpoint-error.ts";
import { Destination, type PullRecord, recordFile } from "../hub/destination.ts";
import { isWeights } from "../hub/listing.ts";
import { type HubName, parseHubName } from "../hub/name.ts";
import type { PullOptions } from "../hub/options.ts";
import { holds, pull } from "../hub/pull.ts";
import { downloadFolder } from "../hub/settings.ts";
import { CheckpointRecord } from "../survey/record.ts";
import { codeOf } from "../system/errors.ts";
import { knownModels } from "../system/known-models.ts";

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

/** Undefined if there is none at that revision, or if k3 has the weights in the hub's cache too. */
async function pulledElsewhere(
  { repo, revision = "main" }: HubName,
  { skipWeights, onWarning }: PullOptions,
): Promise<{ folder: string; isWhole: boolean } | undefined> {
  const isWhole = (folder: string, files: PullRecord["commits"][string]): Promise<boolean> =>
    holds(
      folder,
      files.flatMap((file) => (skipWeights && isWeights(file) ? [] : file.name)),
    );
  const cache = new Destination(repo, await downloadFolder(), undefined);
  const cached = await recordFile.read(cache.root);
  const commit = (await cache.pinned(revision, cached)) ?? "";
  const cachedFiles = cached?.commits[commit]?.filter(isWeights).map(({ name }) => name);
  if (cachedFiles?.length && (await holds(cache.folder(commit), cachedFiles))) return undefined;

  const known = (await knownModels().catch(() => [])).filter((model) => model.repo === repo).reverse();
  // Downloads from before that list have their checksums on record.
  const homes = (await CheckpointRecord.all()).flatMap(({ facts }) => facts.homes);
  const found = [];
  for (const { folder } of [...known, ...homes]) {
    const record = await recordFile.read(folder).catch(() => undefined);
    const [held, files] = Object.entries(record?.commits ?? {})[0] ?? [];
    if (record?.repo !== repo || !files || ![record.revision, held].includes(revision)) continue;
    found.push({
      folder,
      isWhole: await isWhole(folder, files),
      isOwn: known.some((model) => model.folder === folder),
    });
  }
  const best = found.find((each) => each.isWhole) ?? found.find((each) => each.isOwn);
  for (const { folder } of best ? [] : known) {
    if (await exists(folder)) continue;
    onWarning?.(`${repo} was pulled to ${folder}, which is missing. Mount its drive, or have \`k3 rm\` forget it.`);
  }
  return best;
}
