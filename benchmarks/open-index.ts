// How long it takes, and how much memory, to open a checkpoint with Kimi K3's index and all its shard headers.
// Usage: pnpm tsx benchmarks/open-index.ts RELEASE_DATA [LAYERS]
// RELEASE_DATA holds config.json, model.safetensors.index.json.gz, shards.json and headers/ (shards 1, 2, 4 and 94).
// The shards are sparse files, rebuilt for every layer from those headers. They were just written, so they are cached.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { openStore, type TensorNeed } from "../packages/expert-store/src/index.ts";

type Header = Record<string, { dtype: string; shape: number[]; data_offsets: [number, number] }>;

/** What the measured process asks for. */
interface Plan {
  tensors: TensorNeed[];
  layers: number[];
  count: number;
  /** Named from after the expert's number. */
  parts: TensorNeed[];
}

const INDEX = "model.safetensors.index.json";
const LIMIT_SECONDS = 5;
const LIMIT_MEGABYTES = 500;

const expertPrefix = (layer: number, expert: number): string =>
  `language_model.model.layers.${layer}.block_sparse_moe.experts.${expert}.`;

function needsOf(header: Header): TensorNeed[] {
  return Object.entries(header).map(([name, { dtype, shape }]) => ({ name, dtypes: [dtype], shape }));
}

/** The vision shards have no sample header, so their tensors get made-up shapes. */
function visionHeader(names: string[]): Header {
  return Object.fromEntries(names.map((name, i) => [name, { dtype: "U8", shape: [1], data_offsets: [i, i + 1] }]));
}

function writeShard(path: string, header: Header): number {
  const json = JSON.stringify(header);
  const text = Buffer.from(json.padEnd(Math.ceil(json.length / 8) * 8));
  writeFileSync(path, Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(text.length)).buffer), text]));
  const size = 8 + text.length + Math.max(...Object.values(header).map((entry) => entry.data_offsets[1]));
  truncateSync(path, size);
  return size;
}

function buildCheckpoint(release: string, folder: string, layerLimit: number): Plan {
  const unzip = (file: string): Buffer => gunzipSync(readFileSync(join(release, file)));
  const config = JSON.parse(readFileSync(join(release, "config.json"), "utf8")).text_config;
  const shards: { name: string; bytes: number }[] = JSON.parse(readFileSync(join(release, "shards.json"), "utf8"));
  const index = unzip(`${INDEX}.gz`);
  writeFileSync(join(folder, INDEX), index);
  const entries = Object.entries(JSON.parse(index.toString()).weight_map);
  const sample = (rank: number): string => unzip(`headers/${shards[rank].name}.head.gz`).subarray(8).toString();

  const plan: Plan = { tensors: [], layers: [], count: config.num_experts, parts: [] };
  // Shard number n + 1 holds layer n. After the layers come the embedding's shard and two of the vision model.
  for (const [rank, { name, bytes }] of shards.entries()) {
    const isLayer = rank < config.num_hidden_layers;
    if (isLayer && rank >= layerLimit) continue;
    const isVision = rank > config.num_hidden_layers;
    const hasExperts = isLayer && rank >= config.first_k_dense_replace;
    const like = hasExperts ? (config.linear_attn_config.full_attn_layers.includes(rank + 1) ? 3 : 1) : rank;
    const header: Header = isVision
      ? visionHeader(entries.filter(([, shard]) => shard === name).map(([tensor]) => tensor))
      : JSON.parse(sample(like).replaceAll(`.layers.${like}.`, `.layers.${rank}.`));
    const size = writeShard(join(folder, name), header);
    if (!isVision && size !== bytes) throw new Error(`Expected to rebuild ${name} with ${bytes} bytes, got ${size}.`);

    const needs = needsOf(header);
    plan.tensors.push(...needs.filter((need) => !need.name.includes(".experts.")));
    if (!hasExperts) continue;
    plan.layers.push(rank);
    const prefix = expertPrefix(rank, 0);
    plan.parts = needs
      .filter((need) => need.name.startsWith(prefix))
      .map((need) => ({ ...need, name: need.name.slice(prefix.length) }));
  }
  return plan;
}

async function measure(folder: string): Promise<void> {
  const { tensors, layers, count, parts }: Plan = JSON.parse(readFileSync(join(folder, "plan.json"), "utf8"));
  const partsOf = (layer: number, expert: number): TensorNeed[] =>
    parts.map(({ name, dtypes, shape }) => ({ name: expertPrefix(layer, expert) + name, dtypes, shape }));
  const startMs = performance.now();
  const store = await openStore(folder, { tensors, experts: { layers, count, parts: partsOf } });
  const seconds = (performance.now() - startMs) / 1000;
  const megabytes = peakResidentBytes() / 1e6;
  await store[Symbol.asyncDispose]();

  const checked = tensors.length + layers.length * count * parts.length;
  console.log(`${checked} tensors checked in ${seconds.toFixed(2)} s (limit ${LIMIT_SECONDS} s)`);
  console.log(
    `Peak resident memory ${megabytes.toFixed(0)} MB (limit ${LIMIT_MEGABYTES} MB), TypeScript loader included`,
  );
  if (seconds >= LIMIT_SECONDS || megabytes >= LIMIT_MEGABYTES) process.exitCode = 1;
}

function peakResidentBytes(): number {
  if (process.platform !== "linux") return process.resourceUsage().maxRSS * 1024;
  // Linux starts a child's maxRSS at its parent's.
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))?.[1]) * 1024;
}

const [first, second] = process.argv.slice(2);
if (first === "--measure") {
  await measure(second);
} else if (first === undefined) {
  console.error("Usage: pnpm tsx benchmarks/open-index.ts RELEASE_DATA [LAYERS]");
  process.exitCode = 2;
} else {
  const [folder, cache] = [0, 1].map(() => mkdtempSync(join(tmpdir(), "k3-open-index-")));
  try {
    writeFileSync(
      join(folder, "plan.json"),
      JSON.stringify(buildCheckpoint(first, folder, Number(second ?? Infinity))),
    );
    const args = [...process.execArgv, fileURLToPath(import.meta.url), "--measure", folder];
    for (const start of ["The first start", "The next"]) {
      console.log(`${start}:`);
      const env = { ...process.env, XDG_CACHE_HOME: cache };
      if (spawnSync(process.execPath, args, { stdio: "inherit", env }).status !== 0) process.exitCode = 1;
    }
  } finally {
    for (const path of [folder, cache]) rmSync(path, { recursive: true });
  }
}
