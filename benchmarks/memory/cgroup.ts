// A memory limit that the kernel enforces, for one command.
import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export interface Limit extends Disposable {
  /** Runs the rest of its arguments under the limit. */
  readonly wrapper: readonly string[];
}

export function memoryLimit(bytes: number): Limit {
  if (process.platform !== "linux") throw new Error("A cgroup limit needs Linux.");
  const own = /^\d+:memory:(.*)$/m.exec(readFileSync("/proc/self/cgroup", "utf8"))?.[1];
  if (own === undefined) {
    // Under cgroup v2 a group with processes cannot have limited children, so systemd has to make one.
    const user = process.getuid?.() === 0 ? [] : ["--user"];
    const limits = ["-p", `MemoryMax=${bytes}`, "-p", "MemorySwapMax=0"];
    return { wrapper: ["systemd-run", ...user, "--scope", "--quiet", ...limits], [Symbol.dispose]: () => {} };
  }
  // Below our own group, so that its limits go on holding.
  const group = join("/sys/fs/cgroup/memory", own, `k3-bench-${process.pid}`);
  mkdirSync(group);
  for (const file of ["memory.limit_in_bytes", "memory.memsw.limit_in_bytes"]) {
    if (existsSync(join(group, file))) writeFileSync(join(group, file), `${bytes}`);
  }
  return {
    wrapper: ["sh", "-c", 'echo $$ > "$0" && exec "$@"', join(group, "cgroup.procs")],
    [Symbol.dispose]: () => rmdirSync(group),
  };
}
