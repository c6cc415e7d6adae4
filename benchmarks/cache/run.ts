// Hit rates of the expert cache beside LRU:  npx tsx benchmarks/cache/run.ts [FOLDER_OF_REAL_ROUTES]
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { cacheHits, lruHits, readRoutes } from "./replay.ts";

const K3 = { layers: 92, experts: 896, perToken: 16 };
const synthetic = fileURLToPath(new URL("../../fixtures/routes", import.meta.url));
const real = process.argv[2];
const traces = [
  { folder: synthetic, file: "k3-synthetic-512.u16", shape: K3, capacities: [460, 920, 2300, 3700] },
  { folder: real, file: "k3-real-12.u16", shape: K3, capacities: [460, 920, 2300, 3700] },
  {
    folder: real,
    file: "kimi-linear-real-300.u16",
    shape: { layers: 26, experts: 256, perToken: 8 },
    capacities: [130, 460, 920, 2300],
  },
];

console.log("| Routes | Experts held | k3 | LRU |\n| --- | ---: | ---: | ---: |");
for (const { folder, file, shape, capacities } of traces.filter(({ folder }) => folder)) {
  const routes = readRoutes(join(folder, file), shape);
  for (const capacity of capacities) {
    const shares = [cacheHits, lruHits].map((hits) => `${(100 * hits(routes, capacity)).toFixed(1)}%`);
    console.log(`| ${file} | ${capacity} | ${shares.join(" | ")} |`);
  }
}
