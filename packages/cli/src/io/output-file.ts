import { openSync, writeFileSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";

/** Opened before the long work, so that a bad path fails at once, and emptied only when there is something to write. */
export class OutputFile implements AsyncDisposable {
  #started = false;

  private constructor(
    private readonly path: string,
    private readonly handle: FileHandle,
  ) {}

  static async open(path: string): Promise<OutputFile> {
    return new OutputFile(path, await open(path, "a").catch((cause) => refuse(path, cause)));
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
      file ??= openSync(path, "w");
      writeFileSync(file, text);
    } catch (cause) {
      refuse(path, cause as NodeJS.ErrnoException);
    }
  };
}

function refuse(path: string, cause: NodeJS.ErrnoException): never {
  throw new Error(`Cannot write ${path} (${cause.code}). Name a file in a writable folder that has room.`, { cause });
}
