// Whole units in and out of files, past the page cache: a terabyte through it would push out everything else.
import { constants } from "node:fs";
import { BufferPool, type Drive, type Extent, evictFromCache, UncachedFile } from "@k3-engine/io-scheduler";
import { pMapIterable } from "p-map";
import { ALIGNMENT, paddedBytes, type Unit } from "../survey/inventory.ts";

export interface UnitBuffer {
  /** Whole blocks that start with the unit's first and fill at least a slot. Zero outside `bytes`. */
  readonly blocks: Uint8Array;
  readonly bytes: Uint8Array;
  release(): void;
}

export class UnitReader implements Disposable {
  readonly pool = new BufferPool();
  readonly #evictions = new Map<string, Promise<void>>();

  constructor(private readonly slotBytes: number) {}

  /** On macOS even a direct read is served from cached pages. A file that fails here fails its reads too. */
  evictOnce(path: string): Promise<void> {
    const eviction = this.#evictions.get(path) ?? evictFromCache(path).catch(() => {});
    this.#evictions.set(path, eviction);
    return eviction;
  }

  async read(unit: Unit, drive: Drive, { path, offset }: Extent): Promise<UnitBuffer> {
    await this.evictOnce(path);
    const { bytes: blocks, release } = this.pool.take(Math.max(this.slotBytes, paddedBytes(unit)));
    const start = unit.offset % ALIGNMENT;
    const bytes = blocks.subarray(start, start + unit.byteLength);
    try {
      await drive.read({ path, offset }, bytes);
    } catch (error) {
      release();
      throw error;
    }
    blocks.fill(0, 0, start).fill(0, start + unit.byteLength);
    return { blocks, bytes, release };
  }

  [Symbol.dispose](): void {
    this.pool.close();
  }
}

const READS_AHEAD = 4;

/** Yields the results in order, with the next few already under way. */
export function readAhead<Result>(
  units: readonly Unit[],
  read: (unit: Unit) => Promise<Result>,
): AsyncIterable<[Unit, Result]> {
  return pMapIterable(units, async (unit): Promise<[Unit, Result]> => [unit, await read(unit)], {
    concurrency: READS_AHEAD,
  });
}

/** Writes whole blocks to one file after another. */
export class BlockWriter implements AsyncDisposable {
  #file: UncachedFile | undefined;

  async write({ path, offset }: Extent, blocks: Uint8Array): Promise<void> {
    if (this.#file?.path !== path) {
      await this.sync();
      await this[Symbol.asyncDispose]();
      // Following a link could lead into the checkpoint.
      this.#file = await UncachedFile.open(path, constants.O_WRONLY | constants.O_CREAT | constants.O_NOFOLLOW);
    }
    await this.#file.write(blocks, offset);
  }

  /** Makes everything that was written durable, and leaves none of it cached. */
  async sync(): Promise<void> {
    await this.#file?.sync();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const file = this.#file;
    this.#file = undefined;
    await file?.close().catch(() => {});
  }
}
