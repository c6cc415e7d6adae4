// The folders that a user names beside the model's. Any of them may be on a drive that is gone or has hung.
import { basename, resolve } from "node:path";

const PATIENCE_SECONDS = 4;

export class FurtherFolders {
  /** A drive often holds the files in a subfolder of this name. */
  readonly modelName: string;
  readonly #folders: readonly string[];
  readonly #used = new Set<string>();
  readonly #silent = new Set<string>();

  constructor(
    modelFolder: string,
    folders: readonly string[],
    readonly onWarning?: (message: string) => void,
  ) {
    this.modelName = basename(resolve(modelFolder));
    this.#folders = [...new Set(folders)];
  }

  /** All but those that have failed to answer. */
  get answering(): string[] {
    return this.#folders.filter((folder) => !this.#silent.has(folder));
  }

  get used(): string[] {
    return this.#folders.filter((folder) => this.#used.has(folder));
  }

  markUsed(folder: string): void {
    this.#used.add(folder);
  }

  /** Undefined if `work` goes for a few seconds without ending or calling `onProgress`. */
  async ask<T>(folder: string, work: (onProgress: () => void) => Promise<T>): Promise<T | undefined> {
    let timer: NodeJS.Timeout | undefined;
    const silence = new Promise<undefined>((giveUp) => {
      timer = setTimeout(() => {
        this.#silent.add(folder);
        giveUp(undefined);
      }, PATIENCE_SECONDS * 1000);
    });
    try {
      return await Promise.race([silence, work(() => timer?.refresh())]);
    } finally {
      clearTimeout(timer);
      timer = undefined;
      if (this.#silent.has(folder)) this.onWarning?.(`${silenceOf([folder])} Going on without it.`);
    }
  }

  /** The end of a message about missing files. */
  advice(): string {
    const { answering } = this;
    return [
      "If files lie on other drives, give each of their folders with `drives`.",
      ...(answering.length > 0 ? [`Also looked in ${answering.join(", ")}.`] : []),
      ...(this.#silent.size > 0 ? [silenceOf([...this.#silent])] : []),
    ].join(" ");
  }
}

function silenceOf(folders: readonly string[]): string {
  return `${folders.join(", ")} did not answer within ${PATIENCE_SECONDS} s.`;
}
