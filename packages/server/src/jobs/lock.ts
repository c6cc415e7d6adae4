// One run at a time may work on an output.
import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { lockFolder } from "@k3-engine/expert-store/internal";
import { cannotWrite } from "./durable.ts";

export interface OutputLock extends AsyncDisposable {
  /** The same for every spelling of the output's path and every link to it. */
  readonly path: string;
}

export async function lockOutput(output: string): Promise<OutputLock> {
  try {
    const { native } = realpathSync;
    const path = existsSync(output) ? native(output) : join(native(dirname(output)), basename(output));
    const busy = (pid: number, file: string): Error =>
      new Error(
        `Another batch (process ${pid}) is writing ${path}. Stop it or wait until it ends. If there is none, delete ${file}.`,
      );
    return { path, ...(await lockFolder(dirname(path), `${basename(path)}.k3`, busy)) };
  } catch (cause) {
    throw cannotWrite(output, cause);
  }
}
