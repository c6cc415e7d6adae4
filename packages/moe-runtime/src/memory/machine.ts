// How much memory this process can have without swapping, or being killed by its cgroup.
import { readFileSync } from "node:fs";
import { freemem } from "node:os";
import { dirname, join } from "node:path";
import { macFootprint, macMemory } from "@k3-engine/io-scheduler/internal";
import { runningEngines } from "./engines.ts";

/** The memory that this process can have, what it holds now included. */
export interface Machine {
  /** What to take by default. */
  readonly bytes: number;
  /** What may be asked for. On macOS that is more, at the price of compressing other programs. */
  readonly mostBytes: number;
  /** What limits it, for messages. */
  readonly source: string;
  readonly otherEngines: readonly { readonly pid: number; readonly plannedBytes: number }[];
}

/** The memory at one moment. */
export interface Reading {
  /** What this process holds. */
  readonly ownBytes: number;
  /** The most that it should hold. */
  readonly limitBytes: number;
  /** What another program could take before memory runs out. */
  readonly freeBytes: number;
}

/** Left for the system, and for whatever else the user starts. */
const SPARE_SHARE = 0.08;
/** A cgroup is ours already, so it needs only room for the plan's error. */
const CGROUP_SPARE_SHARE = 0.05;
/** Rather than let the file cache fall below this share of pageable memory, macOS compresses and swaps programs. */
const FILE_CACHE_FLOOR = 10 / 27;
/** A busy Mac's file cache lies at its floor. A small model must still run there, as any other program would. */
const LEAST_MAC_BYTES = 4e9;

/** `wiredBytes` is the most that the caller is about to wire. `root` is the file system's, for tests. */
export async function availableMemory({
  root = "/",
  wiredBytes = 0,
  warn,
}: {
  root?: string;
  wiredBytes?: number;
  warn?(message: string): void;
} = {}): Promise<Machine> {
  const engines = await runningEngines(warn);
  // Memory that an engine has planned and not touched yet looks free.
  const promised = engines.reduce((sum, { plannedBytes, heldBytes }) => sum + Math.max(0, plannedBytes - heldBytes), 0);
  const otherEngines = engines.filter(({ pid }) => pid !== process.pid);
  const [inCgroup, ownBytes] = [cgroupRoom(root), heldBytes()];
  const [advised, most] = [machineRoom(root, wiredBytes), machineRoom(root)].map((room) =>
    limitOf(room - promised, inCgroup, ownBytes),
  );
  const isCgroup = most === limitOf(Number.POSITIVE_INFINITY, inCgroup, ownBytes);
  const beside = otherEngines.length > 0 ? " beside another k3" : "";
  return {
    bytes: Math.max(advised, Math.min(most, LEAST_MAC_BYTES)),
    mostBytes: most,
    source: isCgroup ? "what the cgroup's limit leaves" : `what the machine has free${beside}`,
    otherEngines,
  };
}

/** Cheap enough to call many times a second. */
export function readMemory(root = "/"): Reading {
  const [inMachine, inCgroup, ownBytes] = [machineRoom(root, 0), cgroupRoom(root), heldBytes()];
  return { ownBytes, limitBytes: limitOf(inMachine, inCgroup, ownBytes), freeBytes: Math.min(inMachine, inCgroup) };
}

function heldBytes(): number {
  return macFootprint(process.pid) ?? process.memoryUsage.rss();
}

function limitOf(inMachine: number, inCgroup: number, ownBytes: number): number {
  const limits = [(inMachine + ownBytes) * (1 - SPARE_SHARE), (inCgroup + ownBytes) * (1 - CGROUP_SPARE_SHARE)];
  return Math.max(0, Math.floor(Math.min(...limits)));
}

/** Without `wiredBytes`, all of a Mac's file cache counts as room. */
function machineRoom(root: string, wiredBytes?: number): number {
  const mac = macMemory();
  if (!mac) return 1024 * (field(text(join(root, "proc/meminfo")), "MemAvailable") ?? freemem() / 1024);
  const unused = mac.free + mac.purgeable;
  if (wiredBytes === undefined) return unused + mac.fileBacked;
  // Wired memory is not pageable, so it lowers the floor. But no more can be wired than the room that results.
  const aboveFloor = unused + mac.fileBacked - FILE_CACHE_FLOOR * mac.pageable;
  const room = Math.min(aboveFloor + FILE_CACHE_FLOOR * wiredBytes, aboveFloor / (1 - FILE_CACHE_FLOOR));
  return Math.min(Math.max(room, unused), unused + mac.fileBacked);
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
function cgroupRoom(root: string): number {
  const membership = text(join(root, "proc/self/cgroup"));
  let room = Number.POSITIVE_INFINITY;
  for (const { line, mount, limits, use, stat } of CGROUPS) {
    // Inside a container the group's own folder may be the mount itself, which the walk ends on.
    for (
      let group = line.exec(membership)?.[1];
      group?.startsWith("/");
      group = group === "/" ? undefined : dirname(group)
    ) {
      const read = (file: string): string => text(join(root, mount, group as string, file));
      // Version 2 writes "max" for no limit, and version 1 nearly 2^63.
      const limit = Math.min(...limits.map((file) => Number.parseInt(read(file), 10)).filter(Number.isSafeInteger));
      if (limit === Number.POSITIVE_INFINITY) continue;
      const counts = read("memory.stat");
      const cached = (field(counts, `${stat}active_file`) ?? 0) + (field(counts, `${stat}inactive_file`) ?? 0);
      room = Math.min(room, limit - Number(read(use)) + cached);
    }
  }
  return room;
}

function text(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

function field(table: string, name: string): number | undefined {
  const value = new RegExp(`^${name}:?\\s+(\\d+)`, "m").exec(table)?.[1];
  return value === undefined ? undefined : Number(value);
}
