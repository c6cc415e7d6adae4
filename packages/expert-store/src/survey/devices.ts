import { realpath } from "node:fs/promises";
import { dirname } from "node:path";
import { type Drive, deviceOf, NativeDrive } from "@k3-engine/io-scheduler";

export type ClosableDrive = Drive & { close(): void };

const THREADS = 32;
/** Shards may each be a link to another drive. In a folder with a file per expert, asking for each takes too long. */
const MAX_FILES_ASKED = 512;

export function openDrive(name: string, onFallback?: (message: string) => void): ClosableDrive {
  return new NativeDrive({ name, threads: THREADS, onFallback });
}

/** One drive for each physical device, named after the first folder that was found on it. */
export class Devices {
  readonly #byDevice = new Map<string, ClosableDrive>();
  /** By file, or by the folder of files that were not asked for. */
  readonly #byPath = new Map<string, Drive>();

  constructor(private readonly warn: (message: string) => void) {}

  get drives(): Drive[] {
    return [...this.#byDevice.values()];
  }

  of(path: string): Drive {
    return (this.#byPath.get(path) ?? this.#byPath.get(dirname(path))) as Drive;
  }

  /** `known` are the folders that the user named, in the order in which they name a drive. */
  async addFiles(paths: Iterable<string>, known: readonly string[]): Promise<void> {
    const byFolder = new Map<string, string[]>();
    for (const path of new Set(paths)) {
      const files = byFolder.get(dirname(path)) ?? [];
      byFolder.set(dirname(path), files);
      files.push(path);
    }
    const knownDevices = await Promise.all(known.map((folder) => deviceOf(folder)));
    for (const [folder, files] of byFolder) {
      for (const path of files.length > MAX_FILES_ASKED ? [folder] : files) {
        const device = await deviceOf(path);
        const name = known[knownDevices.indexOf(device)];
        this.add(path, device, name ?? (path === folder ? await realpath(path) : dirname(await realpath(path))));
      }
    }
  }

  add(path: string, device: string, name: string): Drive {
    const drive = this.#byDevice.get(device) ?? openDrive(name, this.warn);
    this.#byDevice.set(device, drive);
    this.#byPath.set(path, drive);
    return drive;
  }

  close(): void {
    for (const drive of this.#byDevice.values()) drive.close();
  }
}
