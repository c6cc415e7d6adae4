// Checks the files that are here and fetches the others. Whenever it stops, only whole, verified files have their names.
import { mkdir, realpath, stat } from "node:fs/promises";
import { dirname } from "node:path";
import PQueue from "p-queue";
import { readShardIndex } from "../checkpoint/shard-index.ts";
import { CheckpointError, listSome } from "../checkpoint-error.ts";
import { codeOf, isFull } from "../system/errors.ts";
import type { HubClient } from "./client.ts";
import { type Destination, type PullRecord, recordFile } from "./destination.ts";
import { type HubFile, isWeights } from "./listing.ts";
import type { Pulled, PullOptions } from "./options.ts";
import { missingBytes, type Task } from "./plan.ts";
import { download, matches, type Watcher } from "./transfer.ts";

const FILES_AT_ONCE = 4;

export class Fetcher {
  constructor(
    private readonly hub: HubClient,
    private readonly destination: Destination,
    private readonly options: PullOptions,
    /** Aborts `signal`, so that one file's failure stops the others. */
    private readonly stop: AbortController,
    private readonly signal: AbortSignal,
  ) {}

  /** `tasks` are for those of the commit's `files` that are wanted. */
  async run(commit: string, files: readonly HubFile[], tasks: readonly Task[], record: PullRecord): Promise<Pulled> {
    const { destination, options } = this;
    const folder = destination.folder(commit);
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
      await download(this.hub, commit, task.file, task.data, watch(task.heldBytes));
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
      `${listSome(differing.sort())} ${verb} from what ${this.hub.repo} holds, and k3 never overwrites a file. ` +
        `Move or delete ${pronoun} and pull again, or give another folder.`,
    );
  }

  async #expectShards(folder: string, files: readonly HubFile[]): Promise<void> {
    const { shards = [] } = (await readShardIndex(folder)) ?? {};
    const absent = [...shards].filter((shard) => !files.some(({ name }) => name === shard));
    if (absent.length === 0) return;
    throw new CheckpointError(
      `The index of ${this.hub.repo} names ${listSome(absent)}, but the repository has no such shard beside it. ` +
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
      return { signal: this.signal, onBytes };
    };
  }

  /** Ends only when no task is running, since the locks go next. */
  async #each(tasks: readonly Task[], work: (task: Task) => Promise<void>): Promise<void> {
    const run = async (task: Task): Promise<void> => {
      if (!this.signal.aborted) await work(task).catch((error) => this.stop.abort(explained(error, task.data)));
    };
    await new PQueue({ concurrency: FILES_AT_ONCE }).addAll(tasks.map((task) => () => run(task)));
    this.signal.throwIfAborted();
  }
}

async function stampOf({ file, data }: Task): Promise<string> {
  return `${file.hash}@${(await stat(data)).mtimeMs}`;
}

export function explained(error: unknown, path: string): unknown {
  if (!(error instanceof Error && "syscall" in error)) return error;
  const remedy = isFull(error)
    ? codeOf(error) === "EFBIG"
      ? "The file is too large for this file system, or for a limit on file sizes. Choose another drive."
      : "The drive is full. Free some space there, and run the same command again: it resumes."
    : "Check that it is a folder that you may write to, and that its drive is connected.";
  return new CheckpointError(`Cannot write to ${path} (${error.message}). ${remedy}`, { cause: error });
}
