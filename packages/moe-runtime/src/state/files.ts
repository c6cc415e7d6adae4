// One model's states in the folder of state files.
import { type FileHandle, open, rename, rm, statfs, utimes } from "node:fs/promises";
import type { Backend } from "@k3-engine/kernels";
import type { Sequence, StateLayout } from "../pass/sequence.ts";
import type { Archive, ArchivedState } from "./archive.ts";
import { isAbsence, listFiles, makePrivate, newPaths, placeOf, totalBytes, trim } from "./files-folder.ts";
import { DamageError, fileBytes, readBody, readHeader, writeState } from "./files-format.ts";
import { covers, reusable } from "./prefix.ts";

export interface StateFilesOptions {
  readonly folder: string;
  /** For all models' files together. */
  readonly maxBytes: number;
  /** A SHA-256 of all that decides the bits of a state, but its tokens. */
  readonly key: Buffer;
  readonly layout: StateLayout;
  readonly backend: Backend;
  warn(message: string): void;
}

export class StateFiles implements Archive {
  /** The tokens of each file. */
  readonly #index = new Map<string, Uint32Array>();
  readonly #isRewindable: boolean;
  #lastSave: Promise<void> = Promise.resolve();
  #lastUseMs = 0;
  #hasFailedToSave = false;

  private constructor(private readonly options: StateFilesOptions) {
    this.#isRewindable = options.layout.recurrentBytes === 0;
  }

  static async open(options: StateFilesOptions): Promise<StateFiles> {
    const archive = new StateFiles(options);
    const files = await listFiles(options.folder);
    // A folder that is read-only is still of use.
    const removed = (await trim(files, options.maxBytes).catch(() => undefined)) ?? [];
    for (const file of files) {
      if (file.place !== placeOf(options.key) || file.writer !== undefined || removed.includes(file)) continue;
      await archive.#read(file.path, async (handle) => {
        const { key, tokens } = await readHeader(handle);
        if (!key.equals(options.key)) throw new DamageError("it is of another model, backend or precision");
        const expected = archive.#fileBytes(tokens.length);
        if (file.bytes !== expected) throw new DamageError(`expected ${expected} bytes, found ${file.bytes}`);
        archive.#index.set(file.path, tokens);
      });
    }
    return archive;
  }

  find(tokens: readonly number[], least: number): ArchivedState | undefined {
    let best: ArchivedState | undefined;
    for (const [path, saved] of this.#index) {
      const spared = reusable(saved, tokens, this.#isRewindable);
      const isBetter = !best || spared > best.spared || (spared === best.spared && saved.length < best.length);
      if (spared > least && isBetter)
        best = { length: saved.length, spared, load: (to) => this.#load(path, saved, to) };
    }
    return best;
  }

  save(sequence: Sequence): Promise<void> {
    this.#lastSave = this.#lastSave.then(() => this.#save(sequence)).catch((error) => this.#failedToSave(error));
    return this.#lastSave;
  }

  async #load(path: string, tokens: Uint32Array, into: Sequence): Promise<boolean> {
    // Several prompts may have found a file before one of them finds it damaged.
    if (!this.#index.has(path)) return false;
    const { key, backend } = this.options;
    return await this.#read(path, async (file) => {
      await this.#markUsed(path);
      into.extend([...tokens]);
      // The body's checksums start from this header's, so a file that was replaced since the start fails.
      await readBody(file, { key, tokens }, into.contents(), backend);
    });
  }

  async #read(path: string, use: (file: FileHandle) => Promise<void>): Promise<boolean> {
    const wasIndexed = this.#index.has(path);
    let file: FileHandle | undefined;
    try {
      file = await open(path, "r");
      await use(file);
      return true;
    } catch (error) {
      const isNews = this.#index.delete(path) || !wasIndexed;
      if (isNews && !isAbsence(error)) {
        this.options.warn(
          `Ignoring the saved state ${path}: ${(error as Error).message}. It is computed again if needed.`,
        );
      }
      if (error instanceof DamageError) await rm(path, { force: true }).catch(() => {});
      return false;
    } finally {
      await file?.close().catch(() => {});
    }
  }

  async #save(sequence: Sequence): Promise<void> {
    const { folder, key, backend } = this.options;
    const tokens = Uint32Array.from(sequence.tokens);
    if (tokens.length === 0) return;
    for (const [path, saved] of this.#index) {
      if (!covers(saved, tokens, this.#isRewindable)) continue;
      if (await this.#markUsed(path)) return;
      this.#index.delete(path);
    }
    const redundant = [...this.#index]
      .filter(([, saved]) => covers(tokens, saved, this.#isRewindable))
      .map(([path]) => path);

    await makePrivate(folder);
    const { path, partPath } = newPaths(folder, key);
    const file = await open(partPath, "wx", 0o600);
    try {
      try {
        // At its full size from the start, so that another process counts it.
        await file.truncate(this.#fileBytes(tokens.length));
        await this.#makeRoom(this.#fileBytes(tokens.length), redundant);
        await writeState(file, { key, tokens }, sequence.contents(), backend);
      } finally {
        await file.close();
      }
      // No sync, which would hold up the drive and the exit: the checksums catch what a power cut leaves.
      await rename(partPath, path);
    } catch (error) {
      await rm(partPath, { force: true }).catch(() => {});
      // The folder was cleared meanwhile.
      if (isAbsence(error)) return;
      throw error;
    }
    this.#index.set(path, tokens);
    await this.#markUsed(path);
    for (const old of redundant) {
      this.#index.delete(old);
      await rm(old, { force: true });
    }
  }

  async #makeRoom(bytes: number, redundant: readonly string[]): Promise<void> {
    const { folder, maxBytes } = this.options;
    const files = await listFiles(folder);
    const { bavail, bsize } = await statfs(folder);
    // A convenience must not fill somebody's system drive.
    const halfOfRoom = Math.floor((bavail * bsize + totalBytes(files.filter(({ writer }) => !writer))) / 2);
    files.sort((a, b) => Number(redundant.includes(b.path)) - Number(redundant.includes(a.path)));
    const removed = await trim(files, Math.min(maxBytes, halfOfRoom));
    for (const { path } of removed ?? []) this.#index.delete(path);
    if (removed) return;
    const limit = maxBytes <= halfOfRoom ? `the limit of ${maxBytes}` : `${halfOfRoom}, half of the drive's room`;
    throw new Error(`${bytes} more bytes do not fit in ${limit}`);
  }

  #failedToSave(error: Error): void {
    if (this.#hasFailedToSave) return;
    this.#hasFailedToSave = true;
    this.options.warn(
      `Cannot save a prompt's state in ${this.options.folder} (${error.message}), so it is computed again after a ` +
        "restart. Choose another folder or size (--state DIR|none, --state-size SIZE).",
    );
  }

  /** False if the file has gone. */
  async #markUsed(path: string): Promise<boolean> {
    // The file system's own clock is too coarse to order files that are used in quick succession.
    this.#lastUseMs = Math.max(Date.now(), this.#lastUseMs + 1);
    return await utimes(path, this.#lastUseMs / 1000, this.#lastUseMs / 1000).then(
      () => true,
      (error) => !isAbsence(error),
    );
  }

  #fileBytes(length: number): number {
    const { recurrentBytes, caches } = this.options.layout;
    return fileBytes(length, recurrentBytes + caches.reduce((sum, { columns }) => sum + 4 * length * columns, 0));
  }
}
