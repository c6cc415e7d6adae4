// Small checkpoints whose every byte follows from a seed.
import { createCipheriv, createHash } from "node:crypto";
import {
  closeSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  statSync,
  truncateSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import type { Extent } from "@k3-engine/io-scheduler";
import type { StoreLayout, TensorNeed } from "../index.ts";

export const LAYERS = [1, 2, 3];
export const EXPERTS = 12;
export const EXPERT_BYTES = 20_000;
export const SLOT_BYTES = 24_576;
export const ROWS = 300;
export const ROW_BYTES = 200;

const need = (name: string, ...shape: number[]): TensorNeed => ({ name, dtypes: ["U8"], shape });

export const layout: StoreLayout = {
  tensors: [need("embedding", ROWS, ROW_BYTES), need("head", 9000)],
  tables: ["embedding"],
  experts: { layers: LAYERS, count: EXPERTS, parts: (layer, expert) => [need(`${layer}.${expert}`, EXPERT_BYTES)] },
};

export function noise(name: string, byteLength: number, seed = 1): Buffer {
  const key = createHash("md5").update(`${seed} ${name}`).digest();
  return createCipheriv("aes-128-ctr", key, key).update(Buffer.alloc(byteLength));
}

/** A file of this header and so many zeros. */
export function safetensors(header: string, dataBytes: number): Buffer {
  const length = Buffer.alloc(8);
  length.writeUInt32LE(Buffer.byteLength(header));
  return Buffer.concat([length, Buffer.from(header), Buffer.alloc(dataBytes)]);
}

/** Shard 0 holds the trunk, and shard n layer n. `padding` lengthens the headers. Returns where each tensor lies. */
export function writeCheckpoint(
  folder: string,
  seed = 1,
  padding = 0,
): Record<string, { path: string; offset: number }> {
  mkdirSync(folder, { recursive: true });
  const ofLayer = (layer: number): TensorNeed[] =>
    Array.from({ length: EXPERTS }, (_, expert) => layout.experts.parts(layer, expert)[0]);
  const places: Record<string, { path: string; offset: number }> = {};
  const shardOf: Record<string, string> = {};
  for (const [shard, needs] of [layout.tensors, ...LAYERS.map(ofLayer)].entries()) {
    const file = `model-${shard}.safetensors`;
    const header: Record<string, { dtype: string; shape: unknown; data_offsets: number[] }> = {};
    let end = 0;
    const contents = needs.map(({ name, shape }) => {
      const byteLength = (shape as number[]).reduce((product, size) => product * size);
      header[name] = { dtype: "U8", shape, data_offsets: [end, end + byteLength] };
      end += byteLength;
      return noise(name, byteLength, seed);
    });
    const head = safetensors(JSON.stringify(header) + " ".repeat(padding), 0);
    writeFileSync(join(folder, file), Buffer.concat([head, ...contents]));
    for (const { name } of needs) {
      shardOf[name] = file;
      places[name] = { path: join(folder, file), offset: head.length + header[name].data_offsets[0] };
    }
  }
  writeFileSync(join(folder, "model.safetensors.index.json"), JSON.stringify({ weight_map: shardOf }));
  return places;
}

/** The same with a further shard, a sparse one, so that it is known by samples and not read whole. */
export function writeLargeCheckpoint(folder: string): { needs: StoreLayout; places: Record<string, Extent> } {
  const places = writeCheckpoint(folder);
  const byteLength = 2 ** 26;
  const head = safetensors(
    JSON.stringify({ bulk: { dtype: "U8", shape: [byteLength], data_offsets: [0, byteLength] } }),
    0,
  );
  writeFileSync(join(folder, "bulk.safetensors"), head);
  truncateSync(join(folder, "bulk.safetensors"), head.length + byteLength);
  const indexPath = join(folder, "model.safetensors.index.json");
  writeFileSync(indexPath, readFileSync(indexPath, "utf8").replace("}}", ',"bulk":"bulk.safetensors"}}'));
  return { needs: { ...layout, tensors: [...layout.tensors, need("bulk", byteLength)] }, places };
}

export function overwrite({ path, offset }: { path: string; offset: number }, bytes: Uint8Array): void {
  const descriptor = openSync(path, "r+");
  writeSync(descriptor, bytes, 0, bytes.length, offset);
  closeSync(descriptor);
}

/** Every file below a folder, with its time and a digest. */
export function snapshot(folder: string): Record<string, string> {
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" });
  const files = names.filter((name) => statSync(join(folder, name)).isFile());
  const describe = (path: string): string =>
    `${statSync(path).mtimeMs} ${createHash("md5").update(readFileSync(path)).digest("hex")}`;
  return Object.fromEntries(files.map((name) => [name, describe(join(folder, name))]));
}

export function replicaFile(drive: string, file: string): string {
  return join(drive, readdirSync(drive).find((name) => /^k3-[0-9a-f]{16}$/.test(name)) ?? "none", file);
}

/** The experts that a drive's manifest lists, as "layer.expert". */
export function listedOn(drive: string): string[] {
  const slots: number[] = JSON.parse(readFileSync(replicaFile(drive, "manifest.json"), "utf8")).body.slots;
  const experts = slots.filter((unit) => unit >= 0 && unit < LAYERS.length * EXPERTS);
  return experts.map((unit) => `${LAYERS[Math.floor(unit / EXPERTS)]}.${unit % EXPERTS}`);
}

/** A size that has room for the manifest and this many experts. */
export function sizeFor(experts: number): number {
  return (experts + 0.5) * SLOT_BYTES;
}
