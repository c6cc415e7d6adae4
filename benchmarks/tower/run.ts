// Times the vision tower at the release's size, with synthetic weights. See README.md.
import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { parseArgs } from "node:util";
import { EngineStore } from "@k3-engine/expert-store/internal";
import { type BackendName, openBackend } from "@k3-engine/moe-runtime";
import { TowerRunner } from "../../packages/moe-runtime/src/engine/tower-runner.ts";
import { gridOf } from "../../packages/moe-runtime/src/images/preprocess.ts";
import { imageBytesOf } from "../../packages/moe-runtime/src/memory/footprint.ts";
import { syntheticTower, towerWith } from "../../tools/vision.ts";

const A4_INCHES = [210 / 25.4, 297 / 25.4];

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    dpi: { type: "string", default: "96,150,300" },
    runs: { type: "string", default: "3" },
    layers: { type: "string", default: "27" },
  },
});
const layers = Number(flags.layers);
const tower = towerWith({
  init_pos_emb_height: 64,
  init_pos_emb_width: 64,
  vt_hidden_size: 1024,
  vt_intermediate_size: 4096,
  qkv_hidden_size: 1536,
  vt_num_attention_heads: 12,
  vt_num_hidden_layers: layers,
  text_hidden_size: 7168,
});
const megabytes = (bytes: number): string => `${Math.round(bytes / 1e6)} MB`;

const folder = await mkdtemp(join(tmpdir(), "k3-tower-"));
try {
  await pipeline(syntheticTower(tower), createWriteStream(join(folder, "model.safetensors"), { flush: true }));
  await using backend = await openBackend((positionals[0] ?? "cpu") as BackendName);
  await using runner = new TowerRunner(tower, backend, (layout) => EngineStore.open(folder, layout));
  const [idleBytes, freeBytes] = [process.memoryUsage.rss(), backend.card?.freeBytes ?? 0];
  console.log(`${backend.name}, ${layers} layers of synthetic weights, read from disk in every run\n`);
  console.log(
    "| A4 at | Tokens | Seconds, each run | TFLOP/s, best | Planned | Host, peak above idle | GPU, peak | Rows |",
  );
  console.log("| --- | ---: | --- | ---: | ---: | ---: | ---: | --- |");
  for (const dpi of flags.dpi.split(",").map(Number)) {
    const [width, height] = A4_INCHES.map((inches) => Math.round(inches * dpi));
    const data = new Uint8Array(width * height * 3).map((_, i) => Math.imul(i, 0x9e3779b1) >>> 24);
    const grid = gridOf({ width, height }, tower.pixels);
    const [seconds, digests]: [number[], Set<string>] = [[], new Set()];
    let gpuBytes = 0;
    const onProgress = (): void => {
      gpuBytes = Math.max(gpuBytes, freeBytes - (backend.card?.freeBytes ?? 0));
    };
    while (seconds.length < Number(flags.runs)) {
      const startMs = performance.now();
      const rows = await runner.run({ width, height, data }, grid, { onProgress });
      seconds.push((performance.now() - startMs) / 1000);
      if (rows.some((value) => !Number.isFinite(value))) throw new Error("Expected finite rows.");
      digests.add(createHash("sha256").update(rows).digest("hex").slice(0, 8));
    }
    const patches = 4 * grid.tokens;
    const flop = patches * (layers * (29_360_128 + 6144 * patches) + 24_272_896);
    const cells = [
      `${dpi} dpi`,
      grid.tokens,
      seconds.map((each) => each.toFixed(2)).join(", "),
      (flop / 1e12 / Math.min(...seconds)).toFixed(2),
      megabytes(imageBytesOf(tower, grid.tokens)),
      megabytes(1024 * process.resourceUsage().maxRSS - idleBytes),
      megabytes(gpuBytes),
      [...digests].join(", "),
    ];
    console.log(`| ${cells.join(" | ")} |`);
  }
} finally {
  await rm(folder, { recursive: true });
}
