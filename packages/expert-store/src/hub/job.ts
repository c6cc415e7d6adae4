// Brings one commit to this computer. Whenever it stops, only whole, verified files have their names.
import { mkdir, realpath, rmdir, stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import PQueue from "p-queue";
import { exists } from "../checkpoint/files.ts";
import { INDEX_FILE, LONE_FILE, readShardIndex } from "../checkpoint/shard-index.ts";
import { CheckpointError, listSome } from "../checkpoint-error.ts";
import { isFull } from "../placement/session.ts";
import { lock } from "../system/lock.ts";
import { codeOf } from "../system/stored.ts";
import { HubClient } from "./client.ts";
import { type Destination, type PullRecord, recordFile } from "./destination.ts";
import { commitOf, type HubFile, isWeights, neededFiles } from "./listing.ts";
import type { Pulled, PullOptions } from "./options.ts";
import { missingBytes, planFiles, type Task } from "./plan.ts";
import type { HubSettings } from "./settings.ts";
import { download, matches, type Watcher } from "./transfer.ts";

const FILES_AT_ONCE = 4;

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
    const folder = destination.folder(commit);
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

    // Files with equal contents share a blob.
    const missing = [...new Map(tasks.filter((task) => !task.isPresent).map((task) => [task.data, task])).values()];
    const bytesToFetch = missing.reduce((sum, task) => sum + missingBytes(task), 0);
    await options.onPlan?.({ commit, folder, filesToFetch: missing.length, bytesToFetch });

    const checked = new Set(record.checked);
    const saves = new PQueue({ concurrency: 1 });
    const save = (): Promise<void> =>
      saves.add(() => recordFile.write(destination.root, { ...record, checked: [...checked] }));
    const accept = async (task: Task): Promise<void> => {
      checked.add(await stampOf(task));
      await save();
    };
    const linkAll = async (some: readonly Task[]): Promise<void> => {
      for (const { path, data } of some) await destination.link(path, data);
    };

    const unchecked: Task[] = [];
    for (const task of tasks) {
      const isKnown = task.isPresent && task.heldBytes === task.file.byteLength && checked.has(await stampOf(task));
      if (task.isPresent && !isKnown) unchecked.push(task);
    }
    await this.#check(unchecked, accept);
    await save();
    for (const { data } of missing) await mkdir(dirname(data), { recursive: true });
    await linkAll(tasks.filter(({ isPresent }) => isPresent));

    const watch = this.#watcher("fetch", bytesToFetch);
    const fetchOne = async (task: Task): Promise<void> => {
      await download(this.#hub, commit, task.file, task.data, watch(task.heldBytes));
      await accept(task);
      await linkAll(tasks.filter(({ data, isPresent }) => data === task.data && !isPresent));
    };
    const shards = missing.filter(({ file }) => isWeights(file));
    await this.#each(
      missing.filter(({ file }) => !isWeights(file)),
      fetchOne,
    );
    if (!options.skipWeights) await this.#expectShards(folder, files);
    if (shards.length > 0) await options.onMetadata?.(folder);
    await this.#each(shards, fetchOne);
    // Last, so that the name goes on meaning the older commit until this one is whole.
    await destination.writeRef(options.revision ?? "main", commit);
    return { folder, commit, hasNewWeights: [...shards, ...unchecked].some(({ file }) => isWeights(file)) };
  }

  async #check(tasks: readonly Task[], accept: (task: Task) => Promise<void>): Promise<void> {
    const totalBytes = tasks.reduce((sum, { heldBytes }) => sum + heldBytes, 0);
    const watch = this.#watcher("check", totalBytes);
    const differing: string[] = [];
    await this.#each(tasks, async (task) => {
      if (task.heldBytes === task.file.byteLength && (await matches(task.data, task.file, watch(0))))
        await accept(task);
      else differing.push(await realpath(task.data));
    });
    if (differing.length === 0) return;
    const [verb, pronoun] = differing.length === 1 ? ["differs", "it"] : ["differ", "them"];
    throw new CheckpointError(
      `${listSome(differing.sort())} ${verb} from what ${this.repo} holds, and k3 never overwrites a file. ` +
        `Move or delete ${pronoun} and pull again, or give another folder.`,
    );
  }

  async #expectShards(folder: string, files: readonly HubFile[]): Promise<void> {
    const { shards = [] } = (await readShardIndex(folder)) ?? {};
    const absent = [...shards].filter((shard) => !files.some(({ name }) => name === shard));
    if (absent.length === 0) return;
    throw new CheckpointError(
      `The index of ${this.repo} names ${listSome(absent)}, but the repository has no such shard beside it. ` +
        "Its upload may be unfinished: choose another revision.",
    );
  }

  /** Adds up the progress of several files, each from the bytes that it starts with. */
  #watcher(phase: "check" | "fetch", totalBytes: number): (startBytes: number) => Watcher {
    let bytesDone = 0;
    return (startBytes) => {
      let counted = 0;
      const onBytes = (byteLength: number): void => {
        const gained = Math.max(0, byteLength - startBytes);
        bytesDone += gained - counted;
        counted = gained;
        this.options.onProgress?.({ phase, bytesDone, totalBytes });
      };
      return { signal: this.#signal, onBytes };
    };
  }

  /** Ends only when no task is running, since the locks go next. */
  async #each(tasks: readonly Task[], work: (task: Task) => Promise<void>): Promise<void> {
    const run = async (task: Task): Promise<void> => {
      if (!this.#signal.aborted) await work(task).catch((error) => this.#stop.abort(explained(error, task.data)));
    };
    await new PQueue({ concurrency: FILES_AT_ONCE }).addAll(tasks.map((task) => () => run(task)));
    this.#signal.throwIfAborted();
  }
}

async function stampOf({ file, data }: Task): Promise<string> {
  return `${file.hash}@${(await stat(data)).mtimeMs}`;
}

function explained(error: unknown, path: string): unknown {
  if (!(error instanceof Error && "syscall" in error)) return error;
  const remedy = isFull(error)
    ? codeOf(error) === "EFBIG"
      ? "The file is too large for this file system, or for a limit on file sizes. Choose another drive."
      : "The drive is full. Free some space there, and run the same command again: it resumes."
    : "Check that it is a folder that you may write to, and that its drive is connected.";
  return new CheckpointError(`Cannot write to ${path} (${error.message}). ${remedy}`, { cause: error });
}
