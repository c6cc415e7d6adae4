import { addon, type Reader } from "../addon.ts";
import { expectInteger } from "../expect-integer.ts";
import type { Drive, DriveReadOptions, Extent, Offset } from "./drive.ts";
import { PendingReads } from "./pending-reads.ts";

export interface NativeDriveOptions {
  /** What messages call the drive. */
  name: string;
  /** The most reads in flight. Threads start when they are needed. Default 8. */
  threads?: number;
  /** The most files kept open between reads. Default 64. */
  maxOpenFiles?: number;
  /** Called once if a file system refuses direct reads. */
  onFallback?(message: string): void;
  /**
   * Simulates a drive of this rate. A file is loaded into memory at its first read. Reads take their turns at that rate,
   * and idle time earns no credit. Each is really copied, by all `threads` together.
   */
  pacedBytesPerSecond?: number;
}

/** How long the reads that have started keep the process alive after `close()`. */
const CLOSE_GRACE_MS = 1000;
const FOREVER_MS = 2 ** 31 - 1;

/** Reads past the page cache, on threads that belong to this drive alone. */
export class NativeDrive implements Drive {
  readonly name: string;
  readonly #reader: Reader;
  readonly #pending: PendingReads;
  #keepAlive: NodeJS.Timeout;
  #onFallback: NativeDriveOptions["onFallback"];

  constructor({ name, threads = 8, maxOpenFiles = 64, onFallback, pacedBytesPerSecond }: NativeDriveOptions) {
    expectInteger("threads", threads, 1, 1024);
    expectInteger("maxOpenFiles", maxOpenFiles, 1, 65536);
    if (pacedBytesPerSecond !== undefined)
      expectInteger("pacedBytesPerSecond", pacedBytesPerSecond, 1e3, Number.MAX_SAFE_INTEGER);
    this.name = name;
    this.#onFallback = onFallback;
    this.#reader = new (addon().Reader)(threads, maxOpenFiles, this.#onOutcome, pacedBytesPerSecond);
    this.#keepAlive = setInterval(() => {}, FOREVER_MS).unref();
    this.#pending = new PendingReads(name, {
      submit: (id, { path, offset, into }, checksum) => {
        this.#reader.submit(id, path, offset, into, checksum);
        this.#keepAlive.ref();
      },
      cancel: (id) => this.#reader.cancel(id),
      onIdle: () => this.#keepAlive.unref(),
    });
  }

  /** With `checksum`, resolves with the CRC-32C of the bytes, computed on the thread that read them. */
  read(extent: Extent<Offset>, into: Uint8Array, options?: DriveReadOptions): Promise<number | undefined> {
    return this.#pending.add(extent, into, options);
  }

  /** Later reads of `path` open it again. Until then, and without an error, they read the file that was opened first. */
  reopen(path: string): void {
    this.#reader.reopen(path);
  }

  /** Rejects the reads that have not started and returns at once. The others settle when they end. */
  close(): void {
    if (this.#pending.closed) return;
    this.#pending.close();
    this.#reader.close();
    clearInterval(this.#keepAlive);
    if (this.#pending.size > 0) this.#keepAlive = setTimeout(() => {}, CLOSE_GRACE_MS);
  }

  readonly #onOutcome = (
    id: number,
    error: number,
    buffered: boolean,
    checksum: number | undefined,
    lateMs: number,
  ): void => {
    const { path, onLate } = this.#pending.settle(id, error, checksum);
    onLate?.(lateMs);

    const report = this.#onFallback;
    if (!buffered || !report) return;
    this.#onFallback = undefined;
    const message = `The file system of ${path} refuses direct reads. Using the slower page cache.`;
    // Outside the addon's callback, where Node would swallow an exception.
    queueMicrotask(() => report(message));
  };
}
