import { open } from "node:fs/promises";
import { constants } from "node:os";
import { END_OF_FILE } from "../addon.ts";
import type { Drive, DriveReadOptions, Extent, Offset } from "./drive.ts";
import { type PendingRead, PendingReads } from "./pending-reads.ts";

/** One call to the system must stay below 2^31 bytes. */
const MAX_TRANSFER_BYTES = 2 ** 30;

/** Reads with `node:fs`, through the page cache, which suits files that fit in memory. */
export class FsDrive implements Drive {
  readonly name: string;
  readonly #pending: PendingReads;
  readonly #waiting = new Map<number, PendingRead>();
  /** Half of libuv's threads: if this drive stalls, the other drives and the rest of the process keep the others. */
  #freeThreads = Math.max(1, (Number.parseInt(process.env.UV_THREADPOOL_SIZE ?? "4", 10) || 1) >> 1);

  constructor({ name }: { name: string }) {
    this.name = name;
    this.#pending = new PendingReads(name, {
      submit: (id, read) => {
        this.#waiting.set(id, read);
        if (this.#freeThreads > 0) void this.#work();
      },
      cancel: (id) => this.#waiting.delete(id),
    });
  }

  /** Resolves with no checksum, since it could only compute one on the event loop. */
  read(extent: Extent<Offset>, into: Uint8Array, { signal }: DriveReadOptions = {}): Promise<number | undefined> {
    return this.#pending.add(extent, into, { signal });
  }

  /** Rejects the reads that have not started and returns at once. The others settle when they end. */
  close(): void {
    this.#pending.close();
  }

  async #work(): Promise<void> {
    this.#freeThreads--;
    for (const [id, read] of this.#waiting) {
      this.#waiting.delete(id);
      const error = await fill(read).catch(({ errno }: NodeJS.ErrnoException) => -(errno ?? -constants.errno.EINVAL));
      this.#pending.settle(id, error);
    }
    this.#freeThreads++;
  }
}

/** The file is open for one read only: that bounds the descriptors, and none outlives an unplugged drive. */
async function fill({ path, offset, into }: PendingRead): Promise<number> {
  const file = await open(path, "r");
  try {
    for (let filled = 0; filled < into.length; ) {
      const rest = into.subarray(filled, filled + MAX_TRANSFER_BYTES);
      const { bytesRead } = await file.read(rest, 0, rest.length, offset + filled);
      if (bytesRead === 0) return END_OF_FILE;
      filled += bytesRead;
    }
    return 0;
  } finally {
    await file.close();
  }
}
