// Each loaded model leaves a note of its plan, so that a second engine does not plan with the same memory.
import { rmSync } from "node:fs";
import { mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { inspectProcess, userFolder } from "@k3-engine/expert-store/internal";
import { z } from "zod";
import { readRecord } from "../records.ts";

const VERSION = 1;
const note = z.object({
  pid: z.int32().positive(),
  started: z.string(),
  plannedBytes: z.number().min(0).max(Number.MAX_SAFE_INTEGER),
});
let notes = 0;

/** By host, since a home folder may be shared by several. */
function folder(): string {
  return join(userFolder("state"), "engines", encodeURIComponent(hostname()));
}

/** Never fails: an engine that cannot write there only goes unnoticed. */
export async function announceEngine(plannedBytes: number): Promise<Disposable> {
  const { pid } = process;
  const path = join(folder(), `${pid}-${notes++}.json`);
  try {
    await mkdir(folder(), { recursive: true });
    await writeFile(
      path,
      JSON.stringify({ version: VERSION, pid, started: (await inspectProcess(pid))?.started, plannedBytes }),
    );
    return { [Symbol.dispose]: () => rmSync(path, { force: true }) };
  } catch {
    return { [Symbol.dispose]: () => {} };
  }
}

export function readNote(path: string): Promise<z.infer<typeof note> | undefined> {
  return readRecord(path, VERSION, note);
}

/** Also removes the notes of engines that were killed. */
export async function runningEngines(
  warn?: (message: string) => void,
): Promise<{ pid: number; plannedBytes: number; heldBytes: number }[]> {
  const engines = [];
  for (const file of await readdir(folder()).catch(() => [])) {
    const path = join(folder(), file);
    const found = await readNote(path).catch(({ message }) => {
      warn?.(`Ignoring ${message}. If that k3 is running, limit both with \`memory\`. If not, remove the file.`);
    });
    if (!found) continue;
    const { pid, plannedBytes, started } = found;
    const live = await inspectProcess(pid);
    if (live?.started === started) engines.push({ pid, plannedBytes, heldBytes: live.heldBytes });
    else await rm(path, { force: true }).catch(() => {});
  }
  return engines;
}
