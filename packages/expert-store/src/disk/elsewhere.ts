// A repository that was pulled to a folder of the user's choice is found by its name too.
import { exists } from "../checkpoint/files.ts";
import { Destination, type PullRecord, recordFile } from "../hub/destination.ts";
import { isWeights } from "../hub/listing.ts";
import type { HubName } from "../hub/name.ts";
import type { PullOptions } from "../hub/options.ts";
import { holds } from "../hub/pull.ts";
import { downloadFolder } from "../hub/settings.ts";
import { CheckpointRecord } from "../survey/record.ts";
import { knownModels } from "../system/known-models.ts";

/** Undefined if there is none at that revision, or if k3 has the weights in the hub's cache too. */
export async function pulledElsewhere(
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
