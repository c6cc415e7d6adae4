// A lock that a killed process cannot keep, and that needs no links, sockets or free space.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { readdir, rm, writeFile } from "node:fs/promises";
import { uptime } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CheckpointError } from "../checkpoint-error.ts";
import { codeOf } from "./errors.ts";

const ATTEMPTS = 4;
/** Allows for a clock that was set after the machine started. */
const CLOCK_SLACK_MS = 10_000;

/**
 * Each claimant leaves an empty file and then looks for others, so two can never both see none.
 * `busy` words the refusal, given the holder's process id and the path of its file.
 */
export async function lock(
  folder: string,
  name: string,
  busy?: (pid: number, path: string) => Error,
): Promise<AsyncDisposable> {
  const own = `${name}.${process.pid}.${Date.now()}.${randomUUID().slice(0, 8)}.lock`;
  const release = (): Promise<void> => rm(join(folder, own), { force: true }).catch(() => {});
  for (let attempt = 1; ; attempt++) {
    await writeFile(join(folder, own), "");
    let rival: { file: string; pid: number } | undefined;
    for (const file of await readdir(folder)) {
      const [, kind, pid, sinceMs] = /^(.+)\.(\d+)\.(\d+)\.\w+\.lock$/.exec(file) ?? [];
      if (kind !== name || file === own) continue;
      if (isAlive(Number(pid), Number(sinceMs))) rival = { file, pid: Number(pid) };
      else await rm(join(folder, file), { force: true });
    }
    if (!rival) return { [Symbol.asyncDispose]: release };
    await release();
    if (attempt === ATTEMPTS) {
      if (busy) throw busy(rival.pid, join(folder, rival.file));
      throw new CheckpointError(
        `Another \`k3 place\` or \`k3 verify\` (process ${rival.pid}) is working on ${folder}. Wait until it ends. ` +
          `If there is none, delete ${join(folder, rival.file)}.`,
      );
    }
    // Both may have backed off.
    await sleep(Math.random() * 40);
  }
}

export function isAlive(pid: number, sinceMs: number): boolean {
  // Process ids come round again after a restart, and at once in a container.
  const earliestMs = pid === process.pid ? performance.timeOrigin : Date.now() - uptime() * 1000 - CLOCK_SLACK_MS;
  if (sinceMs < earliestMs || isZombie(pid)) return false;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

/** A killed process keeps its id until its parent waits for it, which a container's first process may never do. */
function isZombie(pid: number): boolean {
  try {
    return /^State:\s+Z/m.test(readFileSync(`/proc/${pid}/status`, "latin1"));
  } catch {
    return false;
  }
}
