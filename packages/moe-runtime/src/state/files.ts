// One model's states in the folder of state files.
import { type FileHandle, open } from "node:fs/promises";
import { join } from "node:path";
import type { Backend } from "@k3-engine/kernels";
import type { Archive, ArchivedState } from "./archive.ts";
import { isAbsence, placeOf, StateFolder } from "./files-folder.ts";
import {
  DamageError,
  decodeHeader,
  encodeHeader,
  fileBytes,
  type Header,
  readBody,
  readHeader,
  writeBody,
} from "./files-format.ts";
import { covers, type Input, reusable } from "./prefix.ts";
import type { Sequence } from "./sequence.ts";
import type { StateLayout } from "./state.ts";

export interface StateFilesOptions {
  readonly folder: string;
  /** For all models' files together. */
  readonly maxBytes: number;
  /** A SHA-256 of all that decides the bits of a state, but its input. */
  readonly key: Buffer;
  /** What the key was in files of version 1. */
  readonly formerKey?: Buffer;
  readonly layout: StateLayout;
  readonly backend: Backend;
  warn(message: string): void;
}

export class StateFiles implements Archive {
  /** By path. */
  readonly #index = new Map<string, Header>();
  readonly #folder: StateFolder;
  #lastSave: Promise<void> = Promise.resolve();
  #hasFailedToSave = false;

  private constructor(private readonly options: StateFilesOptions) {
    this.#folder = new StateFolder(options.folder, options.maxBytes, (path) => this.#index.delete(path));
  }

  static async open(options: StateFilesOptions): Promise<StateFiles> {
    const archive = new StateFiles(options);
    for (const { path, place, bytes } of await archive.#folder.open()) {
      const key = [options.key, options.formerKey].find((key) => key && placeOf(key) === place);
      if (!key) continue;
      await archive.#read(path, async (file) => {
        const header = await readHeader(file);
        if (!header.key.equals(key)) throw new DamageError("it is of another model, backend or precision");
        const expected = archive.#fileBytes(header);
        if (bytes !== expected) throw new DamageError(`expected ${expected} bytes, found ${bytes}`);
        archive.#index.set(path, header);
      });
    }
    return archive;
  }

  /** What the paths of this model's files start with. */
  get prefixes(): string[] {
    const { folder, key, formerKey } = this.options;
    return [key, formerKey].flatMap((each) => (each ? join(folder, placeOf(each)) : []));
  }

  find(prompt: Input, least: number): ArchivedState | undefined {
    let best: ArchivedState | undefined;
    for (const [path, saved] of this.#index) {
      const { length } = saved.tokens;
      const spared = reusable(saved, prompt, this.options.layout);
      const isBetter = !best || spared > best.spared || (spared === best.spared && length < best.length);
      if (spared > least && isBetter) best = { length, spared, load: (into) => this.#load(path, saved, into) };
    }
    return best;
  }

  save(sequence: Sequence): Promise<void> {
    this.#lastSave = this.#lastSave.then(() => this.#save(sequence)).catch((error) => this.#failedToSave(error));
    return this.#lastSave;
  }

  async #load(path: string, header: Header, into: Sequence): Promise<boolean> {
    // Several prompts may have found a file before one of them finds it damaged.
    if (!this.#index.has(path)) return false;
    return await this.#read(path, async (file) => {
      await this.#folder.markUsed(path);
      into.extend(Array.from(header.tokens));
      // The body's checksums start from this header's, so a file that was replaced since the start fails.
      await readBody(file, header, into.contents(), this.options.backend);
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
      if (error instanceof DamageError) await this.#folder.remove(path).catch(() => {});
      return false;
    } finally {
      await file?.close().catch(() => {});
    }
  }

  async #save(sequence: Sequence): Promise<void> {
    const { key, layout, backend } = this.options;
    if (sequence.length === 0) return;
    const replaced: string[] = [];
    for (const [path, saved] of this.#index) {
      if (covers(saved, sequence, layout) && (await this.#folder.markUsed(path))) return;
      if (covers(sequence, saved, layout)) replaced.push(path);
    }
    const encoded = encodeHeader(key, sequence);
    const header = decodeHeader(encoded);
    const path = await this.#folder.add(placeOf(key), this.#fileBytes(header), replaced, async (file) => {
      await file.writeFile(encoded);
      await writeBody(file, header, sequence.contents(), backend);
    });
    this.#index.set(path, header);
  }

  #failedToSave(error: Error): void {
    // A file that has gone in mid-write was cleared on purpose.
    if (this.#hasFailedToSave || isAbsence(error)) return;
    this.#hasFailedToSave = true;
    this.options.warn(
      `Cannot save a prompt's state in ${this.options.folder} (${error.message}), so it is computed again after a ` +
        "restart. Choose another `stateFolder` or `stateBytes`.",
    );
  }

  #fileBytes(header: Header): number {
    return fileBytes(header, this.options.layout.contentBytes(header.tokens.length));
  }
}
