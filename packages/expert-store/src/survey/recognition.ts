// Which checkpoint a folder holds. Any difference from a record makes it another one, unless the record is known to
// be this folder's: it was made or checked here, or the hub gave both the same hashes. Then the difference is damage.
import { exists } from "../checkpoint/files.ts";
import type { Source } from "../checkpoint/source.ts";
import type { Span } from "../checkpoint/tensor.ts";
import { within } from "../system/deadline.ts";
import { ANSWER_MS } from "./find-drives.ts";
import type { Inventory } from "./inventory.ts";
import { CheckpointRecord } from "./record.ts";
import {
  compare,
  type Difference,
  isReadWhole,
  NONE,
  readSamples,
  type Samples,
  sampleSpans,
  structureOf,
  TOTAL,
} from "./samples.ts";
import { compareWithChecksums, formerIdentityOf } from "./version-1.ts";

export interface Subject {
  /** The folder's real path. */
  readonly home: string;
  readonly source: Source;
  readonly inventory: Inventory;
  /** A digest of the hub's hashes for its files, if it has them. */
  readonly release?: string;
}

export interface Recognition {
  readonly record: CheckpointRecord;
  /** Of the folder as it is now. */
  readonly samples: Samples;
  readonly difference: Difference;
  /** False for a second folder with a record's samples: until it is verified, it may differ between them. */
  readonly isCertain: boolean;
  /** The record was of version 1, and now has samples to save. */
  readonly isMigrated: boolean;
  readonly formerIdentity: string | undefined;
  /** Another checkpoint that differs in only a few samples. */
  readonly similar?: { record: CheckpointRecord; paths: readonly string[] };
}

export async function recognise(subject: Subject, records: readonly CheckpointRecord[]): Promise<Recognition> {
  const { home, source, inventory, release } = subject;
  const spans = sampleSpans(source, inventory);
  const samples = { structure: structureOf(inventory, inventory.units), groups: await readSamples(spans) };
  const isOwn = (record: CheckpointRecord): boolean =>
    Boolean(record.homeAt(home)) || (release !== undefined && record.facts.release === release);
  // Comparing with a record of version 1 takes many reads, so those come last.
  const rank = (record: CheckpointRecord): number => (record.facts.samples ? 0 : 2) + (record.homeAt(home) ? 0 : 1);

  const compared: { record: CheckpointRecord; difference: Difference }[] = [];
  for (const record of records.filter(({ hasChecksums }) => hasChecksums).sort((a, b) => rank(a) - rank(b))) {
    // Only its full checksums tell a variant from its base.
    if (record.facts.variant && !record.homeAt(home)) continue;
    compared.push({ record, difference: await differenceFrom(record, subject, samples, spans) });
    if (compared.at(-1)?.difference.extent === "none") break;
  }
  const { record, difference } = compared.find(({ difference }) => difference.extent === "none") ??
    compared.find(({ record, difference }) => isOwn(record) && difference.extent !== "total") ?? {
      record: CheckpointRecord.of(records, { samples }),
      difference: NONE,
    };

  const isMigrated = !record.facts.samples && difference.extent === "none";
  if (isMigrated) {
    record.facts.samples = samples;
    record.facts.homes = record.facts.homes.filter(
      ({ folder, furtherFolders }, rank) => rank === 0 || folder === home || furtherFolders.length > 0,
    );
  }
  const isCertain =
    !record.hasChecksums || isOwn(record) || isReadWhole(inventory) || (await areGone(record.facts.homes));
  const isInDoubt = difference.extent === "wide" || !record.facts.samples;
  const near = record.hasChecksums ? undefined : compared.find(({ difference }) => difference.extent === "slight");
  return {
    record,
    samples,
    difference,
    isCertain,
    isMigrated,
    formerIdentity: isInDoubt ? undefined : await formerIdentityIn(records, record, inventory, samples),
    similar: near && { record: near.record, paths: near.difference.paths },
  };
}

async function differenceFrom(
  record: CheckpointRecord,
  { home, inventory }: Subject,
  found: Samples,
  spans: Span[][],
): Promise<Difference> {
  const { samples, fingerprint } = record.facts;
  if (samples) return samples.structure === found.structure ? compare(samples.groups, found.groups, spans) : TOTAL;
  const checksums = await (record.readChecksumsOnDrive?.(inventory) ?? record.readChecksums(inventory)).catch(
    () => undefined,
  );
  if (!fingerprint || !checksums) return TOTAL;
  // Version 1 also listed the folder of a fine-tune that it took for damaged, so only the first is trusted.
  const { homes } = record.facts;
  const rank = homes.findIndex(({ folder }) => folder === home);
  const isKnownFolder = rank >= 0 && (await areGone(homes.slice(0, rank)));
  const difference = await compareWithChecksums(inventory, { fingerprint, checksums, isKnownFolder });
  return difference.extent === "slight" && homes.length > rank + 1 ? { ...difference, extent: "wide" } : difference;
}

async function areGone(homes: readonly { folder: string }[]): Promise<boolean> {
  const answers = await Promise.all(homes.map(({ folder }) => within(ANSWER_MS, exists(folder))));
  return answers.every((isThere) => isThere === false);
}

async function formerIdentityIn(
  records: readonly CheckpointRecord[],
  record: CheckpointRecord,
  inventory: Inventory,
  { structure }: Samples,
): Promise<string | undefined> {
  if (record.facts.fingerprint) return record.id;
  const id = await formerIdentityOf(inventory, structure);
  return records.some((other) => other.id === id && other.hasChecksums) ? undefined : id;
}
