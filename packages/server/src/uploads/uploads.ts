// The folder of a server's files and batches. It is made on first use, and one server at a time holds it.
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { digestOf, lockFolder, userFolder } from "@k3-engine/expert-store/internal";
import { ApiError } from "../answers/errors.ts";
import { Batches, type BatchSettings } from "./batches.ts";
import { Files } from "./files.ts";
import { nowSeconds } from "./records.ts";

/** How often expired files are deleted, and batches that the machine failed are tried again. */
export const UPKEEP_MS = 60_000;

interface UploadSettings extends BatchSettings {
  readonly uploadFolder?: string;
  readonly apiKey?: string;
  onWarning?(message: string): void;
}

interface Opened extends AsyncDisposable {
  readonly files: Files;
  readonly batches: Batches;
}

export class Uploads implements AsyncDisposable {
  readonly #folder: string;
  #opened?: Promise<Opened>;
  #isClosed = false;

  constructor(private readonly settings: UploadSettings) {
    // What was uploaded under one key is not shown under another, or under none.
    const byDefault = join(userFolder("state"), "uploads", digestOf([settings.modelName, settings.apiKey]));
    this.#folder = resolve(settings.uploadFolder ?? byDefault);
  }

  /** Goes on with the batches that an earlier server left. */
  async resume(): Promise<void> {
    if (existsSync(this.#folder)) await this.open().catch((error) => this.settings.onWarning?.(error.message));
  }

  async waitingBatches(): Promise<string[]> {
    return (await this.#opened?.catch(() => undefined))?.batches.waiting ?? [];
  }

  open(): Promise<Opened> {
    if (this.#isClosed) throw new ApiError(503, "The server is shutting down. Send the request again when it is back.");
    this.#opened ??= this.#open().catch((error) => {
      this.#opened = undefined;
      throw error;
    });
    return this.#opened;
  }

  async #open(): Promise<Opened> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    const lock = await lockFolder(this.#folder, "server", (pid) => {
      const remedy = "Use that one, or give this one an `uploadFolder` (--uploads).";
      return new ApiError(409, `Another server (process ${pid}) has this model's files and batches. ${remedy}`);
    });
    const files = new Files(this.#folder);
    const batches = new Batches(this.#folder, files, this.settings);
    async function expire(): Promise<void> {
      const expired = files.all.filter(({ expires_at = Infinity }) => expires_at <= nowSeconds());
      // One that a batch still needs goes when that has ended.
      for (const { id } of expired) await batches.deleteFile(id).catch(() => {});
    }
    try {
      for (const records of [files, batches]) await records.load((message) => this.settings.onWarning?.(message));
      await batches.start();
      await expire();
    } catch (error) {
      await lock[Symbol.asyncDispose]();
      throw error;
    }
    const timer = setInterval(() => void expire().then(() => batches.retry()), UPKEEP_MS).unref();
    return {
      files,
      batches,
      async [Symbol.asyncDispose](): Promise<void> {
        clearInterval(timer);
        await using _lock = lock;
        await batches[Symbol.asyncDispose]();
      },
    };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isClosed = true;
    await using _opened = await this.#opened?.catch(() => undefined);
  }
}
