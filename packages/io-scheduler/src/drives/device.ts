import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";

/**
 * Equal for two paths on one physical device, until it is plugged in again. Linux looks through partitions, and through
 * encrypted and logical volumes that lie on one disk. Other volumes (APFS, Btrfs, ZFS) each count as a device.
 */
export async function deviceOf(path: string): Promise<string> {
  const { dev } = await stat(path, { bigint: true });
  if (process.platform !== "linux") return `${dev}`;
  const major = ((dev >> 8n) & 0xfffn) | ((dev >> 32n) & 0xfffff000n);
  const minor = (dev & 0xffn) | ((dev >> 12n) & 0xffffff00n);
  // /sys knows nothing of a file system without a block device, and a container may have no /sys.
  return diskUnder(`/sys/dev/block/${major}:${minor}`).catch(() => `${major}:${minor}`);
}

/** The `major:minor` of the disk that holds a block device, given the device's folder in /sys. */
export async function diskUnder(sysFolder: string): Promise<string> {
  const folder = await realpath(sysFolder);
  const entries = await readdir(folder);
  if (entries.includes("partition")) return diskUnder(join(folder, ".."));
  const below = entries.includes("slaves") ? await readdir(join(folder, "slaves")) : [];
  const disks = new Set(await Promise.all(below.map((name) => diskUnder(join(folder, "slaves", name)))));
  return disks.size === 1 ? [...disks][0] : (await readFile(join(folder, "dev"), "utf8")).trim();
}
