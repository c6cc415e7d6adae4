// The engine on one disk, beside that disk's ceiling as fio measures it before and after. Linux only.
//   k3 bench checkpoint FOLDER --preset release layers=4 experts=192 && npx tsx benchmarks/stream.ts FOLDER
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const EXPERT_BYTES = 17_547_264;
const folder = process.argv[2];
const index = JSON.parse(readFileSync(join(folder, "model.safetensors.index.json"), "utf8")).weight_map;
const shards = new Set(
  Object.keys(index).flatMap((name) => (name.includes(".experts.") ? [join(folder, index[name])] : [])),
);

/** The best rate of random, direct, expert-sized reads into huge pages, over three queue depths. */
function ceiling(): number {
  const rates = [1, 4, 16].map((jobs) => {
    const options = {
      name: "ceiling",
      filename: [...shards].join(":"),
      rw: "randread",
      bs: EXPERT_BYTES,
      direct: 1,
      numjobs: jobs,
      runtime: 3,
      "output-format": "json",
    };
    const args = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
    const env = { ...process.env, GLIBC_TUNABLES: "glibc.malloc.hugetlb=1" };
    const output = execFileSync("fio", [...args, "--readonly", "--time_based", "--group_reporting"], {
      env,
      encoding: "utf8",
    });
    return JSON.parse(output).jobs[0].read.bw_bytes as number;
  });
  return Math.max(...rates);
}

function bench(phase: "decode" | "prefill", tokens: number): void {
  const bin = fileURLToPath(new URL("../packages/cli/bin/k3.js", import.meta.url));
  execFileSync(process.execPath, [bin, "bench", phase, folder, "--tokens", `${tokens}`], { stdio: "inherit" });
  console.log();
}

const gb = (bytes: number): string => (bytes / 1e9).toFixed(2);
const before = ceiling();
bench("decode", 32);
bench("prefill", 512);
console.log(`Disk ceiling: ${gb(before)} GB/s before, ${gb(ceiling())} GB/s after.`);
