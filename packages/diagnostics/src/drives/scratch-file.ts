import { spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream, openSync, rmSync } from "node:fs";
import { readdir, statfs } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import prettyBytes from "pretty-bytes";

const SCRATCH_NAME = /^\.k3-bench-(\d+)\.tmp$/;
const WRITE_BYTES = 16 * 2 ** 20;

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

    let bytesWritten = 0;
    function* contents(): Generator<Uint8Array> {
      for (const chunk of chunks) {
        yield chunk;
        bytesWritten += chunk.length;
        onProgress?.(bytesWritten / byteLength);
      }
    }
    if (cached) {
      const file = createWriteStream("", { fd: openSync(this.path, "wx"), highWaterMark: WRITE_BYTES });
      return pipeline(contents(), file, { signal }).catch((error) => Promise.reject(signal?.reason ?? error));
    }

    // macOS serves uncached reads from pages that a write left behind, and Node cannot write past the cache there.
    const flags = [`of=${this.path}`, `bs=${WRITE_BYTES}`, "iflag=fullblock", "oflag=direct", "conv=fsync"];
    const dd = spawn("dd", flags, { stdio: ["pipe", "ignore", "pipe"] });
    // A broken pipe says less than dd's own message.
    const fed = pipeline(contents(), dd.stdin, { signal }).catch(() => {});
    const [[status], stderr] = await Promise.all([once(dd, "close"), text(dd.stderr), fed]);
    signal?.throwIfAborted();
    if (status !== 0 || bytesWritten < byteLength) {
      const reason = stderr.split("\n")[0];
      throw new Error(`Cannot write ${this.path} uncached (${reason}). Name a writable folder on a local drive.`);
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
