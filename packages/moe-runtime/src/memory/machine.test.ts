import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { repository, scratchFolder } from "../../../../tools/test-data.ts";
import { availableMemory } from "./machine.ts";

const MEMINFO = { "proc/meminfo": "MemTotal: 200000000 kB\nMemFree: 1000 kB\nMemAvailable:   100000000 kB\n" };

function machine(files) {
  const root = scratchFolder();
  for (const [file, text] of Object.entries({ ...MEMINFO, ...files })) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), text);
  }
  return root;
}

/** In GB, without the margin and without this process's own memory. */
const room = ({ bytes }, margin) => (bytes / (1 - margin) - process.memoryUsage.rss()) / 1e9;

test("without a cgroup limit it is what the kernel calls available", async () => {
  const found = await availableMemory({
    root: machine({ "proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/memory.max": "max\n" }),
  });
  expect(room(found, 0.08)).toBeCloseTo(102.4, 1);
});

test.each([
  {
    "proc/self/cgroup": "0::/user/job\n",
    "sys/fs/cgroup/user/job/memory.max": "64000000000\n",
    "sys/fs/cgroup/user/memory.high": "16000000000\n",
    "sys/fs/cgroup/user/memory.current": "5000000000\n",
    "sys/fs/cgroup/user/memory.stat": "anon 2000000000\ninactive_file 2000000000\nactive_file 1000000000\n",
  },
  {
    "proc/self/cgroup": "5:cpu:/docker/1\n4:memory:/docker/1\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "16000000000\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "5000000000\n",
    "sys/fs/cgroup/memory/memory.stat": "inactive_file 1\ntotal_inactive_file 3000000000\n",
  },
])("the tightest cgroup counts, less what it holds other than cached files", async (files) => {
  const found = await availableMemory({ root: machine(files) });
  expect(room(found, 0.05)).toBeCloseTo(14, 1);
  expect(found.source).toMatch(/cgroup/);
});

test("another engine's plan is set aside until it dies", async () => {
  const program = `const { announceEngine } = await import("./packages/moe-runtime/src/memory/engines.ts");
    await announceEngine(60e9); console.log("up"); setInterval(() => {}, 1000);`;
  const other = spawn(process.execPath, ["--import", "tsx", "--input-type=module", "-e", program], { cwd: repository });
  onTestFinished(() => void other.kill("SIGKILL"));
  await once(other.stdout, "data");
  const beside = await availableMemory({ root: machine({}) });
  expect(beside.otherEngines).toMatchObject([{ pid: other.pid, plannedBytes: 60e9 }]);
  expect(room(beside, 0.08)).toBeCloseTo(42.5, 0);

  other.kill("SIGKILL");
  await once(other, "exit");
  expect((await availableMemory({ root: machine({}) })).otherEngines).toEqual([]);
});
