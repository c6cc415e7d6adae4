// Gathers what the plan needs (rates, use, holdings), and describes the result.
import type { Drive } from "@k3-engine/io-scheduler";
import { type CopySet, EMPTY } from "../survey/copy-set.ts";
import { bytesIn } from "../survey/inventory.ts";
import { readUse } from "../survey/use.ts";
import { choose, expectedRate, expertsIn, sharesOf, type Workload } from "./allocation.ts";
import { keptSlots } from "./copy-writer.ts";
import { measure, measureEmpty } from "./measure.ts";
import type { Session } from "./session.ts";
import { onlyDeletes, type Target } from "./targets.ts";

/** What a folder will hold. */
export interface PlannedDrive {
  path: string;
  /** Undefined if it could not be measured. The plan then assumes the checkpoint's rate. */
  bytesPerSecond: number | undefined;
  /** An earlier folder on the same device, beside which this one gains no speed. */
  sameDeviceAs: string | undefined;
  isMirror: boolean;
  experts: number;
  /** The share of expert reads that it can serve, by recorded use. */
  shareOfReads: number;
  bytes: number;
  bytesToCopy: number;
  bytesToDrop: number;
}

/** Which copies `place` makes, and what they should gain. */
export interface Plan {
  experts: number;
  recordedReads: number;
  /** The drives of the checkpoint itself. */
  sources: { path: string; bytesPerSecond: number | undefined }[];
  drives: PlannedDrive[];
  /** What has no checksum yet, and is read for that. */
  bytesToChecksum: number;
  /** The most that experts can arrive at, from the checkpoint alone and with the plan. */
  bytesPerSecond: { alone: number; planned: number };
}

export async function makePlan(
  session: Session,
  targets: Target[],
  dryRun: boolean,
): Promise<{ plan: Plan; wanted: Set<number>[] }> {
  const { inventory, devices, checksums, recognition, copySets } = session.survey;
  const experts = Array.from({ length: inventory.expertCount }, (_, index) => inventory.unitsOfExpert(index)[0]);
  const ownCopies = experts.map((unit) =>
    session.survey.copiesOf(unit).flatMap((copy) => (copy.copySet ? [] : [{ ...copy, byteLength: unit.byteLength }])),
  );
  const sources = [...new Set(ownCopies.flat().map(({ path }) => devices.of(path)))];
  for (const { copySet, device, path } of targets) devices.add(copySet.folder, device, path);
  const all = [
    ...targets.map(({ copySet }) => copySet),
    ...copySets.filter((r) => !targets.some((t) => t.copySet === r)),
  ];
  const driveOf = (copySet: CopySet): Drive => devices.of(copySet.folder);
  const drives = [...new Set([...sources, ...all.map(driveOf)])];

  // One drive at a time, since they may share a link.
  const rates = new Map<Drive, number | undefined>();
  for (const drive of sources) {
    const spans = ownCopies.flat().filter(({ path }) => devices.of(path) === drive);
    rates.set(drive, await measure(drive, spans.slice(0, 64), session.reader));
  }
  for (const [rank, copySet] of all.entries()) {
    const drive = driveOf(copySet);
    rates.set(drive, rates.get(drive) ?? (await rateOf(session, copySet, dryRun ? undefined : targets[rank])));
  }

  const assumedRate = rates.get(sources[0]) ?? 1;
  const workload: Workload = {
    use: await readUse(recognition, inventory.expertCount, session.warn),
    rates: drives.map((drive) => rates.get(drive) ?? assumedRate),
    homes: ownCopies.map((copies) => copies.map(({ path }) => drives.indexOf(devices.of(path)))),
  };
  const recordedReads = workload.use.reduce((sum, count) => sum + count, 0);
  // With nothing new but the noise of a measurement, a drive keeps what it has.
  const isSettled = targets.every(({ copySet, maxBytes }) => {
    const before = session.rememberedAt(copySet.driveFolder);
    return before?.plannedReads === recordedReads && before.maxBytes === maxBytes;
  });
  const candidates = all.map((copySet, rank) => ({
    device: drives.indexOf(driveOf(copySet)),
    held: new Set(copySet.held),
    maxBytes: targets[rank]?.bytes,
    bytesFor: (units: number[]) => copySet.bytesFor(units),
    isSettled,
  }));
  const wanted = choose(inventory, candidates, workload);

  const shares = sharesOf(inventory, workload.use);
  const planned = all.map((copySet, rank): PlannedDrive => {
    const target = targets[rank] as Target | undefined;
    const slots = target ? keptSlots(copySet, target.files, wanted[rank]) : copySet.slots;
    const keptBytes = copySet.bytesFor(slots.map(({ unit }) => unit).filter((unit) => unit !== EMPTY));
    const bytes = copySet.bytesFor(wanted[rank]);
    const held = expertsIn(inventory, wanted[rank]);
    const drive = driveOf(copySet);
    const earlier = all.slice(0, rank).find((other) => driveOf(other) === drive);
    return {
      path: target?.path ?? copySet.driveFolder,
      bytesPerSecond: rates.get(drive),
      sameDeviceAs: sources.includes(drive) ? drive.name : earlier?.driveFolder,
      isMirror: wanted[rank].size === inventory.mirroredCount,
      experts: held.length,
      shareOfReads: held.reduce((sum, expert) => sum + shares[expert], 0),
      bytes,
      bytesToCopy: bytes - keptBytes,
      bytesToDrop: copySet.bytesFor(copySet.held) - keptBytes,
    };
  });
  const holdings = candidates.map(({ device }, rank) => ({ device, units: wanted[rank] }));
  const plan: Plan = {
    experts: inventory.expertCount,
    recordedReads,
    sources: sources.map((drive) => ({ path: drive.name, bytesPerSecond: rates.get(drive) })),
    drives: planned,
    bytesToChecksum: onlyDeletes(targets) ? 0 : bytesIn(inventory.units.filter((unit) => !checksums.has(unit))),
    bytesPerSecond: {
      alone: expectedRate(inventory, workload, []),
      planned: expectedRate(inventory, workload, holdings),
    },
  };
  return { plan, wanted };
}

async function rateOf(session: Session, copySet: CopySet, writable: Target | undefined): Promise<number | undefined> {
  const { inventory, devices } = session.survey;
  const { slotBytes } = inventory;
  const spans = copySet.slots
    .flatMap(({ unit }, slot) => (unit === EMPTY ? [] : [copySet.slotExtent(slot)]))
    .slice(0, 64);
  if (spans.length > 0) return measure(devices.of(copySet.folder), spans, session.reader);
  return (
    writable &&
    measureEmpty(writable.path, { slots: Math.floor(writable.bytes / slotBytes), slotBytes }, session.reader)
  );
}
