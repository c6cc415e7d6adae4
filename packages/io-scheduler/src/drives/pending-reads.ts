// What every drive on real files does alike: checking a read, dropping it before it starts, and wording its failure.
import { getSystemErrorMap } from "node:util";
import { AbortGroups } from "../abort-groups.ts";
import { END_OF_FILE } from "../addon.ts";
import { expectInteger } from "../expect-integer.ts";
import { without } from "../without.ts";
import { type DriveReadOptions, type Extent, type Offset, offsetOf } from "./drive.ts";

export interface PendingRead extends Extent {
  /** Held here so that it cannot be collected while a thread writes to it. */
  into: Uint8Array;
  signal: AbortSignal | undefined;
  onLate: DriveReadOptions["onLate"];
  resolve(checksum: number | undefined): void;
  reject(reason: unknown): void;
}

interface Queue {
  submit(id: number, read: PendingRead, checksum: boolean): void;
  /** True if the read had not started. It then has no outcome. */
  cancel(id: number): boolean;
  onIdle?(): void;
}

export class PendingReads {
  readonly #driveName: string;
  readonly #queue: Queue;
  #reads = new Map<number, PendingRead>();
  readonly #aborts = new AbortGroups<number>((id, reason) => this.#queue.cancel(id) && this.#remove(id).reject(reason));
  #nextId = 0;
  #closed = false;

  constructor(driveName: string, queue: Queue) {
    this.#driveName = driveName;
    this.#queue = queue;
  }

  get size(): number {
    return this.#reads.size;
  }

  get closed(): boolean {
    return this.#closed;
  }

  add(
    extent: Extent<Offset>,
    into: Uint8Array,
    { signal, checksum = false, onLate }: DriveReadOptions = {},
  ): Promise<number | undefined> {
    return new Promise((resolve, reject) => {
      const [path, offset] = [extent.path, offsetOf(extent.offset)];
      if (!(into instanceof Uint8Array)) throw new TypeError(`Expected a Uint8Array to read ${path} into.`);
      if (path.includes("\0")) throw new TypeError(`Expected a path without NUL, got ${JSON.stringify(path)}.`);
      expectInteger("offset", offset, 0, Number.MAX_SAFE_INTEGER - into.length);
      if (this.#closed) throw this.#closedError(path);
      signal?.throwIfAborted();

      const id = this.#nextId++;
      const read = { path, offset, into, signal, onLate, resolve, reject };
      this.#queue.submit(id, read, checksum);
      this.#reads.set(id, read);
      this.#aborts.add(signal, id);
    });
  }

  /** `error` is an errno, END_OF_FILE or 0. */
  settle(id: number, error: number, checksum?: number): PendingRead {
    const read = this.#remove(id);
    if (error === 0) read.resolve(checksum);
    else read.reject(readError(read, error));
    return read;
  }

  /** Rejects the reads that have not started, and all later ones. */
  close(): void {
    this.#closed = true;
    for (const [id, { path }] of this.#reads) {
      if (this.#queue.cancel(id)) this.#remove(id).reject(this.#closedError(path));
    }
  }

  #remove(id: number): PendingRead {
    const read = this.#reads.get(id) as PendingRead;
    this.#reads = without(this.#reads, id);
    if (this.#reads.size === 0) this.#queue.onIdle?.();
    this.#aborts.delete(read.signal, id);
    return read;
  }

  #closedError(path: string): Error {
    return new Error(`Cannot read ${path}: the drive ${this.#driveName} is closed.`);
  }
}

function readError({ path, offset, into }: PendingRead, error: number): Error {
  const [code, reason] =
    error === END_OF_FILE ? ["EOF", `the file ends before byte ${offset + into.length}`] : describeErrno(error);
  const message = `Cannot read ${into.length} bytes at offset ${offset} of ${path}: ${reason} (${code}).`;
  return Object.assign(new Error(message), { code, path });
}

export function describeErrno(errno: number): [code: string, reason: string] {
  return getSystemErrorMap().get(-errno) ?? ["UNKNOWN", `system error ${errno}`];
}
