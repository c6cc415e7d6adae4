// The tiny checkpoint in the other layouts that open, built without the code that reads them.
import { appendFileSync, copyFileSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fixture, scratchFolder } from "./test-data.ts";

/** The bytes of every tensor of the tiny checkpoint, in the order in which they lie in its shards. */
export function tinyTensors(): Map<string, Buffer> {
  const shards = readdirSync(fixture("tiny")).filter((file) => file.endsWith(".safetensors"));
  return new Map(
    shards.flatMap((shard) => {
      const file = readFileSync(fixture(`tiny/${shard}`));
      const start = 8 + file.readUInt32LE();
      const header: Record<string, { data_offsets: number[] }> = JSON.parse(file.subarray(8, start).toString());
      return Object.entries(header)
        .filter(([name]) => name !== "__metadata__")
        .sort(([, a], [, b]) => a.data_offsets[0] - b.data_offsets[0])
        .map(([name, entry]) => [name, file.subarray(start).subarray(...entry.data_offsets)] as const);
    }),
  );
}

/** The tiny checkpoint, laid out as deltafin installs a model. */
export function tinyInstall(): string {
  const root = scratchFolder();
  for (const folder of ["k3-meta", "k3-experts", "k3-resident/tensors"]) {
    mkdirSync(join(root, folder), { recursive: true });
  }
  for (const file of ["config.json", "generation_config.json", "tiktoken.model", "tokenizer_config.json"]) {
    copyFileSync(fixture(`tiny/${file}`), join(root, "k3-meta", file));
  }
  for (const [name, bytes] of tinyTensors()) {
    const expert = /layers\.(\d+)\.block_sparse_moe\.experts\.(\d+)\./.exec(name);
    if (expert) appendFileSync(join(root, `k3-experts/L${expert[1]}-E${expert[2]}.bin`), bytes);
    else writeFileSync(join(root, "k3-resident/tensors", name), bytes);
  }
  return root;
}

/** Moves the files that match into `to`, which is made if need be, and returns `to`. */
export function moveFiles(from: string, pattern: RegExp, to: string = scratchFolder()): string {
  mkdirSync(to, { recursive: true });
  for (const file of readdirSync(from)) if (pattern.test(file)) renameSync(join(from, file), join(to, file));
  return to;
}
