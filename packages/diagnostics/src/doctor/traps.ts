// File systems and links that make a fast drive slow, or unsafe.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { systemFile, systemProgram } from "./machine.ts";

interface Mount {
  readonly point: string;
  readonly type: string;
}

const IN_MEMORY = /^(tmpfs|ramfs)$/;
const TRAPS: readonly (readonly [RegExp, string])[] = [
  [/^exfat$/, "exFAT has no journal and no links, so an unplug can damage it. Prefer APFS, ext4 or XFS."],
  [/^(vfat|msdos)$/, "FAT32 holds no file of 4 GB, so neither shards nor copies fit. Format it as APFS, ext4 or XFS."],
  [
    /^(nfs\d?|cifs|smb\w*|afpfs|webdav|ceph|lustre|9p|virtiofs)$/,
    "This is a network or shared mount, where each read waits for another system. Use a local drive.",
  ],
  [/fuse/, "FUSE passes each read through a program, which is slow and may cache it. Use a native file system."],
  [IN_MEMORY, "This folder lies in memory, which its files take from the trunk and the cache. Use a drive."],
];
/** A 10 Gb/s USB link delivers 0.94 GB/s, whatever drive is behind it. */
const USB_BYTES_PER_SECOND = 1.1e9;

/** `table` is Linux's /proc/self/mounts, or what `mount` prints on macOS. */
export function mountOf(realPath: string, table: string): Mount | undefined {
  let best: Mount | undefined;
  for (const line of table.split("\n")) {
    const [, escaped, type] = /^.+? on (\/.*) \((\w+)[,)]/.exec(line) ?? /^\S+ (\/\S*) (\S+) /.exec(line) ?? [];
    if (!escaped) continue;
    const point = escaped.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
    // A later mount on the same point hides the earlier one.
    const holdsPath = join(realPath, "/").startsWith(join(point, "/"));
    if (holdsPath && point.length >= (best?.point.length ?? 0)) best = { point, type };
  }
  return best;
}

export function rateTraps(bytesPerSecond: number | undefined): string[] {
  if (bytesPerSecond === undefined || bytesPerSecond >= USB_BYTES_PER_SECOND) return [];
  return ["This is the rate of USB, SATA or a busy drive. NVMe on PCIe or Thunderbolt is several times as fast."];
}

export function isMemory(type = ""): boolean {
  return IN_MEMORY.test(type);
}

export function typeTraps(type: string | undefined): string[] {
  return TRAPS.flatMap(([pattern, trap]) => (type && pattern.test(type) ? [trap] : []));
}

export async function examineFileSystem(realPath: string): Promise<{ fileSystem?: string; traps: string[] }> {
  const isMac = process.platform === "darwin";
  const mount = mountOf(realPath, await (isMac ? systemProgram("/sbin/mount", []) : systemFile("/proc/self/mounts")));
  const traps = typeTraps(mount?.type);
  if (isMac && mount && ![realPath, mount.point].some((path) => existsSync(join(path, ".metadata_never_index")))) {
    if ((await systemProgram("/usr/bin/mdutil", ["-s", mount.point])).includes("Indexing enabled")) {
      traps.push("Spotlight indexes this volume, and competes for it. Exclude the folder in Spotlight's settings.");
    }
  }
  return { fileSystem: mount?.type, traps };
}
