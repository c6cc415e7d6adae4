// One pull: locks its folders, settles its commit and drives, and plans its files.
import { mkdir, realpath, rm, rmdir } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { exists } from "../checkpoint/files.ts";
import { INDEX_FILE, LONE_FILE } from "../checkpoint/shard-index.ts";
import { CheckpointError } from "../checkpoint-error.ts";
import { rememberModel } from "../system/known-models.ts";
import { lock } from "../system/lock.ts";
import { announceTransfer } from "../system/running.ts";
import { removeDrafts } from "../system/stored.ts";
import { HubClient } from "./client.ts";
import { type Destination, type PullRecord, recordFile } from "./destination.ts";
import { explained, type Fetched, Fetcher, stampOf } from "./fetcher.ts";
import { type HubFile, isWeights } from "./listing.ts";
import type { Pulled, PullOptions } from "./options.ts";
import { planFiles } from "./plan.ts";
import { chooseRelease } from "./release.ts";
import type { HubSettings } from "./settings.ts";

export class Download {
  hasPlanned = false;
  /** One file's failure stops the others. */
  readonly #stop = new AbortController();
  readonly #signal: AbortSignal;
  readonly #hub: HubClient;
  readonly #releases: (() => PromiseLike<void>)[] = [];

  constructor(
    settings: HubSettings,
    private readonly repo: string,
    private readonly destination: Destination,
    private readonly options: PullOptions,
  ) {
    this.#signal = AbortSignal.any([this.#stop.signal, ...(options.signal ? [options.signal] : [])]);
    this.#hub = new HubClient(settings, repo, this.#signal, (message) => options.onWarning?.(message));
  }

  /** `pinned` is the commit that the cache is to stay at. */
  async run(pinned: string | undefined): Promise<Pulled> {
    const { destination } = this;
    const { root, isCache } = destination;
    using hub = this.#hub;
    try {
      const isNewFolder = await this.#lock(root);
      const real = await realpath(root);
      await removeDrafts(root);
      const earlier = await recordFile.read(root);
      const revision = this.options.revision ?? ((!isCache && earlier?.revision) || "main");
      const { commit, files, isLatest, isOldList } = await chooseRelease(hub, destination, earlier, revision, pinned);
      if (earlier && !isCache) await removeSuperseded(root, earlier, files);
      const record: PullRecord = {
        repo: this.repo,
        revision: earlier?.revision ?? revision,
        commits: { ...(isCache && earlier?.commits), [commit]: files },
        refs: isOldList ? undefined : (earlier?.refs ?? (await this.#firstRefs(earlier))),
        drives: await this.#chooseDrives(earlier?.drives ?? []),
        checked: earlier?.checked ?? [],
        own: earlier?.own?.root === real ? earlier.own : { root: real, isNewFolder, files: {} },
      };
      const { checked, hasNewWeights } = await this.#fetch(commit, files, record);
      // Last, so that the name goes on meaning the older commit until this one is whole.
      await recordFile.write(root, { ...record, checked, refs: record.refs && { ...record.refs, [revision]: commit } });
      if (isLatest) await destination.writeRef(revision, commit);
      if (hasNewWeights) await this.options.onWeights?.(destination.folder(commit));
      return { folder: destination.folder(commit), commit, hasNewWeights };
    } catch (error) {
      throw explained(error, root);
    } finally {
      for (const release of this.#releases.reverse()) await release();
    }
  }

  /** Makes and locks a folder. If nothing is put in it, it goes again. Returns whether it is new. */
  async #lock(folder: string): Promise<boolean> {
    const isNew = (await mkdir(folder, { recursive: true })) !== undefined;
    if (isNew) this.#releases.push(() => rmdir(folder).catch(() => {}));
    const held = await lock(folder, "pull").catch((error) => {
      if (!(error instanceof CheckpointError)) throw error;
      throw new CheckpointError(
        `Another \`k3 pull\` is working on ${folder}. Wait until it ends. If there is none, delete pull.*.lock there.`,
      );
    });
    this.#releases.push(() => held[Symbol.asyncDispose]());
    return isNew;
  }

  /** What a version 1 record pinned without saying so. */
  async #firstRefs(earlier: PullRecord | undefined): Promise<Record<string, string>> {
    const commit = earlier && (await this.destination.pinned(earlier.revision, earlier));
    return commit ? { [earlier.revision]: commit } : {};
  }

  async #chooseDrives(remembered: readonly string[]): Promise<string[]> {
    const given = (this.options.drives ?? []).map((drive) => resolve(drive));
    for (const drive of given) {
      // Making the whole path would fill the wrong disk when a drive is not mounted.
      if (!(await exists(dirname(drive)))) {
        throw new CheckpointError(`${dirname(drive)} does not exist. Check the path, and that its drive is mounted.`);
      }
      await mkdir(drive, { recursive: true });
    }
    return [...new Set([...remembered, ...(await Promise.all(given.map((drive) => realpath(drive))))])];
  }

  async #fetch(commit: string, files: readonly HubFile[], record: PullRecord): Promise<Fetched> {
    const { destination, options } = this;
    if (!options.skipWeights && !files.some(isWeights)) {
      throw new CheckpointError(
        `Expected ${LONE_FILE}, or ${INDEX_FILE} and its shards, in ${this.repo}. ` +
          "Choose a repository with safetensors weights: k3 loads neither pickles nor GGUF.",
      );
    }
    const roots = [destination.root];
    for (const drive of record.drives) {
      const root = destination.rootOn(drive, commit);
      const isGiven = (await Promise.all((options.drives ?? []).map((path) => realpath(path)))).includes(drive);
      // An empty mount point is not the remembered drive.
      if (roots.includes(root) || !(isGiven || (await exists(root)))) continue;
      await this.#lock(root);
      roots.push(root);
    }
    const wanted = files.filter((file) => !(options.skipWeights && isWeights(file)));
    using task = await announceTransfer({ kind: "download", subject: this.repo, folder: destination.root }, options);
    const onPlan: PullOptions["onPlan"] = async (plan) => {
      await options.onPlan?.(plan);
      if (!destination.isCache) await rememberModel(destination.root, { repo: this.repo });
    };
    const watched = { ...options, onPlan, onProgress: task.onProgress };
    const fetcher = new Fetcher(this.#hub, destination, watched, this.#stop, this.#signal);
    const damaged = await fetcher.findDamaged(destination.folder(commit), wanted);
    const tasks = await planFiles(destination, commit, wanted, roots, damaged);
    this.hasPlanned = true;
    return await fetcher.run(commit, tasks, record);
  }
}

/** The small files that a folder's earlier commit had in another form, unless the user has changed them. */
async function removeSuperseded(root: string, earlier: PullRecord, files: readonly HubFile[]): Promise<void> {
  for (const old of Object.values(earlier.commits)[0]) {
    if (isWeights(old) || !files.some(({ name, hash }) => name === old.name && hash !== old.hash)) continue;
    const path = join(root, old.name);
    if ((await exists(path)) && earlier.checked.includes(await stampOf(old, path))) await rm(path);
  }
}
