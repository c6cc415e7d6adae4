// What the operating system can tell about where a benchmark's bytes came from.
import { readFileSync, statfsSync, statSync } from "node:fs";

/** Linux counts in these, whatever the device's own sector size. */
const SECTOR_BYTES = 512;
const TMPFS = 0x01021994;
const RAMFS = 0x858458f6;

/** Newer kernels accept direct reads from tmpfs, so the reader's report cannot tell. */
export function isInMemory(path: string): boolean {
  return process.platform === "linux" && [TMPFS, RAMFS].includes(statfsSync(path).type);
}

/** The file that counts reads of the block device under `path`. macOS has none, nor have btrfs, ZFS and overlays. */
export function counterOf(path: string): string | undefined {
  const { dev } = statSync(path, { bigint: true });
  const counter = `/sys/dev/block/${(dev >> 8n) & 0xfffn}:${(dev & 0xffn) | ((dev >> 12n) & 0xfff00n)}/stat`;
  try {
    // Some virtual machines show the file and never count.
    return deliveredBytes(counter) > 0 ? counter : undefined;
  } catch {
    return undefined;
  }
}

/** To all processes, since the device appeared. */
export function deliveredBytes(counter: string): number {
  return SECTOR_BYTES * Number(readFileSync(counter, "utf8").trim().split(/\s+/)[2]);
}
