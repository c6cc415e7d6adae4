// Describes and measures the drives that a run would read from. Writes nothing, and records no use.
import { resolve } from "node:path";
import type { Drive } from "@k3-engine/io-scheduler";
import type { StoreLayout } from "../checkpoint/source.ts";
import type { Span } from "../checkpoint/tensor.ts";
import { openDrive } from "../survey/devices.ts";
import { ANSWER_MS } from "../survey/find-drives.ts";
import { Survey } from "../survey/survey.ts";
import { LATE, within } from "../system/deadline.ts";
import { measure } from "./measure.ts";
import { UnitReader } from "./unit-io.ts";

export interface ExaminedDrive {
  /** The first folder in use on the drive. */
  readonly path: string;
  /** The share of the experts that it holds, and the share that no other drive does. */
  readonly share: number;
  readonly soleShare: number;
  readonly holdsTrunk: boolean;
  /** Undefined if nothing could be read. */
  readonly bytesPerSecond?: number;
  /** Why its reads go through the page cache, if they do. */
  readonly fallback?: string;
}

export interface Examination {
  /** As `ExpertStore.identity`. */
  readonly identity: string;
  readonly expertBytes: number;
  /** The share of the checksums that is recorded. */
  readonly checksummedShare: number;
  readonly drives: readonly ExaminedDrive[];
  /** The given folders that hold nothing of this model, and answer. */
  readonly emptyFolders: readonly string[];
}

const SAMPLES = 256;
const WARM_UP_READS = 4;

/** Describes and measures the drives that a run would read from. */
export async function examine(
  folder: string,
  layout: StoreLayout,
  { drives = [], onWarning = (): void => {} }: { drives?: readonly string[]; onWarning?(message: string): void } = {},
): Promise<Examination> {
  const survey = await Survey.open(folder, layout, { drives, mayBeEmpty: true, readOnly: true, warn: onWarning });
  const { inventory, devices, checksums, source } = survey;
  try {
    const change = survey.describeChange();
    if (change) onWarning(change);
    const holdings = new Map(
      devices.drives.map((drive) => [drive, { experts: [] as Span[], trunk: [] as Span[], held: 0, sole: 0 }]),
    );
    let expertUnits = 0;
    for (const unit of inventory.units) {
      const isExpert = typeof unit.owner === "number";
      if (isExpert) expertUnits++;
      else if (unit.index < inventory.mirroredCount) continue;
      const copies = new Map(survey.copiesOf(unit).map((copy) => [devices.of(copy.path), copy]));
      for (const [drive, holding] of holdings) {
        const copy = copies.get(drive);
        if (!copy) continue;
        holding[isExpert ? "experts" : "trunk"].push({ ...copy, byteLength: unit.byteLength });
        if (isExpert) holding.held++;
        if (isExpert && copies.size === 1) holding.sole++;
      }
    }

    const examined: ExaminedDrive[] = [];
    // One drive at a time, since they may share a link.
    for (const [drive, { experts, trunk, held, sole }] of holdings) {
      examined.push({
        path: drive.name,
        share: held / Math.max(1, expertUnits),
        soleShare: sole / Math.max(1, expertUnits),
        holdsTrunk: trunk.length > 0,
        ...(await rateOf(drive, experts.length > 0 ? experts : trunk, inventory.slotBytes)),
      });
    }
    const used = [folder, ...source.folders, ...survey.stalled].map((path) => resolve(path));
    const isUsed = (path: string): boolean =>
      used.includes(resolve(path)) ||
      survey.copySets.some((copySet) => resolve(copySet.folder, "..") === resolve(path));
    return {
      identity: survey.identity,
      expertBytes: source.experts.largestBytes,
      checksummedShare: 1 - checksums.missingCount / inventory.units.length,
      drives: examined,
      emptyFolders: drives.filter((path) => !isUsed(path)),
    };
  } finally {
    devices.close();
  }
}

async function rateOf(
  { name }: Drive,
  spans: readonly Span[],
  slotBytes: number,
): Promise<Pick<ExaminedDrive, "bytesPerSecond" | "fallback">> {
  let fallback: string | undefined;
  const drive = openDrive(name, (message) => {
    fallback = message;
  });
  using reader = new UnitReader(slotBytes);
  const step = Math.ceil(spans.length / SAMPLES);
  const sample = spans.filter((_, index) => index % step === 0);
  // The first reads wake the drive and touch fresh buffers.
  const warmUp = measure(drive, spans.slice(-WARM_UP_READS), reader);
  const rate = await within(
    ANSWER_MS,
    warmUp.then(() => measure(drive, sample, reader)),
  );
  drive.close();
  return { bytesPerSecond: rate === LATE ? undefined : rate, fallback };
}
