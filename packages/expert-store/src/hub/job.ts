// One pull: locks its folders, settles its commit and drives, and plans its files.
import { mkdir, realpath, rmdir } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { exists } from "../checkpoint/files.ts";
import { INDEX_FILE, LONE_FILE } from "../checkpoint/shard-index.ts";
import { CheckpointError } from "../checkpoint-error.ts";
import { lock } from "../system/lock.ts";
import { HubClient } from "./client.ts";
import { type Destination, type PullRecord, recordFile } from "./destination.ts";
import { explained, Fetcher } from "./fetcher.ts";
import { commitOf, type HubFile, isWeights, neededFiles } from "./listing.ts";
import type { Pulled, PullOptions } from "./options.ts";
import { planFiles } from "./plan.ts";
import type { HubSettings } from "./settings.ts";

export class Job {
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

  async run(cachedCommit: string | undefined): Promise<Pulled> {
    const { root } = this.destination;
    try {
      await this.#claim(root);
      await recordFile.sweep(root);
      const earlier = await recordFile.read(root);
      const commit = cachedCommit ?? (await this.#chooseCommit(earlier));
      const files = earlier?.commits[commit] ?? (await neededFiles(this.#hub, commit));
      return await this.#bring(commit, files, {
        repo: this.repo,
        revision: earlier?.revision ?? this.options.revision ?? "main",
        commits: { ...earlier?.commits, [commit]: files },
        drives: await this.#chooseDrives(earlier?.drives ?? []),
        checked: earlier?.checked ?? [],
      });
    } catch (error) {
      throw explained(error, root);
    } finally {
      for (const release of this.#releases.reverse()) await release();
    }
  }

  /** Makes and locks a folder. If nothing is put in it, it goes again. */
  async #claim(folder: string): Promise<void> {
    if (await mkdir(folder, { recursive: true })) this.#releases.push(() => rmdir(folder).catch(() => {}));
    const held = await lock(folder, "pull").catch((error) => {
      if (!(error instanceof CheckpointError)) throw error;
      throw new CheckpointError(
        `Another \`k3 pull\` is working on ${folder}. Wait until it ends. If there is none, delete pull.*.lock there.`,
      );
    });
    this.#releases.push(() => held[Symbol.asyncDispose]());
  }

  /** A folder keeps its commit, so that a branch that moves during a download of days cannot mix two releases. */
  async #chooseCommit(earlier: PullRecord | undefined): Promise<string> {
    const { revision } = this.options;
    if (!earlier || this.destination.isCache) return commitOf(this.#hub, revision ?? "main");
    const [pinned] = Object.keys(earlier.commits);
    if (earlier.repo === this.repo) {
      if (revision === undefined || revision === earlier.revision) return pinned;
      if ((await commitOf(this.#hub, revision)) === pinned) return pinned;
    }
    throw new CheckpointError(
      `${this.destination.root} holds ${earlier.repo} at commit ${pinned}, not ${this.repo}@${revision ?? "main"}. ` +
        `Give another folder, or delete ${recordFile.name} there and pull again: the files that match are kept.`,
    );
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

  async #bring(commit: string, files: readonly HubFile[], record: PullRecord): Promise<Pulled> {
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
      await this.#claim(root);
      roots.push(root);
    }
    const wanted = files.filter((file) => !(options.skipWeights && isWeights(file)));
    const tasks = await planFiles(destination, commit, wanted, roots);
    this.hasPlanned = true;

    return new Fetcher(this.#hub, destination, options, this.#stop, this.#signal).run(commit, files, tasks, record);
  }
}
