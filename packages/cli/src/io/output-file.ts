import { existsSync, openSync, statSync, writeFileSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { resolve } from "node:path";
import { UsageError } from "./process.ts";

/** Logits, traces and their reports all tell of the user's text. */
const PRIVATE = 0o600;

/** Opened before the long work, so that a bad path fails at once, and emptied only when there is something to write. */
export class OutputFile implements AsyncDisposable {
  #started = false;

  private constructor(
    private readonly path: string,
    private readonly handle: FileHandle,
  ) {}

  static async open(path: string): Promise<OutputFile> {
    return new OutputFile(path, await open(path, "a", PRIVATE).catch((cause) => refuse(path, cause)));
  }

  async write(data: string | Uint8Array): Promise<void> {
    try {
      if (!this.#started && (await this.handle.stat()).isFile()) await this.handle.truncate();
      this.#started = true;
      await this.handle.appendFile(data);
    } catch (cause) {
      refuse(this.path, cause as NodeJS.ErrnoException);
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.handle.close();
  }
}

/** For a log that is written from the engine's callbacks. The first call replaces the file, which then stays open. */
export function appender(path: string): (text: string) => void {
  let file: number | undefined;
  return (text) => {
    try {
      file ??= openSync(path, "w", PRIVATE);
      writeFileSync(file, text);
    } catch (cause) {
      refuse(path, cause as NodeJS.ErrnoException);
    }
  };
}

/** Refuses a file that is named twice, where writing one would destroy the other. The keys say what names each. */
export function expectDistinctFiles(paths: Record<string, string | undefined>): void {
  const names = new Map<string, string>();
  for (const [name, path] of Object.entries(paths)) {
    if (path === undefined) continue;
    // This sees through links, and through file systems that ignore case.
    const found = existsSync(path) ? statSync(path, { bigint: true }) : undefined;
    const file = found?.isFile() ? `${found.dev}:${found.ino}` : resolve(path);
    if (names.has(file)) throw new UsageError(`${name} ${path} would overwrite ${names.get(file)}. Name another file.`);
    names.set(file, name);
  }
}

function refuse(path: string, cause: NodeJS.ErrnoException): never {
  throw new Error(`Cannot write ${path} (${cause.code}). Name a file in a writable folder that has room.`, { cause });
}
