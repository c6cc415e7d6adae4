// The rehearsal's drives: the user's own, or simulated ones over a file in memory.
import { tmpdir } from "node:os";
import { deviceOf, NativeDrive } from "@k3-engine/io-scheduler";
import type { RehearsalPool } from "@k3-engine/moe-runtime/internal";
import prettyBytes from "pretty-bytes";
import { expectFolder } from "../io/folder.ts";
import { UsageError } from "../io/process.ts";
import { Progress, warn } from "../io/status.ts";
import { ScratchFile } from "./scratch-file.ts";

/** Well below what a thread copies and checksums, so that a drive can catch up after a delay. */
const PACED_BYTES_PER_THREAD = 2.5e9;
const MAX_THREADS = 32;

export interface DriveFlags {
  readonly drive?: readonly string[];
  /** Bytes a second. */
  readonly paced?: readonly number[];
}

export async function checkDriveFlags({ drive: folders = [], paced }: DriveFlags): Promise<void> {
  if (folders.length === 0 && !paced) {
    throw new UsageError("Expected --drive DIR for each drive to try, or simulated ones such as --paced 7GB,7GB.");
  }
  const folderByDevice = new Map<string, string>();
  for (const folder of folders) {
    await expectFolder(folder);
    const device = await deviceOf(folder);
    const twin = folderByDevice.get(device);
    if (twin !== undefined) throw new UsageError(`${twin} and ${folder} are on one drive. Name only one of them.`);
    folderByDevice.set(device, folder);
  }
}

/** Disposing of them removes their files. */
export class RehearsalDrives implements Disposable {
  readonly mirrors: { drive: NativeDrive; path: string }[] = [];
  readonly #files: ScratchFile[] = [];

  async write(pool: RehearsalPool, { drive = [], paced }: DriveFlags, signal: AbortSignal): Promise<void> {
    using progress = new Progress(`Writing ${prettyBytes(pool.byteLength)} of synthetic weights`);
    const folders = paced ? [tmpdir()] : drive;
    for (const [index, folder] of folders.entries()) {
      const file = new ScratchFile(folder);
      this.#files.push(file);
      const onProgress = (share: number): void => progress.update((index + share) / folders.length);
      await file.write(pool.contents(), pool.byteLength, { cached: paced !== undefined, signal, onProgress });
      const drives = paced?.map(pacedDrive) ?? [
        new NativeDrive({ name: folder, threads: MAX_THREADS, onFallback: warn }),
      ];
      // A simulated drive loads the file at its first read, which must not be timed.
      for (const drive of drives) await drive.read({ path: file.path, offset: 0 }, new Uint8Array(1));
      this.mirrors.push(...drives.map((drive) => ({ drive, path: file.path })));
    }
  }

  [Symbol.dispose](): void {
    for (const { drive } of this.mirrors) drive.close();
    for (const file of this.#files) file[Symbol.dispose]();
  }
}

function pacedDrive(pacedBytesPerSecond: number, index: number): NativeDrive {
  const name = `simulated ${index + 1} (${prettyBytes(pacedBytesPerSecond)}/s)`;
  const threads = Math.min(MAX_THREADS, Math.ceil(pacedBytesPerSecond / PACED_BYTES_PER_THREAD));
  return new NativeDrive({ name, threads, pacedBytesPerSecond });
}
