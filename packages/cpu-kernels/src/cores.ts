import { spawnSync } from "node:child_process";
import { availableParallelism } from "node:os";

/** Every operation waits for its slowest thread, so a Mac's efficiency cores would hold the others back. */
export function defaultThreads(): number {
  if (process.platform !== "darwin") return availableParallelism();
  const facts = spawnSync("/usr/sbin/sysctl", ["hw"], { encoding: "utf8" }).stdout ?? "";
  let cores = 0;
  for (const [, level, count] of facts.matchAll(/^hw\.perflevel(\d+)\.physicalcpu: (\d+)$/gm)) {
    // Level 0 is the fastest, and a chip may have a second kind of fast core.
    if (level === "0" || facts.includes(`hw.perflevel${level}.name: Performance`)) cores += Number(count);
  }
  return cores || availableParallelism();
}
