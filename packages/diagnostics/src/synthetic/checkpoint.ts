// Writes checkpoints of random weights in the layout of K3's release, to measure and test without 1.5 TB of weights.
import { createWriteStream } from "node:fs";
import { mkdir, readdir, rm, stat, statfs, truncate, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { RequestError } from "@k3-engine/moe-runtime";
import type { Architecture } from "@k3-engine/moe-runtime/internal";
import { architectureOf, configOf, gigabytes, type Shape, weightsIn } from "@k3-engine/moe-runtime/internal";
import { syntheticTokenizer } from "./tokenizer.ts";
import { byteLengthOf, bytesOf, expertTensors, type SyntheticTensor, trunkTensors } from "./values.ts";

export interface SyntheticOptions {
  /** The same seed and shape give the same bytes. Default: 0. */
  readonly seed?: number;
  /** Writes only the headers, and leaves the weights as holes: they read as zeros, and take no space. */
  readonly sparse?: boolean;
  readonly signal?: AbortSignal;
  onProgress?(progress: { bytesWritten: number; totalBytes: number }): void;
}

const TYPE_ORDER = ["F32", "BF16", "U8"];
const PROBE_BYTES = 64 * 2 ** 20;

/** Writes a checkpoint into a new or empty folder. */
export async function writeSyntheticCheckpoint(
  folder: string,
  shape: Shape,
  { seed = 0, sparse = false, signal, onProgress }: SyntheticOptions = {},
): Promise<void> {
  const config = { model_type: "kimi_k3", synthetic: sparse ? { sparse } : { seed }, text_config: configOf(shape) };
  const shards = shardsOf(await architectureOf(config, "The requested shape", async () => []));
  const totalBytes = bytesIn(shards.flat());
  await expectEmpty(folder);
  await (sparse ? expectHoles(folder) : expectRoom(folder, totalBytes));

  const weightMap: Record<string, string> = {};
  let bytesWritten = 0;
  function* contents(tensors: SyntheticTensor[]): Generator<Uint8Array> {
    yield headerOf(tensors);
    for (const tensor of tensors) {
      for (const bytes of bytesOf(tensor, seed)) {
        yield bytes;
        bytesWritten += bytes.length;
        onProgress?.({ bytesWritten, totalBytes });
      }
    }
  }
  for (const [index, tensors] of shards.entries()) {
    const file = `model-${String(index + 1).padStart(5, "0")}-of-${String(shards.length).padStart(6, "0")}.safetensors`;
    for (const { name } of tensors) weightMap[name] = file;
    const path = join(folder, file);
    if (sparse) {
      const header = headerOf(tensors);
      await writeFile(path, header, { signal });
      await truncate(path, header.length + bytesIn(tensors));
      bytesWritten += bytesIn(tensors);
      onProgress?.({ bytesWritten, totalBytes });
    } else {
      await pipeline(contents(tensors), createWriteStream(path), { signal });
    }
  }

  const tokenizer = syntheticTokenizer(config.text_config.vocab_size);
  const writeJson = (file: string, value: object): Promise<void> =>
    writeFile(join(folder, file), `${JSON.stringify(value, null, 2)}\n`);
  await writeFile(join(folder, "tiktoken.model"), tokenizer.ranks);
  await writeJson("tokenizer_config.json", tokenizer.config);
  await writeJson("generation_config.json", { eos_token_id: tokenizer.stopToken });
  await writeJson("model.safetensors.index.json", { metadata: { total_size: totalBytes }, weight_map: weightMap });
  // Last, so that an interrupted folder is not taken for a checkpoint.
  await writeJson("config.json", config);
}

/** A shard for each layer and one for the rest, each ordered as the release is: by type, then by name as text. */
function shardsOf({ embedding, layers, output, experts }: Architecture): SyntheticTensor[][] {
  const trunk = (tree: unknown): SyntheticTensor[] => weightsIn(tree).flatMap(trunkTensors);
  const routed = (layer: number): SyntheticTensor[] =>
    Array.from({ length: experts.layers.includes(layer) ? experts.count : 0 }, (_, expert) =>
      expertTensors(experts, layer, expert),
    ).flat();
  return [...layers.map((tree, layer) => [...trunk(tree), ...routed(layer)]), trunk([embedding, output])].map(
    (tensors) =>
      tensors.sort((a, b) => TYPE_ORDER.indexOf(a.dtype) - TYPE_ORDER.indexOf(b.dtype) || (a.name < b.name ? -1 : 1)),
  );
}

export function bytesIn(tensors: readonly SyntheticTensor[]): number {
  return tensors.reduce((sum, tensor) => sum + byteLengthOf(tensor), 0);
}

export function headerOf(tensors: readonly SyntheticTensor[]): Uint8Array {
  let end = 0;
  const entries = tensors.map((tensor) => {
    const start = end;
    end += byteLengthOf(tensor);
    return [tensor.name, { dtype: tensor.dtype, shape: tensor.shape, data_offsets: [start, end] }];
  });
  const json = JSON.stringify(Object.fromEntries(entries));
  const header = Buffer.alloc(8 + Math.ceil(json.length / 8) * 8, " ");
  header.writeBigUInt64LE(BigInt(header.length - 8));
  header.write(json, 8);
  return header;
}

async function expectEmpty(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true }).catch((cause: NodeJS.ErrnoException) => {
    throw new RequestError(`Cannot make the folder ${folder} (${cause.code}). Name a new or empty folder.`, { cause });
  });
  if ((await readdir(folder)).length > 0) {
    throw new RequestError(`${folder} is not empty, and nothing in it was changed. Name a new or empty folder.`);
  }
}

/** Without holes, as on exFAT, the shards would fill the drive with zeros. */
async function expectHoles(folder: string): Promise<void> {
  const probe = join(folder, "probe");
  try {
    await writeFile(probe, "k3");
    await truncate(probe, PROBE_BYTES);
    const usedBytes = 512 * (await stat(probe)).blocks;
    if (usedBytes < PROBE_BYTES / 2) return;
    throw new RequestError(
      `The file system of ${folder} has no sparse files: a hole of ${PROBE_BYTES} bytes took ${usedBytes}. ` +
        "Use a folder on ext4, XFS, Btrfs or APFS.",
    );
  } finally {
    await rm(probe, { force: true });
  }
}

async function expectRoom(folder: string, totalBytes: number): Promise<void> {
  const { bavail, bsize } = await statfs(folder);
  if (bavail * bsize < totalBytes) {
    throw new RequestError(
      `This shape needs ${gigabytes(totalBytes)}, and ${folder} has ${gigabytes(bavail * bsize)} free. ` +
        "Ask for fewer layers or experts, or use another drive.",
    );
  }
}
