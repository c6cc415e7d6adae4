// Every model that k3 knows of on this machine, from the hub's cache and the state folder. It writes nothing.
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { exists } from "../checkpoint/files.ts";
import { CheckpointError } from "../checkpoint-error.ts";
import { recordFile } from "../hub/destination.ts";
import { downloadFolder } from "../hub/settings.ts";
import { CheckpointRecord } from "../survey/record.ts";
import { forgetModels, type KnownModel, knownModels } from "../system/known-models.ts";
import { lock } from "../system/lock.ts";
import { copiesOf } from "./copies.ts";
import type { Holding } from "./holding.ts";
import { repoOfCacheFolder, rootOf, Weights } from "./weights.ts";

export interface ModelOnDisk {
  /** A real path. */
  readonly root: string;
  readonly repo?: string;
  readonly isPresent: boolean;
  /** How many of the repository's commits `root` holds. */
  readonly commits: number;
  /** All names that its weights have had. */
  readonly identities: readonly string[];
  readonly known: readonly KnownModel[];
  readonly holdings: Holding[];
  /** Removes these of its holdings, and forgets the model unless something of k3's stays. */
  remove(holdings: readonly Holding[]): Promise<void>;
}

/** `folder` is looked at too, whether or not k3 knows it. */
export async function modelsOnDisk(folder?: string): Promise<ModelOnDisk[]> {
  const [known, records, cache] = await Promise.all([knownModels(), CheckpointRecord.all(), downloadFolder()]);
  const folders = [...known, ...records.flatMap(({ facts }) => facts.homes)].map((model) => model.folder);
  for (const name of await readdir(cache).catch(() => [])) {
    if (await exists(join(cache, name, recordFile.name))) folders.push(join(cache, name));
  }
  const byRoot = new Map<string, string[]>();
  for (const each of folder === undefined ? folders : [...folders, folder]) {
    const root = await rootOf(each);
    byRoot.set(root, [...(byRoot.get(root) ?? []), each]);
  }

  const copies = new Map<CheckpointRecord, Holding[]>();
  for (const record of records) copies.set(record, await copiesOf(record));
  const models: ModelOnDisk[] = [];
  for (const [root, paths] of byRoot) {
    const own = known.filter((model) => paths.includes(model.folder));
    const identities = own.flatMap((model) => model.identities);
    const homesIn = ({ facts }: CheckpointRecord) => facts.homes.filter((home) => paths.includes(home.folder));
    const ownRecords = records.filter((each) => homesIn(each).length > 0 || identities.includes(each.identity ?? ""));
    const weights = await Weights.find(
      root,
      ownRecords.flatMap(homesIn).flatMap((home) => home.furtherFolders),
    );
    const holdings = [...weights.holdings, ...ownRecords.flatMap((record) => copies.get(record) ?? [])];
    models.push({
      root,
      repo: repoOfCacheFolder(root) ?? weights.record?.repo ?? own.find((model) => model.repo)?.repo,
      isPresent: await exists(root),
      commits: Object.keys(weights.record?.commits ?? {}).length,
      identities: [...identities, ...ownRecords.flatMap(({ id, identity }) => [id, identity ?? id])],
      known: own,
      holdings,
      async remove(chosen): Promise<void> {
        {
          await using _pull = weights.isDownload ? await lock(root, "pull", busy) : undefined;
          for (const holding of chosen) await holding.remove?.();
        }
        await weights.tidy();
        // What waits for a missing drive has to be found again.
        if (holdings.some(({ kind, reason }) => reason && kind === "copies")) return;
        for (const record of ownRecords) {
          for (const path of paths) record.removeHome(path);
          if (await exists(record.folder)) await record.save();
        }
        if (!(await exists(join(root, recordFile.name)))) await forgetModels(paths);
      },
    });
  }
  return models;
}

function busy(pid: number): Error {
  return new CheckpointError(`A download (process ${pid}) is working on this model. Stop it, and try again.`);
}
