import { RELEASE_SIZES, type Shape, writeSyntheticCheckpoint } from "@k3-engine/moe-runtime/internal";
import { interruption, UsageError } from "../io/process.ts";
import { note, Progress } from "../io/status.ts";

export async function checkpoint(
  folder: string,
  sizes: readonly string[],
  { preset, seed, sparse }: { preset: Shape["preset"]; seed: number; sparse?: boolean },
): Promise<void> {
  const shape = { preset, ...Object.fromEntries(sizes.map(parseSize)) };
  using progress = new Progress("Writing synthetic weights");
  await writeSyntheticCheckpoint(folder, shape, {
    seed,
    sparse,
    signal: interruption(),
    onProgress: ({ bytesWritten, totalBytes }) => progress.updateBytes(bytesWritten, totalBytes),
  });
  const caveat = sparse
    ? "Its files are sparse and its weights all zero, so it shows the memory that a shape needs, but not its speed."
    : "Its weights are random, so its text is noise.";
  note(`Wrote ${folder}. ${caveat}`);
}

function parseSize(text: string): [string, number] {
  const [, name, value] = /^(\w+)=(\d+)$/.exec(text) ?? [];
  const sizeNames = Object.keys(RELEASE_SIZES);
  if (sizeNames.includes(name)) return [name, Number(value)];
  throw new UsageError(`Expected a size as NAME=N, got "${text}". The names are: ${sizeNames.join(", ")}.`);
}
