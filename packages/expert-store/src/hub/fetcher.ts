// Checks the files that are here and fetches the others. Whenever it stops, only whole, verified files have their names.

import { mkdir, realpath, rename, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import PQueue from "p-queue";
import { exists, fileSize } from "../checkpoint/files.ts";
import { CheckpointError, listSome } from "../checkpoint-error.ts";
import { isNotedDamaged } from "../system/damage-notes.ts";
import { codeOf, isFull } from "../system/errors.ts";
import { fileStamp } from "../system/paths.ts";
import { syncFolder } from "../system/stored.ts";
import type { HubClient } from "./client.ts";
import { type Destination, type PullRecord, recordFile } from "./destination.ts";
import { type HubFile, isWeights } from "./listing.ts";
import type { PullOptions } from "./options.ts";
import { missingBytes, type PlannedFile } from "./plan.ts";
import { copy, download, matches, partialPath, type Watcher } from "./transfer.ts";

const FILES_AT_ONCE = 4;

export interface Fetched {
  /** The record's stamps, with those of this run. */
  readonly checked: string[];
  readonly hasNewWeights: boolean;
}

export class Fetcher {
  constructor(
    private readonly hub: HubClient,
    private readonly destination: Destination,
    private readonly options: PullOptions,
    /** Aborts `signal`, so that one file's failure stops the others. */
    private readonly stop: AbortController,
    private readonly signal: AbortSignal,
  ) {}

  /** Those that `verify` has called damaged, and that indeed differ from the hub's. */
  async findDamaged(folder: string, files: readonly HubFile[]): Promise<Set<HubFile>> {
    const damaged = new Set<HubFile>();
    for (const file of files) {
      const path = join(folder, file.name);
      if (!(await isNotedDamaged(path)) || (await fileSize(path)) === undefined) continue;
      const watcher = this.#watcher("check", file.byteLength)(0);
      // A file that cannot be read is damaged too.
      if (!(await matches(path, file, watcher).catch(() => this.signal.throwIfAborted()))) damaged.add(file);
    }
    return damaged;
  }

  async run(commit: string, tasks: readonly PlannedFile[], record: PullRecord): Promise<Fetched> {
    const { destination, options } = this;
    const folder = destination.folder(commit);
    // Files with equal contents share a blob.
    const missing = [...new Map(tasks.filter((task) => !task.isPresent).map((task) => [task.data, task])).values()];
    const bytesOf = (some: readonly PlannedFile[]): number => some.reduce((sum, task) => sum + missingBytes(task), 0);
    const remote = missing.filter(({ source }) => !source);
    await options.onPlan?.({ commit, folder, filesToFetch: remote.length, bytesToFetch: bytesOf(remote) });

    const checked = new Set(record.checked);
    const saves = new PQueue({ concurrency: 1 });
    const save = (): Promise<void> =>
      saves.add(() => recordFile.write(destination.root, { ...record, checked: [...checked] }));
    const accept = async (task: PlannedFile): Promise<void> => {
      checked.add(await stampOf(task.file, task.data));
      await save();
    };
    const linkAll = async (some: readonly PlannedFile[]): Promise<void> => {
      for (const { path, data } of some) await destination.link(path, data);
    };

    const unchecked: PlannedFile[] = [];
    for (const task of tasks) {
      if (!task.isPresent) continue;
      const isKnown = task.heldBytes === task.file.byteLength && checked.has(await stampOf(task.file, task.data));
      if (!isKnown) unchecked.push(task);
    }
    await this.#check(unchecked, accept);
    await save();
    for (const { data } of missing) await mkdir(dirname(data), { recursive: true });
    await linkAll(tasks.filter(({ isPresent }) => isPresent));

    const watch = this.#watcher(remote.length > 0 ? "fetch" : "copy", bytesOf(missing));
    const fetchOne = async (task: PlannedFile): Promise<void> => {
      const { file, data, source } = task;
      const watcher = watch(task.heldBytes);
      if (!(source && (await copy(source, file, data, watcher)))) await download(this.hub, commit, file, data, watcher);
      // Other bytes under the time at which they were checked are decay. Under another time they may be someone's edit.
      if (task.replaces && (await exists(data)) && !checked.has(await stampOf(file, data))) {
        const kept = `${data}.${Date.now()}.damaged`;
        await rename(data, kept);
        this.hub.warn(`${file.name} was changed after its download. The changed file is kept as ${kept}.`);
      }
      // Before the file has its name, so that a kill cannot make it look like the user's.
      const real = join(await realpath(dirname(data)), basename(data));
      if (record.own) record.own.files[real] = await fileStamp(partialPath(data, file));
      await save();
      await rename(partialPath(data, file), data);
      await syncFolder(dirname(data));
      await accept(task);
      await linkAll(tasks.filter(({ data, isPresent }) => data === task.data && !isPresent));
    };
    const shards = missing.filter(({ file }) => isWeights(file));
    await this.#each(
      missing.filter(({ file }) => !isWeights(file)),
      fetchOne,
    );
    if (shards.length > 0) await options.onMetadata?.(folder);
    await this.#each(shards, fetchOne);
    return { checked: [...checked], hasNewWeights: [...shards, ...unchecked].some(({ file }) => isWeights(file)) };
  }

  async #check(tasks: readonly PlannedFile[], accept: (task: PlannedFile) => Promise<void>): Promise<void> {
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
      `${listSome(differing.sort())} ${verb} from what ${this.hub.repo} holds. ` +
        `Move or delete ${pronoun} and pull again, or give another folder.`,
    );
  }

  /** Adds up the progress of several files, each from the bytes that it starts with. */
  #watcher(phase: "check" | "fetch" | "copy", totalBytes: number): (startBytes: number) => Watcher {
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
  async #each(tasks: readonly PlannedFile[], work: (task: PlannedFile) => Promise<void>): Promise<void> {
    const run = async (task: PlannedFile): Promise<void> => {
      if (!this.signal.aborted) await work(task).catch((error) => this.stop.abort(explained(error, task.data)));
    };
    await new PQueue({ concurrency: FILES_AT_ONCE }).addAll(tasks.map((task) => () => run(task)));
    this.signal.throwIfAborted();
  }
}

export async function stampOf({ hash }: HubFile, path: string): Promise<string> {
  return `${hash}@${(await stat(path)).mtimeMs}`;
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
