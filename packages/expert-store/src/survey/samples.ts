// Recognises weights without reading them all. Headers cannot: a fine-tune has the headers of its base.

import { createHash } from "node:crypto";
import { open } from "node:fs/promises";
import { crc32c } from "@k3-engine/io-scheduler";
import pMap from "p-map";
import { z } from "zod";
import { readInto } from "../checkpoint/files.ts";
import type { Source } from "../checkpoint/source.ts";
import type { Span } from "../checkpoint/tensor.ts";
import { digestOf } from "../system/digest.ts";
import { ALIGNMENT, bytesIn, type Inventory, type Unit } from "./inventory.ts";

/**
 * The CRC-32C of a span, above 16 bits of that of an excerpt. Training changes the excerpt too, and damage seldom hits
 * it. Null where the bytes are zeros or unreadable, which is a sign of damage as well.
 */
export type Sample = number | null;

export interface Samples {
  /** A digest of the units' owners, sizes and alignments. Checksums and copies fit one structure only. */
  structure: string;
  /** One for each tensor of the trunk, and for each part of a layer's experts. */
  groups: Sample[][];
}

export const samplesSchema: z.ZodType<Samples> = z.object({
  structure: z.string(),
  groups: z.array(z.array(z.int().nullable())),
});

export interface Difference {
  /** `wide`: most of a tensor or of a layer's experts, as after training. `total`: most of the model. */
  readonly extent: "none" | "slight" | "wide" | "total";
  readonly paths: readonly string[];
}

export const NONE: Difference = { extent: "none", paths: [] };
export const TOTAL: Difference = { extent: "total", paths: [] };

/** The samples of a model up to this size cover every byte. */
const MAX_WHOLE_BYTES = 64 * 2 ** 20;
const MAX_EXPERT_SAMPLES = 8192;
/** Three, since one tensor may hold queries, keys and values, and an adapter may change only one of them. */
const SLICES = 3;
export const EXCERPT_BYTES = 32;
const FILES_AT_ONCE = 4;
/** Of one file's samples, which are read together. */
const BATCH_BYTES = 2 ** 18;

export function isReadWhole({ units }: Inventory): boolean {
  return bytesIn(units) <= MAX_WHOLE_BYTES;
}

/** Where the samples lie. The choice depends on the tensors alone, and not on the files that hold them. */
export function sampleSpans({ tensors, experts }: Source, inventory: Inventory): Span[][] {
  const { layers, expertsPerLayer } = inventory;
  const isWhole = isReadWhole(inventory);
  const slice = ({ path, offset, byteLength }: Span, index: number): Span => {
    const [start, end] = [index, index + 1].map((bound) => Math.floor((byteLength * bound) / SLICES));
    const sampled = isWhole ? end - start : Math.min(ALIGNMENT, end - start);
    return { path, offset: offset + end - sampled, byteLength: sampled };
  };
  const ofTrunk = [...tensors.values()]
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map((tensor) => Array.from({ length: SLICES }, (_, index) => slice(tensor, index)));
  const ofExperts = layers.flatMap((layer) => {
    const partCount = experts.parts(layer, 0).length;
    const share = Math.ceil(MAX_EXPERT_SAMPLES / layers.length / partCount);
    const length = isWhole ? expertsPerLayer : Math.min(expertsPerLayer, share);
    // Each part is sampled in other experts, so that together they reach as many as they can.
    return Array.from({ length: partCount }, (_, part) =>
      Array.from({ length }, (_, i) => {
        const span = experts.parts(layer, Math.floor(((i + part / partCount) * expertsPerLayer) / length))[part];
        return span ? [isWhole ? span : slice(span, i % SLICES)] : [];
      }).flat(),
    );
  });
  return [...ofTrunk, ...ofExperts];
}

export async function readSamples(
  groups: readonly (readonly Span[])[],
  digest: (bytes: Uint8Array) => Sample = sampleOf,
): Promise<Sample[][]> {
  const byFile = new Map<string, Span[]>();
  for (const span of groups.flat()) if (!byFile.get(span.path)?.push(span)) byFile.set(span.path, [span]);
  const found = new Map<Span, Sample>();
  const readFile = async ([path, spans]: [string, Span[]]): Promise<void> => {
    await using file = await open(path, "r").catch(() => undefined);
    if (!file) return;
    spans.sort((a, b) => a.offset - b.offset);
    const batch = Buffer.allocUnsafe(BATCH_BYTES);
    for (let next = 0; next < spans.length; ) {
      const reads: Promise<unknown>[] = [];
      for (let used = 0; next < spans.length && used < BATCH_BYTES; next++) {
        const span = spans[next];
        const [start, end] = [used, used + span.byteLength];
        const into = end <= BATCH_BYTES ? batch.subarray(start, end) : Buffer.allocUnsafe(span.byteLength);
        reads.push(readInto(file, span.offset, into).then((bytes) => found.set(span, digest(bytes))));
        used = end;
      }
      await Promise.allSettled(reads);
    }
  };
  await pMap(byFile, readFile, { concurrency: FILES_AT_ONCE });
  return groups.map((spans) => spans.map((span) => found.get(span) ?? null));
}

function sampleOf(bytes: Uint8Array): Sample {
  const excerpt = bytes.subarray(excerptStart(bytes.length)).subarray(0, EXCERPT_BYTES);
  // Bytes that equal themselves moved by one are all the same.
  const isZeros = !bytes[0] && Buffer.compare(bytes.subarray(1), bytes.subarray(0, -1)) === 0;
  return isZeros ? null : crc32c(bytes) * 2 ** 16 + (crc32c(excerpt) & 0xffff);
}

export function excerptStart(byteLength: number): number {
  return Math.floor(Math.max(0, byteLength - EXCERPT_BYTES) / 7);
}

export function structureOf({ layers, expertsPerLayer }: Inventory, units: readonly Unit[]): string {
  return createHash("sha256")
    .update(`${layers} ${expertsPerLayer}`)
    .update(units.map((u) => `${u.owner} ${u.offset % ALIGNMENT} ${u.byteLength} ${u.rowBytes}`).join())
    .digest("hex");
}

/** Names weights by their content alone, so it is the same in every folder and on every machine. */
export function identityOf({ groups }: Samples): string {
  return digestOf(groups);
}

/** `found` was read from `spans`. */
export function compare(recorded: Sample[][], found: Sample[][], spans: readonly (readonly Span[])[]): Difference {
  const paths = new Set<string>();
  let [agreeing, differing, isGroupReplaced] = [0, 0, false];
  for (const [group, samples] of found.entries()) {
    let changed = 0;
    for (const [index, value] of samples.entries()) {
      const before = recorded[group]?.[index];
      if (value !== before) paths.add(spans[group][index].path);
      if (value === null) continue;
      if (typeof before === "number" && value % 2 ** 16 === before % 2 ** 16) agreeing++;
      else changed++;
    }
    differing += changed;
    isGroupReplaced ||= changed > Math.max(1, samples.length / 2);
  }
  const extent = paths.size === 0 ? "none" : agreeing <= differing ? "total" : isGroupReplaced ? "wide" : "slight";
  return { extent, paths: [...paths] };
}
