import { expect, test } from "vitest";
import { mountOf, rateTraps, typeTraps } from "./traps.ts";

test("finds the mount of a path in Linux's table", () => {
  const table = [
    "/dev/vda / ext4 rw 0 0",
    "/dev/sdb1 /mnt/my\\040ssd ext4 rw 0 0",
    "/dev/sdc1 /mnt/my\\040ssd exfat rw 0 0",
  ].join("\n");
  expect(mountOf("/mnt/my ssd/k3", table)).toEqual({ point: "/mnt/my ssd", type: "exfat" });
  expect(mountOf("/mnt/my ssd2", table)).toEqual({ point: "/", type: "ext4" });
});

test("finds it in the output of macOS's mount", () => {
  const table = "/dev/disk3s1s1 on / (apfs, sealed, local)\n//me@nas/k3 on /Volumes/My NAS (smbfs, nodev)\n";
  expect(mountOf("/Volumes/My NAS", table)?.type).toBe("smbfs");
  expect(mountOf("/Users/me", table)?.type).toBe("apfs");
});

test("names the traps, and none for a good drive", () => {
  const traps = { exfat: /journal/, msdos: /4 GB/, nfs4: /network/, fuseblk: /FUSE/, macfuse: /FUSE/, tmpfs: /memory/ };
  for (const [type, trap] of Object.entries(traps)) expect(typeTraps(type)).toEqual([expect.stringMatching(trap)]);
  expect(["ext4", "apfs", "xfs", undefined].flatMap(typeTraps)).toEqual([]);
  expect([0.94e9, 3e9, undefined].map((rate) => rateTraps(rate).length)).toEqual([1, 0, 0]);
});
