import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createCpuBackend } from "./index.ts";

test.runIf(process.platform === "linux")("resident memory is locked until it is freed, and no other", async () => {
  const lockedKiB = () => Number(/VmLck:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1]);
  await using backend = createCpuBackend({ threads: 1 });
  const limitKiB = execFileSync("sh", ["-c", "ulimit -l"], { encoding: "utf8" }).trim();
  expect(backend.lockableBytes).toBe(limitKiB === "unlimited" ? Infinity : 1024 * limitKiB);

  const before = lockedKiB();
  backend.allocate(65536);
  const resident = backend.allocate(65536, { resident: true });
  expect(lockedKiB() - before).toBe(64);
  resident.free();
  expect(lockedKiB()).toBe(before);
});
