// Records and manifests of version 1. Their samples were too few to tell a fine-tune from its base, so the weights
// are compared with their checksums instead, once.

import { crc32c, crc32cCombine } from "@k3-engine/io-scheduler";
import { z } from "zod";
import type { Span } from "../checkpoint/tensor.ts";
import { digestOf } from "../system/digest.ts";
import { StoredFile } from "../system/stored.ts";
import { Checksums } from "./checksums.ts";
import { ALIGNMENT, blocksOf, bytesIn, type Inventory, type Unit } from "./inventory.ts";
import {
  compare,
  type Difference,
  EXCERPT_BYTES,
  excerptStart,
  readSamples,
  type Samples,
  structureOf,
  TOTAL,
} from "./samples.ts";

/** Version 1 passed over this tensor where the config ties it to the embedding. */
export const TIED_HEAD = "lm_head.weight";
const SAMPLES_PER_GROUP = 5;
const MAX_PROBED_EXPERT_BYTES = 2 ** 30;
const MAX_PROBED_ROWS = 1024;

/** Base64 of five bytes for each row of a table and each other unit: 1 if it is known, then its CRC-32C. */
export const formerChecksums: z.ZodType<{ crc32c: string }> = z.object({ crc32c: z.string() });
const ENTRY_BYTES = 5;

export const formerChecksumsFile: StoredFile<{ crc32c: string }> = new StoredFile(
  "checksums.json",
  formerChecksums,
  "Run `k3 verify` on the model to record its checksums again.",
);

/** The units that version 1 may have known. */
function unitLists({ units }: Inventory): Unit[][] {
  const withoutHead = units.filter(({ owner }) => owner !== TIED_HEAD);
  return withoutHead.length < units.length ? [units, withoutHead] : [units];
}

export function unitsWithStructure(inventory: Inventory, structure: string | undefined): Unit[] | undefined {
  return unitLists(inventory).find((units) => structureOf(inventory, units) === structure);
}

/** The name that version 1 gave to these weights where it had no record of them. */
export async function formerIdentityOf(inventory: Inventory, structure: string): Promise<string> {
  const groups = await readSamples(formerSpans(inventory, inventory.units), formerSample);
  return digestOf({ structure, groups });
}

function formerSpans(inventory: Inventory, units: readonly Unit[]): Span[][] {
  const { layers, expertsPerLayer, tables, mirroredCount } = inventory;
  const families = [
    ...layers.map((_, rank) =>
      Array.from({ length: expertsPerLayer }, (_, i) => inventory.unitsOfExpert(rank * expertsPerLayer + i)[0]),
    ),
    ...[...tables.values()].map((table) => table.units),
    units.slice(mirroredCount).filter((unit) => unit.byteLength >= ALIGNMENT),
  ];
  return families.map((family) =>
    spread(family, SAMPLES_PER_GROUP).map(({ path, offset, byteLength }) => ({
      path,
      offset: offset + excerptStart(byteLength),
      byteLength: Math.min(EXCERPT_BYTES, byteLength),
    })),
  );
}

function formerSample(bytes: Uint8Array): number | null {
  return bytes.every((byte) => byte === bytes[0]) ? null : crc32c(bytes);
}

/** Undefined if they are of other units. A block's checksum follows from those of its rows, so nothing is read. */
export function convertChecksums(stored: { crc32c: string }, inventory: Inventory): Checksums | undefined {
  const entries = Buffer.from(stored.crc32c, "base64");
  const entryCount = (units: Unit[]): number =>
    units.reduce((sum, unit) => sum + (unit.byteLength / unit.rowBytes || 1), 0);
  const units = unitLists(inventory).find((units) => entryCount(units) * ENTRY_BYTES === entries.length);
  if (!units) return undefined;
  const checksums = new Checksums(inventory);
  let position = 0;
  for (const unit of units) {
    const isKnown = entries[position] === 1;
    const values = blocksOf(unit).map(({ byteLength }) => {
      let value = 0;
      for (let rows = byteLength / unit.rowBytes || 1; rows > 0; rows--, position += ENTRY_BYTES) {
        value = crc32cCombine(value, entries.readUInt32LE(position + 1), unit.rowBytes);
      }
      return value;
    });
    if (isKnown) checksums.set(unit, values);
  }
  return checksums;
}

/**
 * Compares a piece of every tensor, and experts of every layer, with their checksums. Weights in an unknown folder
 * have to match all of them, so the first difference, or a missing checksum, settles it.
 */
export async function compareWithChecksums(
  inventory: Inventory,
  { fingerprint, checksums, isKnownFolder }: { fingerprint: Samples; checksums: Checksums; isKnownFolder: boolean },
): Promise<Difference> {
  const units = unitsWithStructure(inventory, fingerprint.structure);
  if (!units || !(isKnownFolder || units.every((unit) => checksums.has(unit)))) return TOTAL;
  const excerpts = formerSpans(inventory, units);
  const coarse = compare(fingerprint.groups, await readSamples(excerpts, formerSample), excerpts);
  if (coarse.extent === "wide" || coarse.extent === "total") return coarse;

  const paths = new Set<string>();
  for (const group of probedUnits(inventory)) {
    const spans = group.filter((unit) => checksums.has(unit)).flatMap((unit) => checkedSpans(unit, checksums));
    const [found] = await readSamples([spans], crc32c);
    for (const [index, { path, checksum }] of spans.entries()) if (found[index] !== checksum) paths.add(path);
    if (paths.size > 0 && !isKnownFolder) return TOTAL;
  }
  return { extent: paths.size > 0 ? "slight" : "none", paths: [...paths] };
}

function probedUnits(inventory: Inventory): Unit[][] {
  const { layers, expertsPerLayer, tables, trunkUnits, mirroredCount } = inventory;
  const expertBytes = bytesIn(inventory.units.slice(0, mirroredCount)) / inventory.expertCount;
  const perLayer = Math.max(2, Math.floor(MAX_PROBED_EXPERT_BYTES / layers.length / expertBytes));
  const expertIds = Array.from({ length: expertsPerLayer }, (_, expert) => expert);
  return [
    ...[...trunkUnits.values()].map((units) => spread(units, 1)),
    ...[...tables.values()].map(({ units, rowsPerUnit }) => spread(units, Math.ceil(MAX_PROBED_ROWS / rowsPerUnit))),
    ...layers.map((layer) =>
      spread(expertIds, perLayer).flatMap((expert) => inventory.unitsOfExpert(inventory.expertIndex(layer, expert))),
    ),
  ];
}

function checkedSpans(unit: Unit, checksums: Checksums): (Span & { checksum: number })[] {
  return blocksOf(unit).map(({ start, byteLength }, block) => ({
    path: unit.path,
    offset: unit.offset + start,
    byteLength,
    checksum: checksums.get(unit, block) as number,
  }));
}

/** At most `count` of the items, evenly spaced. */
function spread<T>(items: readonly T[], count: number): T[] {
  const length = Math.min(count, items.length);
  return Array.from({ length }, (_, i) => items[Math.floor(((i + 0.5) * items.length) / length)]);
}
