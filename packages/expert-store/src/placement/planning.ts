// Gathers what the plan needs (rates, use, holdings), and describes the result.
import type { Drive } from "@k3-engine/io-scheduler";
import { bytesIn } from "../survey/inventory.ts";
import { EMPTY, type Replica } from "../survey/replica.ts";
import { readUse } from "../survey/use.ts";
import { keptSlots } from "./filling.ts";
import { measure, measureEmpty, type Span } from "./measure.ts";
import { choose, type Demand, expectedRate, expertsIn, sharesOf } from "./plan.ts";
import type { Session } from "./session.ts";
import type { Target } from "./targets.ts";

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
  const { inventory, devices, checksums, recognition, replicas } = session.survey;
  const experts = Array.from({ length: inventory.expertCount }, (_, index) => inventory.unitsOfExpert(index)[0]);
  const ownCopies = experts.map((unit) =>
    session.survey.copiesOf(unit).flatMap((copy) => (copy.replica ? [] : [{ ...copy, byteLength: unit.byteLength }])),
  );
  const sources = [...new Set(ownCopies.flat().map(({ path }) => devices.of(path)))];
  for (const { replica, device, path } of targets) devices.add(replica.folder, device, path);
  const all = [
    ...targets.map(({ replica }) => replica),
    ...replicas.filter((r) => !targets.some((t) => t.replica === r)),
  ];
  const driveOf = (replica: Replica): Drive => devices.of(replica.folder);
  const drives = [...new Set([...sources, ...all.map(driveOf)])];

  // One drive at a time, since they may share a link.
  const rates = new Map<Drive, number | undefined>();
  for (const drive of sources) {
    const spans = ownCopies.flat().filter(({ path }) => devices.of(path) === drive);
    rates.set(drive, await measure(drive, spans.slice(0, 64), session.reader));
  }
  for (const [rank, replica] of all.entries()) {
    const drive = driveOf(replica);
    rates.set(drive, rates.get(drive) ?? (await rateOf(session, replica, dryRun ? undefined : targets[rank])));
  }

  const assumedRate = rates.get(sources[0]) ?? 1;
  const demand: Demand = {
    use: await readUse(recognition, inventory.expertCount, session.warn),
    rates: drives.map((drive) => rates.get(drive) ?? assumedRate),
    homes: ownCopies.map((copies) => copies.map(({ path }) => drives.indexOf(devices.of(path)))),
  };
  const recordedReads = demand.use.reduce((sum, count) => sum + count, 0);
  // With nothing new but the noise of a measurement, a drive keeps what it has.
  const isSettled = targets.every(
    ({ replica, slots }) =>
      session.rememberedAt(replica.driveFolder)?.plannedReads === recordedReads && replica.slots.length === slots,
  );
  const holders = all.map((replica, rank) => ({
    device: drives.indexOf(driveOf(replica)),
    held: new Set(replica.slots.filter((unit) => unit !== EMPTY)),
    slots: targets[rank]?.slots,
    isSettled,
  }));
  const wanted = choose(inventory, holders, demand);

  const shares = sharesOf(inventory, demand.use);
  const planned = all.map((replica, rank): PlannedDrive => {
    const target = targets[rank] as Target | undefined;
    const slots = target ? keptSlots(replica, target.files, wanted[rank]) : replica.slots;
    const kept = slots.filter((unit) => unit !== EMPTY).length;
    const held = expertsIn(inventory, wanted[rank]);
    const drive = driveOf(replica);
    const earlier = all.slice(0, rank).find((other) => driveOf(other) === drive);
    return {
      path: target?.path ?? replica.driveFolder,
      bytesPerSecond: rates.get(drive),
      sameDeviceAs: sources.includes(drive) ? drive.name : earlier?.driveFolder,
      isMirror: wanted[rank].size === inventory.mirroredCount,
      experts: held.length,
      shareOfReads: held.reduce((sum, expert) => sum + shares[expert], 0),
      bytes: wanted[rank].size * inventory.slotBytes,
      bytesToCopy: (wanted[rank].size - kept) * inventory.slotBytes,
      bytesToDrop: (holders[rank].held.size - kept) * inventory.slotBytes,
    };
  });
  const holdings = holders.map(({ device }, rank) => ({ device, units: wanted[rank] }));
  const plan: Plan = {
    experts: inventory.expertCount,
    recordedReads,
    sources: sources.map((drive) => ({ path: drive.name, bytesPerSecond: rates.get(drive) })),
    drives: planned,
    bytesToChecksum: bytesIn(inventory.units.filter((unit) => !checksums.has(unit))),
    bytesPerSecond: { alone: expectedRate(inventory, demand, []), planned: expectedRate(inventory, demand, holdings) },
  };
  return { plan, wanted };
}

async function rateOf(session: Session, replica: Replica, writable: Target | undefined): Promise<number | undefined> {
  const { inventory, devices } = session.survey;
  const { slotBytes } = inventory;
  const spans = replica.slots
    .flatMap((unit, slot): Span[] => (unit === EMPTY ? [] : [{ ...replica.slotExtent(slot), byteLength: slotBytes }]))
    .slice(0, 64);
  if (spans.length > 0) return measure(devices.of(replica.folder), spans, session.reader);
  return writable && measureEmpty(writable.path, { slots: writable.slots, slotBytes }, session.reader);
}
