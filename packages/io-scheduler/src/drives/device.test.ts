import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { deviceOf, diskUnder } from "./device.ts";

test("folders on one file system share a device, and a link counts as its target", async () => {
  const [a, b] = [scratchFolder(), scratchFolder()];
  symlinkSync("/dev", join(a, "link"));
  expect(await deviceOf(a)).toBe(await deviceOf(b));
  expect(await deviceOf(join(a, "link"))).not.toBe(await deviceOf(a));
  await expect(deviceOf(join(a, "none"))).rejects.toThrow("ENOENT");
});

test("partitions and volumes on one disk are that disk; loop devices and arrays are their own", async () => {
  const sys = scratchFolder();
  const devices = [
    ["nvme0n1", "259:0", "259:0"],
    ["nvme0n1/p1", "259:1", "259:0"],
    ["nvme0n1/p2", "259:2", "259:0"],
    ["loop0", "7:0", "7:0"],
    ["loop1", "7:1", "7:1"],
    ["dm-0", "254:0", "259:0", ["nvme0n1/p1", "nvme0n1/p2"]],
    ["md0", "9:0", "9:0", ["loop0", "loop1"]],
  ];
  for (const [name, number, disk, below = []] of devices) {
    mkdirSync(join(sys, name, name.includes("/") ? "" : "slaves"), { recursive: true });
    writeFileSync(join(sys, name, "dev"), `${number}\n`);
    if (name.includes("/")) writeFileSync(join(sys, name, "partition"), "1\n");
    for (const [i, other] of below.entries()) symlinkSync(join(sys, other), join(sys, name, "slaves", `${i}`));
    symlinkSync(join(sys, name), join(sys, number));
    expect(await diskUnder(join(sys, number)), name).toBe(disk);
  }
});
