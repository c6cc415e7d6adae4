import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { macFootprint } from "@k3-engine/io-scheduler/internal";

/** A process's start time tells it from a later one with the same id. */
export async function inspectProcess(pid: number): Promise<{ started: string; heldBytes: number } | undefined> {
  try {
    if (process.platform === "linux") {
      const [stat, status] = await Promise.all(
        ["stat", "status"].map((file) => readFile(`/proc/${pid}/${file}`, "utf8")),
      );
      const kibibytes = /^VmRSS:\s+(\d+)/m.exec(status)?.[1];
      // A process that has ended and is not reaped yet has no memory.
      if (!kibibytes) return undefined;
      return { started: stat.slice(stat.lastIndexOf(")") + 2).split(" ")[19], heldBytes: 1024 * Number(kibibytes) };
    }
    const { stdout } = await promisify(execFile)("/bin/ps", ["-o", "rss=,lstart=", "-p", `${pid}`], {
      env: { LC_ALL: "C" },
    });
    const [kibibytes, ...started] = stdout.trim().split(/\s+/);
    // The resident set leaves out Metal's buffers.
    return { started: started.join(" "), heldBytes: macFootprint(pid) ?? 1024 * Number(kibibytes) };
  } catch {
    return undefined;
  }
}
