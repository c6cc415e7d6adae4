// Big files in and out, past the page cache. A terabyte through it would push out everything else, and on macOS even a
// direct read is served from cached pages, so it would time or check the memory instead of the drive.
import { type FileHandle, open, stat } from "node:fs/promises";
import { addon } from "../addon.ts";
import { NativeDrive } from "./native-drive.ts";
import { describeErrno } from "./pending-reads.ts";

/** One window is written while the one before it is flushed and dropped. */
const WINDOW_BYTES = 64 * 2 ** 20;
const CHUNK_BYTES = 8 * 2 ** 20;

/** Writes the file's dirty pages and drops all its pages, so that the next read reaches the drive. */
export async function evictFromCache(path: string): Promise<void> {
  const errno = await addon().evict(path);
  if (errno === 0) return;
  const [code, reason] = describeErrno(errno);
  throw Object.assign(new Error(`Cannot flush ${path} from the page cache: ${reason} (${code}).`), { code, path });
}

/** The whole file, from its drive. Each chunk is valid until the next is asked for. */
export async function* readUncached(
  path: string,
  { signal }: { signal?: AbortSignal } = {},
): AsyncGenerator<Uint8Array> {
  const { size } = await stat(path);
  await evictFromCache(path);
  const drive = new NativeDrive({ name: path, threads: 2 });
  const chunkBytes = Math.min(size, CHUNK_BYTES);
  const slab = addon().allocateSlab(2 * chunkBytes || 1);
  const read = (offset: number): Promise<Uint8Array> => {
    const chunk = new Uint8Array(slab, offset % (2 * chunkBytes), Math.min(chunkBytes, size - offset));
    const filled = drive.read({ path, offset }, chunk, { signal }).then(() => chunk);
    // It is awaited in its turn, unless the caller stops first.
    filled.catch(() => {});
    return filled;
  };
  try {
    let next: Promise<Uint8Array> | undefined;
    for (let offset = 0; offset < size; offset += chunkBytes) {
      const chunk = await (next ?? read(offset));
      if (offset + chunkBytes < size) next = read(offset + chunkBytes);
      yield chunk;
    }
  } finally {
    drive.close();
    addon().discardSlab(slab);
  }
}

/** A file that is written without filling the page cache. Writes need no alignment. It must keep its name while open. */
export class UncachedFile implements AsyncDisposable {
  #windowBytes = 0;
  #eviction?: Promise<void>;

  private constructor(
    readonly path: string,
    /** For everything but writing, such as `stat` and `truncate`. */
    readonly handle: FileHandle,
  ) {}

  /** Takes the arguments of `fs.open`. */
  static async open(path: string, flags: string | number, mode?: number): Promise<UncachedFile> {
    const { bypassCache } = addon();
    const handle = await open(path, flags, mode);
    bypassCache(handle.fd);
    return new UncachedFile(path, handle);
  }

  /** Writes all of `bytes` at `position`, or else after the last write. */
  async write(bytes: Uint8Array, position?: number): Promise<void> {
    for (let done = 0; done < bytes.length; ) {
      const length = Math.min(bytes.length - done, CHUNK_BYTES);
      const { bytesWritten } = await this.handle.write(
        bytes,
        done,
        length,
        position === undefined ? null : position + done,
      );
      done += bytesWritten;
      this.#windowBytes += bytesWritten;
      if (this.#windowBytes < WINDOW_BYTES) continue;
      this.#windowBytes = 0;
      await this.#eviction;
      this.#eviction = evictFromCache(this.path);
      // A failure is thrown by a later write, or by `sync`.
      this.#eviction.catch(() => {});
    }
  }

  /** Makes what was written durable, and leaves none of it cached. */
  async sync(): Promise<void> {
    await this.#eviction;
    await this.handle.sync();
    await evictFromCache(this.path);
  }

  /** Does not sync. */
  async close(): Promise<void> {
    await this.#eviction?.catch(() => {});
    await this.handle.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
