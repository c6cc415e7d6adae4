// How much memory this process can have without swapping, or being killed by its cgroup.
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { freemem } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { runningEngines } from "./engines.ts";

/** The memory that this process can have. */
export interface Machine {
  /** What the process holds now included. */
  readonly bytes: number;
  /** What limits it, for messages. */
  readonly source: string;
  readonly otherEngines: readonly { readonly pid: number; readonly plannedBytes: number }[];
}

/** Left for the system, and for whatever else the user starts. */
const SPARE_SHARE = 0.08;
/** A cgroup is ours already, so it needs only room for the plan's error. */
const CGROUP_SPARE_SHARE = 0.05;

/** `root` is the file system's, for tests. */
export async function availableMemory(root = "/", warn?: (message: string) => void): Promise<Machine> {
  const engines = await runningEngines(warn);
  // Memory that an engine has planned and not touched yet looks free.
  const promised = engines.reduce((sum, { plannedBytes, heldBytes }) => sum + Math.max(0, plannedBytes - heldBytes), 0);
  const otherEngines = engines.filter(({ pid }) => pid !== process.pid);
  const ownBytes = process.memoryUsage.rss();
  const machine = ((await freeBytes(root)) - promised + ownBytes) * (1 - SPARE_SHARE);
  const cgroup = ((await cgroupRoom(root)) + ownBytes) * (1 - CGROUP_SPARE_SHARE);
  const beside = otherEngines.length > 0 ? " beside another k3" : "";
  return {
    bytes: Math.max(0, Math.floor(Math.min(machine, cgroup))),
    source: cgroup < machine ? "what the cgroup's limit leaves" : `what the machine has free${beside}`,
    otherEngines,
  };
}

async function freeBytes(root: string): Promise<number> {
  const available = field(await text(join(root, "proc/meminfo")), "MemAvailable");
  if (available !== undefined) return available * 1024;
  if (process.platform !== "darwin") return freemem();
  // macOS keeps little memory free, and gives up cached files on demand.
  const { stdout } = await promisify(execFile)("/usr/bin/vm_stat").catch(() => ({ stdout: "" }));
  const pages = ["Pages free", "File-backed pages", "Pages purgeable"].reduce(
    (sum, name) => sum + (field(stdout, name) ?? 0),
    0,
  );
  return pages * Number(/page size of (\d+)/.exec(stdout)?.[1]) || freemem();
}

const CGROUPS = [
  {
    line: /^0::(.*)$/m,
    mount: "sys/fs/cgroup",
    limits: ["memory.max", "memory.high"],
    use: "memory.current",
    stat: "",
  },
  {
    line: /^\d+:(?:\w+,)*memory(?:,\w+)*:(.*)$/m,
    mount: "sys/fs/cgroup/memory",
    limits: ["memory.limit_in_bytes"],
    use: "memory.usage_in_bytes",
    stat: "total_",
  },
];

/** The least room under any limit of this process's cgroup or its ancestors. Cached files count as room. */
async function cgroupRoom(root: string): Promise<number> {
  const membership = await text(join(root, "proc/self/cgroup"));
  let room = Number.POSITIVE_INFINITY;
  for (const { line, mount, limits, use, stat } of CGROUPS) {
    // Inside a container the group's own folder may be the mount itself, which the walk ends on.
    for (
      let group = line.exec(membership)?.[1];
      group?.startsWith("/");
      group = group === "/" ? undefined : dirname(group)
    ) {
      const read = (file: string): Promise<string> => text(join(root, mount, group as string, file));
      const counts = await read("memory.stat");
      const cached = (field(counts, `${stat}active_file`) ?? 0) + (field(counts, `${stat}inactive_file`) ?? 0);
      for (const file of limits) {
        const limit = Number.parseInt(await read(file), 10);
        if (limit >= 0) room = Math.min(room, limit - Number(await read(use)) + cached);
      }
    }
  }
  return room;
}

function text(path: string): Promise<string> {
  return readFile(path, "utf8").catch(() => "");
}

function field(table: string, name: string): number | undefined {
  const value = new RegExp(`^${name}:?\\s+(\\d+)`, "m").exec(table)?.[1];
  return value === undefined ? undefined : Number(value);
}
