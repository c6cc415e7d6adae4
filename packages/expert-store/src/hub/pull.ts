// Decides whether the cache already holds a model, or a download is needed.
import { join } from "node:path";
import { fileSize } from "../checkpoint/files.ts";
import { LONE_FILE, readShardIndex } from "../checkpoint/shard-index.ts";
import { CheckpointError, quote } from "../checkpoint-error.ts";
import { messageOf } from "../system/errors.ts";
import { Destination, recordFile } from "./destination.ts";
import { Download } from "./download.ts";
import { isWeights } from "./listing.ts";
import { isPlainPath, parseHubName } from "./name.ts";
import type { Pulled, PullOptions } from "./options.ts";
import { type HubSettings, hubSettings } from "./settings.ts";

/** Downloads what the engine needs of `owner/name`. A rerun fetches only what is missing. */
export async function pull(repo: string, options: PullOptions = {}): Promise<Pulled> {
  return pullWith(await hubSettings(), repo, options);
}

export async function pullWith(settings: HubSettings, repo: string, options: PullOptions): Promise<Pulled> {
  const { revision = "main", skipWeights, signal, onWarning } = options;
  if (parseHubName(repo)?.repo !== repo || !isPlainPath(revision)) {
    throw new CheckpointError(`Expected a name such as owner/name@main, got ${quote(`${repo}@${revision}`)}.`);
  }
  const destination = new Destination(repo, settings.cache, options.folder);
  const download = new Download(settings, repo, destination, options);
  const prefersCache = destination.isCache && (options.preferCache || settings.isOffline);
  const record = prefersCache ? await recordFile.read(destination.root) : undefined;
  const commit = prefersCache ? await destination.pinned(revision, record) : undefined;
  if (commit === undefined || !options.preferCache) return download.run(commit);

  const cached = { folder: destination.folder(commit), commit, hasNewWeights: false };
  const known = record?.commits[commit];
  if (known) {
    const names = known.filter((file) => !(skipWeights && isWeights(file))).map(({ name }) => name);
    const isReady = (skipWeights || known.some(isWeights)) && (await holds(cached.folder, names));
    return isReady ? cached : download.run(commit);
  }
  // Another client's snapshot. Only the hub knows whether it lacks a file that is optional, such as a chat template.
  if (!(await looksComplete(cached.folder, skipWeights))) return download.run(commit);
  if (settings.isOffline) return cached;
  return download.run(commit).catch((error) => {
    signal?.throwIfAborted();
    if (download.hasPlanned) throw error;
    onWarning?.(`Using ${cached.folder} without comparing it with the hub. ${messageOf(error)}`);
    return cached;
  });
}

export async function holds(folder: string, names: Iterable<string>): Promise<boolean> {
  const sizes = await Promise.all([...names].map((name) => fileSize(join(folder, name))));
  return !sizes.includes(undefined);
}

async function looksComplete(folder: string, skipWeights = false): Promise<boolean> {
  const hasTokenizer = (await holds(folder, ["tokenizer.json"])) || (await holds(folder, ["tiktoken.model"]));
  if (skipWeights || !hasTokenizer) return hasTokenizer;
  return holds(folder, ["config.json", ...((await readShardIndex(folder))?.shards ?? [LONE_FILE])]);
}
