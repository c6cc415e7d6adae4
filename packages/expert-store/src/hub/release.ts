// Which commit a pull takes, and which of its files.
import { CheckpointError } from "../checkpoint-error.ts";
import type { HubClient } from "./client.ts";
import { type Destination, type PullRecord, recordFile } from "./destination.ts";
import { commitOf, type HubFile, isWeights, neededFiles, UnfinishedUploadError } from "./listing.ts";

export interface Release {
  readonly commit: string;
  readonly files: HubFile[];
  /** The hub has just named this commit for the revision. */
  readonly isLatest: boolean;
  /** The files are those of a version 1 record, since the hub could not be asked again. */
  readonly isOldList?: boolean;
}

/**
 * A folder keeps its commit, and the cache the one that is `pinned`, so that a branch that moves cannot change the
 * weights. Only a commit from the middle of an upload gives way to a later one.
 */
export async function chooseRelease(
  hub: HubClient,
  destination: Destination,
  record: PullRecord | undefined,
  revision: string,
  pinned: string | undefined,
): Promise<Release> {
  const list = async (commit: string, isLatest: boolean): Promise<Release> => {
    const files = record?.commits[commit];
    if (files && record.refs) return { commit, files, isLatest };
    try {
      return { commit, files: await neededFiles(hub, commit), isLatest };
    } catch (error) {
      if (!files || !(error instanceof CheckpointError) || error instanceof UnfinishedUploadError) throw error;
      return { commit, files, isLatest, isOldList: true };
    }
  };
  const latest = async (): Promise<Release> => list(await commitOf(hub, revision), true);

  const commit = destination.isCache || !record ? pinned : await commitInFolder(hub, destination, record, revision);
  if (commit === undefined) return latest();
  const kept = await list(commit, false).catch((error) => {
    if (!(error instanceof UnfinishedUploadError)) throw error;
  });
  if (!kept) return latest();
  if (isWhole(kept.files)) return kept;
  const later = await latest().catch(() => kept);
  const isInLater = ({ name, hash }: HubFile): boolean =>
    later.files.some((file) => file.name === name && file.hash === hash);
  return kept.files.filter(isWeights).every(isInLater) ? later : kept;
}

async function commitInFolder(
  hub: HubClient,
  { root }: Destination,
  record: PullRecord,
  revision: string,
): Promise<string> {
  const [held] = Object.keys(record.commits);
  if (record.repo === hub.repo && (revision === record.revision || (await commitOf(hub, revision)) === held))
    return held;
  throw new CheckpointError(
    `${root} holds ${record.repo} at commit ${held}, not ${hub.repo}@${revision}. ` +
      `Give another folder, or delete ${recordFile.name} there and pull again: the files that match are kept.`,
  );
}

function isWhole(files: readonly HubFile[]): boolean {
  const has = (...names: string[]): boolean => files.some(({ name }) => names.includes(name));
  return has("config.json") && has("tokenizer.json", "tiktoken.model") && files.some(isWeights);
}
