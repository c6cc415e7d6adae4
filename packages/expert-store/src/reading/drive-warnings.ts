import { dirname } from "node:path";
import type { Drive, Scheduler, Tag } from "@k3-engine/io-scheduler";

/** A drive that comes and goes, or a file with many bad copies, is mentioned this often. */
const REPEAT_MS = 10 * 60_000;

export function describeRead(tag: Tag | undefined, otherwise: string): string {
  return tag?.expert === undefined ? otherwise : `expert ${tag.expert} of layer ${tag.layer}`;
}

/** Turns the scheduler's events into warnings. A fault of a file in `ownFolder` is for its reader to report. */
export function warnOfFaults(scheduler: Scheduler, warn: (message: string) => void, ownFolder?: string): void {
  const isOwn = (error?: NodeJS.ErrnoException): boolean =>
    error?.path !== undefined && dirname(error.path) === ownFolder;
  const lastMs = new Map<Drive | string, number>();
  const reportedDown = new Set<Drive>();
  const isDue = (subject: Drive | string): boolean => {
    if (performance.now() - (lastMs.get(subject) ?? -REPEAT_MS) < REPEAT_MS) return false;
    lastMs.set(subject, performance.now());
    return true;
  };

  scheduler.on("driveDown", ({ drive, reason, error }) => {
    if (isOwn(error) || !isDue(drive)) return;
    reportedDown.add(drive);
    const cause = error ? ` ${error.message}` : "";
    warn(`The drive ${drive.name} has ${reason}.${cause} Using other copies, where there are any, until it recovers.`);
  });
  scheduler.on("driveUp", ({ drive }) => {
    if (reportedDown.delete(drive)) warn(`The drive ${drive.name} is back in use.`);
  });
  scheduler.on("badCopy", ({ replica, tag, error }) => {
    if (isOwn(error)) return;
    // By drive and kind of fault, not by file: an unplugged drive has thousands of files.
    if (!isDue(`${(error as NodeJS.ErrnoException).code} ${replica.drive.name}`)) return;
    warn(
      `The drive ${replica.drive.name} gave a bad copy of ${describeRead(tag, "a tensor")}. ${error.message} ` +
        "Run `k3 verify --repair` on this model to check every copy.",
    );
  });
}
