// The rehearsal's drives: the user's own, or simulated ones over a file in memory.

import { tmpdir } from "node:os";
import { deviceOf, NativeDrive } from "@k3-engine/io-scheduler";
import prettyBytes from "pretty-bytes";
import { expectFolder } from "../drives/folder.ts";
import { ScratchFile } from "../drives/scratch-file.ts";
import { beginStep, OptionError, type TaskOptions } from "../options.ts";
import type { SyntheticPool } from "./pool.ts";

/** Well below what a thread copies and checksums, so that a drive can catch up after a delay. */
const PACED_BYTES_PER_THREAD = 2.5e9;
const MAX_THREADS = 32;

export interface DriveOptions extends TaskOptions {
  /** A writable folder on each drive to try. */
  readonly drives?: readonly string[];
  /** Simulates drives in memory instead, at these bytes a second. */
  readonly paced?: readonly number[];
}

export async function checkDrives({ drives: folders = [], paced }: DriveOptions): Promise<void> {
  if (folders.length > 0 === (paced !== undefined)) {
    throw new OptionError("Expected `drives` with a folder on each drive to try, or else `paced` for simulated ones.");
  }
  const folderByDevice = new Map<string, string>();
  for (const folder of folders) {
    await expectFolder(folder);
    const device = await deviceOf(folder);
    const twin = folderByDevice.get(device);
    if (twin !== undefined) throw new OptionError(`${twin} and ${folder} are on one drive. Name only one of them.`);
    folderByDevice.set(device, folder);
  }
}

/** Disposing of them removes their files. */
export class RehearsalDrives implements Disposable {
  readonly mirrors: { drive: NativeDrive; path: string }[] = [];
  readonly #files: ScratchFile[] = [];

  async write(pool: SyntheticPool, options: DriveOptions): Promise<void> {
    const { paced, signal, onWarning } = options;
    const report = beginStep(options, `Writing ${prettyBytes(pool.byteLength)} of synthetic weights`);
    const folders = paced ? [tmpdir()] : (options.drives ?? []);
    for (const [index, folder] of folders.entries()) {
      const file = new ScratchFile(folder);
      this.#files.push(file);
      const onProgress = (share: number): void => report((index + share) / folders.length);
      await file.write(pool.contents(), pool.byteLength, { cached: paced !== undefined, signal, onProgress });
      const drives = paced?.map(pacedDrive) ?? [
        new NativeDrive({ name: folder, threads: MAX_THREADS, onFallback: onWarning }),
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
