import { rmSync } from "node:fs";
import { readdir, statfs } from "node:fs/promises";
import { join } from "node:path";
import { UncachedFile } from "@k3-engine/io-scheduler";
import prettyBytes from "pretty-bytes";

const SCRATCH_NAME = /^\.k3-bench-(\d+)\.tmp$/;

interface WriteOptions {
  /** For a file that stands for a drive in memory. Default: past the page cache. */
  readonly cached?: boolean;
  readonly signal?: AbortSignal;
  onProgress?(share: number): void;
}

/** This process's file in a folder. It is removed on disposal, on exit, and when the signal of its writing aborts. */
export class ScratchFile implements Disposable {
  readonly path: string;

  constructor(private readonly folder: string) {
    this.path = join(folder, `.k3-bench-${process.pid}.tmp`);
    process.on("exit", this.#remove);
  }

  async write(
    chunks: Iterable<Uint8Array>,
    byteLength: number,
    { cached, signal, onProgress }: WriteOptions,
  ): Promise<void> {
    // At once, because a second Ctrl-C leaves no time to clean up.
    signal?.addEventListener("abort", this.#remove);
    const roomBytes = await roomIn(this.folder);
    if (roomBytes < byteLength) {
      const [needed, free] = [byteLength, roomBytes].map((bytes) => prettyBytes(bytes));
      throw new Error(`The scratch file needs ${needed}, and ${this.folder} has ${free} free. Lower \`size\`.`);
    }
    signal?.throwIfAborted();

    try {
      this.#remove();
      await using file = await UncachedFile.open(this.path, "wx");
      let bytesWritten = 0;
      for (const chunk of chunks) {
        signal?.throwIfAborted();
        await (cached ? file.handle.appendFile(chunk) : file.write(chunk));
        bytesWritten += chunk.length;
        onProgress?.(bytesWritten / byteLength);
      }
      if (!cached) await file.sync();
    } catch (cause) {
      signal?.throwIfAborted();
      const { code } = cause as NodeJS.ErrnoException;
      throw new Error(`Cannot write ${this.path} (${code}). Name a writable folder on a local drive.`, { cause });
    }
  }

  readonly #remove = (): void => rmSync(this.path, { force: true });

  [Symbol.dispose](): void {
    process.off("exit", this.#remove);
    this.#remove();
  }
}

/** The free bytes, once the files of benchmarks that were killed outright are removed. */
async function roomIn(folder: string): Promise<number> {
  for (const name of await readdir(folder)) {
    const pid = SCRATCH_NAME.exec(name)?.[1];
    try {
      if (pid) process.kill(Number(pid), 0);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ESRCH") rmSync(join(folder, name), { force: true });
    }
  }
  const { bavail, bsize } = await statfs(folder);
  return bavail * bsize;
}
