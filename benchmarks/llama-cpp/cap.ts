// Runs a command with a cold page cache, in a memory cgroup of its own. Both versions of cgroups count cached files.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export interface Capped {
  readonly output: string;
  /** Cached files included. */
  readonly peakBytes: number;
  /** How often the kernel had to take pages back. */
  readonly timesAtCap: number;
}

function cgroupFiles(capBytes: number) {
  const own = /^\d+:memory:(.*)$/m.exec(readFileSync("/proc/self/cgroup", "utf8"))?.[1];
  // In version 2, a group that holds processes cannot have limited children.
  if (own === undefined) {
    const limits = { "memory.max": capBytes, "memory.swap.max": 0 };
    return { parent: "/sys/fs/cgroup", limits, peak: "memory.peak", hits: "memory.events" };
  }
  const limits = { "memory.limit_in_bytes": capBytes, "memory.swappiness": 0 };
  const parent = join("/sys/fs/cgroup/memory", own);
  return { parent, limits, peak: "memory.max_usage_in_bytes", hits: "memory.failcnt" };
}

function dropFromPageCache(files: readonly string[]): void {
  // Pages that are not written yet cannot be dropped.
  execFileSync("sync", files);
  for (const file of files) execFileSync("dd", [`if=${file}`, "iflag=nocache", "count=0", "status=none"]);
}

export function runCapped(name: string, command: string[], capBytes: number, files: readonly string[]): Capped {
  dropFromPageCache(files);
  const { parent, limits, peak, hits } = cgroupFiles(capBytes);
  const group = join(parent, `k3-llama-cpp-${process.pid}`);
  const count = (file: string): number =>
    Number(/^(?:max )?(\d+)$/m.exec(readFileSync(join(group, file), "utf8"))?.[1]);
  // Ctrl-C ends the command. This process stays, to remove the group.
  const stay = (): void => {};
  process.on("SIGINT", stay);
  mkdirSync(group);
  try {
    for (const [file, value] of Object.entries(limits)) {
      if (existsSync(join(group, file))) writeFileSync(join(group, file), `${value}`);
    }
    const enter = ["-c", 'echo $$ > "$0" && exec "$@"', join(group, "cgroup.procs")];
    const child = spawnSync("sh", [...enter, ...command], { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });
    if (child.status !== 0) {
      const advice = child.signal === "SIGKILL" ? " It may have run out of memory: raise --cap-mb." : "";
      throw new Error(`Expected ${name} to finish, but it ended with ${child.signal ?? child.status}.${advice}`);
    }
    return { output: child.stdout, peakBytes: count(peak), timesAtCap: count(hits) };
  } finally {
    // A helper of the command, such as tsx's compiler, may outlive it by a moment.
    while (readFileSync(join(group, "cgroup.procs"), "utf8") !== "") execFileSync("sleep", ["0.1"]);
    rmdirSync(group);
    process.off("SIGINT", stay);
  }
}
