// Recognises weights without reading them all. Headers cannot: a fine-tune has the headers of its base.
import { createHash } from "node:crypto";
import { open } from "node:fs/promises";
import { crc32c } from "@k3-engine/io-scheduler";
import { z } from "zod";
import { readBytes } from "../checkpoint/files.ts";
import { BLOCK_BYTES, type Inventory, type Unit } from "./inventory.ts";

export interface Fingerprint {
  /** A digest of the units' owners, sizes and alignments. */
  structure: string;
  /** The checksums of a few samples of each layer, of each table and of the trunk. Null for a blank sample. */
  groups: (number | null)[][];
}

export const fingerprintSchema: z.ZodType<Fingerprint> = z.object({
  structure: z.string(),
  groups: z.array(z.array(z.int().nullable())),
});

/** Other weights differ nearly everywhere, so a short sample tells them apart, and damage seldom hits one. */
const SAMPLE_BYTES = 32;
const SAMPLES_PER_GROUP = 5;

export async function takeFingerprint(inventory: Inventory): Promise<Fingerprint> {
  const structure = createHash("sha256");
  structure.update(`${inventory.layers} ${inventory.expertsPerLayer}`);
  structure.update(
    inventory.units.map((u) => `${u.owner} ${u.offset % BLOCK_BYTES} ${u.byteLength} ${u.rowBytes}`).join(),
  );

  const { layers, expertsPerLayer, tables, units, mirroredCount } = inventory;
  const families = [
    ...layers.map((_, rank) =>
      Array.from({ length: expertsPerLayer }, (_, i) => inventory.unitsOfExpert(rank * expertsPerLayer + i)[0]),
    ),
    ...[...tables.values()].map((table) => table.units),
    // Small tensors, such as norms, are often alike in different models.
    units.slice(mirroredCount).filter((unit) => unit.byteLength >= BLOCK_BYTES),
  ];
  const groups: Fingerprint["groups"] = [];
  for (const family of families) {
    const length = Math.min(SAMPLES_PER_GROUP, family.length);
    const chosen = Array.from({ length }, (_, i) => family[Math.floor(((i + 0.5) * family.length) / length)]);
    groups.push(await Promise.all(chosen.map(sample)));
  }
  return { structure: structure.digest("hex"), groups };
}

/** Blank or unreadable bytes are a sign of damage, not of other weights. */
async function sample({ path, offset, byteLength }: Unit): Promise<number | null> {
  try {
    const file = await open(path, "r");
    const start = Math.floor(Math.max(0, byteLength - SAMPLE_BYTES) / 7);
    const bytes = await readBytes(file, offset + start, Math.min(SAMPLE_BYTES, byteLength)).finally(() => file.close());
    return bytes.every((byte) => byte === bytes[0]) ? null : crc32c(bytes);
  } catch {
    return null;
  }
}

export function digestOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);
}

/**
 * `partly` means that most samples agree but a whole layer, table or trunk does not. That is either wide damage or
 * a deliberate change, and only the user knows which.
 */
export function compare(recorded: Fingerprint, found: Fingerprint): "same" | "partly" | "other" {
  if (recorded.structure !== found.structure || recorded.groups.length !== found.groups.length) return "other";
  let [agreeing, differing, isGroupReplaced] = [0, 0, false];
  for (const [group, samples] of found.groups.entries()) {
    const changed = samples.filter((value, i) => value !== null && value !== recorded.groups[group][i]).length;
    agreeing += samples.filter((value, i) => value !== null && value === recorded.groups[group][i]).length;
    differing += changed;
    isGroupReplaced ||= changed > Math.max(1, samples.length / 2);
  }
  if (agreeing <= differing) return digestOf(recorded) === digestOf(found) ? "same" : "other";
  return isGroupReplaced ? "partly" : "same";
}
