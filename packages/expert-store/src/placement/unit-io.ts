// Whole units in and out of files, past the page cache: a terabyte through it would push out everything else.
import { constants } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { BufferPool, type Drive, type Extent, hasAddon } from "@k3-engine/io-scheduler";
import { BLOCK_BYTES, paddedBytes, type Unit } from "../survey/inventory.ts";
import { codeOf } from "../system/errors.ts";

export interface UnitBuffer {
  /** Whole blocks that start with the unit's first and fill at least a slot. Zero outside `bytes`. */
  readonly blocks: Uint8Array;
  readonly bytes: Uint8Array;
  release(): void;
}

export class UnitReader implements Disposable {
  readonly #pool = hasAddon() ? new BufferPool() : undefined;

  constructor(private readonly slotBytes: number) {}

  /** Aligned where the addon is built, as a direct write needs. */
  take(byteLength: number): { bytes: Uint8Array; release(): void } {
    return this.#pool?.take(byteLength) ?? { bytes: new Uint8Array(byteLength), release: (): void => {} };
  }

  async read(unit: Unit, drive: Drive, { path, offset }: Extent): Promise<UnitBuffer> {
    const { bytes: blocks, release } = this.take(Math.max(this.slotBytes, paddedBytes(unit)));
    const start = unit.offset % BLOCK_BYTES;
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
    this.#pool?.close();
  }
}

const READS_AHEAD = 4;

/** Yields the results in order, with the next few already under way. */
export async function* readAhead<Item, Result>(
  items: readonly Item[],
  read: (item: Item) => Promise<Result>,
  signal?: AbortSignal,
): AsyncGenerator<[Item, Result]> {
  const pending: Promise<Result>[] = [];
  for (const [index, item] of items.entries()) {
    for (const next of items.slice(index + pending.length, index + READS_AHEAD)) {
      const result = read(next);
      // It is awaited in its turn, unless an earlier one fails.
      result.catch(() => {});
      pending.push(result);
    }
    signal?.throwIfAborted();
    yield [item, await (pending.shift() as Promise<Result>)];
  }
}

/** Writes whole blocks to one file after another. */
export class BlockWriter implements AsyncDisposable {
  #current: { path: string; file: FileHandle } | undefined;
  /** Undefined on macOS, whose equivalent Node cannot reach. */
  #direct: number = constants.O_DIRECT ?? 0;

  async write({ path, offset }: Extent, blocks: Uint8Array): Promise<void> {
    try {
      if (this.#current?.path !== path) {
        await this.#finishFile();
        // Following a link could lead into the checkpoint.
        const flags = constants.O_WRONLY | constants.O_CREAT | constants.O_NOFOLLOW | this.#direct;
        this.#current = { path, file: await open(path, flags) };
      }
      for (let done = 0; done < blocks.length; ) {
        done += (await this.#current.file.write(blocks, done, blocks.length - done, offset + done)).bytesWritten;
      }
    } catch (error) {
      if (codeOf(error) !== "EINVAL" || !this.#direct) throw error;
      this.#direct = 0;
      await this.#finishFile();
      await this.write({ path, offset }, blocks);
    }
  }

  /** Makes everything that was written durable. */
  async sync(): Promise<void> {
    await this.#current?.file.sync();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const file = this.#current?.file;
    this.#current = undefined;
    await file?.close().catch(() => {});
  }

  async #finishFile(): Promise<void> {
    await this.sync();
    await this[Symbol.asyncDispose]();
  }
}
