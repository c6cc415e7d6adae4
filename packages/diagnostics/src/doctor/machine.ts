// The computer, apart from its drives.
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { availableParallelism, cpus, release, totalmem, type } from "node:os";
import { promisify } from "node:util";
import { availableMemory } from "@k3-engine/moe-runtime/internal";

export interface MachineFacts {
  /** Such as "macOS 15.3 (24D60), arm64, Node 22.14.0". */
  readonly system: string;
  readonly processor: string;
  readonly cores: number;
  readonly totalBytes: number;
  readonly availableBytes: number;
  /** The most that `memory` can ask for. On macOS that is more than is taken by default. */
  readonly mostBytes: number;
  readonly limitedBy: string;
  readonly otherEngines: readonly { readonly pid: number; readonly plannedBytes: number }[];
  readonly swap?: { readonly totalBytes: number; readonly usedBytes: number };
  /** Linux's transparent huge pages: always, madvise or never. */
  readonly hugePages?: string;
  /** Absent if there is none. */
  readonly descriptorLimit?: number;
}

/** Empty where the file does not exist. */
export function systemFile(path: string): Promise<string> {
  return readFile(path, "utf8").catch(() => "");
}

/** Empty if the program fails. */
export async function systemProgram(path: string, args: readonly string[]): Promise<string> {
  const options = { env: { LC_ALL: "C" }, timeout: 3000 };
  return (await promisify(execFile)(path, args, options).catch(() => ({ stdout: "" }))).stdout;
}

export async function examineMachine(): Promise<MachineFacts> {
  const { bytes, mostBytes, source, otherEngines } = await availableMemory();
  return {
    system: `${await operatingSystem()}, ${process.arch}, Node ${process.versions.node}`,
    processor: cpus()[0]?.model.trim() || process.arch,
    cores: availableParallelism(),
    totalBytes: totalmem(),
    availableBytes: bytes,
    mostBytes,
    limitedBy: source,
    otherEngines: otherEngines.map(({ pid, plannedBytes }) => ({ pid, plannedBytes })),
    swap: await swap(),
    hugePages: /\[(\w+)\]/.exec(await systemFile("/sys/kernel/mm/transparent_hugepage/enabled"))?.[1],
    // Node raises its own limit as it starts, and a child inherits that.
    descriptorLimit: Number(await systemProgram("/bin/sh", ["-c", "ulimit -n"])) || undefined,
  };
}

async function operatingSystem(): Promise<string> {
  const versions = process.platform === "darwin" ? await systemProgram("/usr/bin/sw_vers", []) : "";
  const [, version, build] = /ProductVersion:\s*(\S+).*BuildVersion:\s*(\S+)/s.exec(versions) ?? [];
  return version ? `macOS ${version} (${build})` : `${type()} ${release()}`;
}

async function swap(): Promise<MachineFacts["swap"]> {
  if (process.platform === "darwin") {
    const found = /total = ([\d.]+)M\s+used = ([\d.]+)M/.exec(
      await systemProgram("/usr/sbin/sysctl", ["vm.swapusage"]),
    );
    return found ? { totalBytes: Number(found[1]) * 2 ** 20, usedBytes: Number(found[2]) * 2 ** 20 } : undefined;
  }
  const found = /^SwapTotal:\s+(\d+).*^SwapFree:\s+(\d+)/ms.exec(await systemFile("/proc/meminfo"));
  if (!found) return undefined;
  return { totalBytes: Number(found[1]) * 1024, usedBytes: (Number(found[1]) - Number(found[2])) * 1024 };
}
