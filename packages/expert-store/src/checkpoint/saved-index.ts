// What opening a large checkpoint found, kept for the next start. Kimi K3's index and headers are 130 MB of JSON.

import { mkdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { z } from "zod";
import { digestOf } from "../system/digest.ts";
import { StoredFile } from "../system/stored.ts";
import { userFolder } from "../system/user-folders.ts";
import { type ExpertLayout, ExpertTable, type Part, type Run } from "./expert-table.ts";
import type { FurtherFolders } from "./further-folders.ts";
import { hasShape, type TensorInfo, type TensorNeed } from "./tensor.ts";

/** Fewer experts are found in a fraction of a second. */
const FEWEST_EXPERTS = 4096;

const size = z.int().min(0);
const span = z.object({ path: z.string(), dtype: z.string(), offset: size, byteLength: size });

export const indexFile = new StoredFile(
  "index.json",
  z.object({
    /** A digest of the folders as they were named, and of the experts that were asked for. */
    request: z.string(),
    /** By path: what changes when a file is written or replaced, or a folder gains or loses one. */
    stamps: z.record(z.string(), z.string()),
    folders: z.array(z.string()),
    unusedTensors: z.array(z.string()),
    tensors: z.array(span.extend({ name: z.string(), shape: z.array(size) })),
    /** The parts of a run of an expert, with offsets from its start. Many runs are alike in these. */
    patterns: z.array(z.array(span.extend({ index: size })).min(1)),
    /** For each expert: how many runs it has, and then each one's pattern and offset. */
    experts: z.custom<number[]>((list) => Array.isArray(list) && list.every(Number.isFinite)),
  }),
  "Delete it.",
);

export interface Found {
  readonly tensors: ReadonlyMap<string, TensorInfo>;
  readonly experts: ExpertTable;
  /** Those of the further folders that supplied something, as they were given. */
  readonly folders: string[];
  /** The tensors that the checkpoint lists and the layout does not ask for. */
  readonly unusedTensors: readonly string[];
}

export class SavedIndex {
  readonly #home: string;
  readonly #request: string;
  readonly #startMs = Date.now();

  /** Undefined for a model that is too small to gain from one. */
  static of(folder: string, experts: ExpertLayout, further: FurtherFolders): SavedIndex | undefined {
    return experts.layers.length * experts.count < FEWEST_EXPERTS
      ? undefined
      : new SavedIndex(folder, experts, further);
  }

  private constructor(
    private readonly folder: string,
    private readonly layout: ExpertLayout,
    further: FurtherFolders,
  ) {
    this.#home = join(userFolder("cache"), "indexes", digestOf(resolve(folder)));
    // Naming every expert would take as long as all the rest, so each layer's first and last stand for it.
    const ends = layout.layers.map((layer) => [layout.parts(layer, 0), layout.parts(layer, layout.count - 1)]);
    this.#request = digestOf([folder, further.answering, layout.layers, layout.count, ends]);
  }

  /** Undefined unless it is sound, its files are unchanged, and it has just what is needed. */
  async read(needs: readonly TensorNeed[]): Promise<Found | undefined> {
    const saved = await indexFile.read(this.#home).catch(() => undefined);
    if (saved?.request !== this.#request) return undefined;
    const tensors = new Map(saved.tensors.map((tensor) => [tensor.name, tensor]));
    const isMet = ({ name, dtypes, shape }: TensorNeed): boolean => {
      const tensor = tensors.get(name);
      return tensor !== undefined && dtypes.includes(tensor.dtype) && hasShape(tensor.shape, shape);
    };
    if (!needs.every(isMet) || new Set(needs.map(({ name }) => name)).size !== tensors.size) return undefined;
    const paths = Object.keys(saved.stamps);
    if ((await Promise.all(paths.map(stampOf))).some(({ text }, i) => text !== saved.stamps[paths[i]]))
      return undefined;

    const experts = new ExpertTable(this.layout);
    const patterns = saved.patterns.map((pattern) => ({
      path: pattern[0].path,
      byteLength: pattern.reduce((sum, part) => sum + part.byteLength, 0),
      parts: pattern.map(({ index, offset, byteLength, dtype }) => ({ index, start: offset, byteLength, dtype })),
    }));
    for (let at = 0; at < saved.experts.length; ) {
      const runs = new Array<Run>(saved.experts[at++]);
      for (let rank = 0; rank < runs.length; rank++, at += 2) {
        const { path, byteLength, parts } = patterns[saved.experts[at]];
        runs[rank] = { path, offset: saved.experts[at + 1], byteLength, parts };
      }
      experts.addRuns(runs);
    }
    return { tensors, experts, folders: saved.folders, unusedTensors: saved.unusedTensors };
  }

  /** `listPath` is the checkpoint's own index. A failure only costs the next start its time. */
  async save({ tensors, experts, folders, unusedTensors }: Found, listPath: string): Promise<void> {
    const patterns: (Part & { index: number })[][] = [];
    const patternsByShard = new Map<string, Map<Run["parts"], number>>();
    const numbers: number[] = [];
    for (const layer of this.layout.layers) {
      for (let expert = 0; expert < this.layout.count; expert++) {
        const runs = experts.runs(layer, expert);
        numbers.push(runs.length);
        for (const { path, offset, parts } of runs) {
          const ofShard = patternsByShard.get(path) ?? new Map<Run["parts"], number>();
          patternsByShard.set(path, ofShard);
          if (!ofShard.has(parts)) {
            ofShard.set(parts, patterns.length);
            patterns.push(parts.map(({ start, ...part }) => ({ ...part, path, offset: start })));
          }
          numbers.push(ofShard.get(parts) as number, offset);
        }
      }
    }
    const shards = new Set([...Array.from(tensors.values(), ({ path }) => path), ...patternsByShard.keys()]);
    const paths = [this.folder, join(this.folder, "config.json"), listPath, ...shards];
    const stamps = await Promise.all(paths.map(stampOf));
    // What changed while it was being read may not be what was read.
    if (stamps.some(({ changedMs }) => changedMs > this.#startMs)) return;
    try {
      await indexFile.readUnlessDamaged(this.#home);
      await mkdir(this.#home, { recursive: true });
      await indexFile.write(this.#home, {
        request: this.#request,
        stamps: Object.fromEntries(paths.map((path, i) => [path, stamps[i].text])),
        folders,
        unusedTensors: [...unusedTensors],
        tensors: [...tensors.values()].map((tensor) => ({ ...tensor, shape: [...tensor.shape] })),
        patterns,
        experts: numbers,
      });
    } catch {}
  }
}

async function stampOf(path: string): Promise<{ text: string; changedMs: number }> {
  const { ino, size, mtimeMs, ctimeMs = 0 } = (await stat(path).catch(() => undefined)) ?? {};
  return { text: `${ino} ${size} ${mtimeMs} ${ctimeMs}`, changedMs: Math.floor(ctimeMs) };
}
