import { resolve } from "node:path";
import type { StoreLayout } from "../checkpoint/source.ts";
import { CheckpointError, listSome } from "../checkpoint-error.ts";
import { Checksums } from "../survey/checksums.ts";
import type { CheckpointRecord } from "../survey/record.ts";
import { identityOf } from "../survey/samples.ts";
import { digestOf } from "../system/digest.ts";
import { announceTransfer } from "../system/running.ts";
import type { WorkOptions } from "../system/work.ts";
import { type Check, checkCopies, type DamagedFile } from "./check.ts";
import { compareWithHub, isPulled, needsHubCheck, tellPull } from "./hub-check.ts";
import { Session } from "./session.ts";

export interface VerifyOptions extends WorkOptions {
  /** Further folders, as for `openStore`. */
  drives?: readonly string[];
  /** Rewrites bad copies that `place` made. The checkpoint's own files are never written to. */
  repair?: boolean;
  /** Takes the folder's weights for right as they are. If they have changed, they are another checkpoint. */
  reset?: boolean;
  /** The files have just been compared with the hub's hashes, as by `pull`, so that is not done again. */
  matchesHub?: boolean;
}

/** What `verify` read and found. */
export interface Verification {
  /** Compared with a checksum, over all copies. */
  bytesChecked: number;
  /** Read from the checkpoint to record a checksum for the first time. */
  bytesRecorded: number;
  /** The checkpoint was downloaded, so its files were held to the hub's hashes, and `pull` replaces damaged ones. */
  isPulled: boolean;
  /** The folders whose copies were checked. */
  drives: string[];
  /** The folders whose copies cannot be checked, since their manifest is unreadable. */
  unreadableDrives: string[];
  damaged: DamagedFile[];
}

/** Reads every copy of everything. Records the checksums that are missing, and compares with the others. */
export async function verify(folder: string, layout: StoreLayout, given: VerifyOptions = {}): Promise<Verification> {
  using task = await announceTransfer({ kind: "verify", subject: resolve(folder), folder }, given);
  const options = { ...given, onProgress: task.onProgress };
  await using session = await Session.open(folder, layout, { ...options, drives: options.drives ?? [] });
  const { survey } = session;
  const asksHub = !options.reset && needsHubCheck(survey);
  const offHub = asksHub && !options.matchesHub ? await compareWithHub(survey, options) : new Map<string, string>();

  // While a file is known to be wrong, nothing is recorded.
  const { bytesChecked, bytesRecorded, damaged } =
    offHub.size > 0 && survey.checksums.missingCount > 0
      ? { bytesChecked: 0, bytesRecorded: 0, damaged: new Map<string, DamagedFile>() }
      : await checkAndRecord(session, options, asksHub ? offHub.size === 0 : undefined);
  for (const [path, finding] of offHub) {
    if (!damaged.has(path)) damaged.set(path, { path, isCopy: false, contents: [], finding, isRepaired: false });
  }
  await tellPull(session, (path) => isPulled(survey) && damaged.has(path));
  return {
    bytesChecked,
    bytesRecorded,
    isPulled: isPulled(survey),
    drives: survey.copySets.map(({ driveFolder }) => driveFolder),
    unreadableDrives: survey.unreadable,
    damaged: [...damaged.values()],
  };
}

/** `matchesHub` is undefined if the hub was not asked. */
async function checkAndRecord(session: Session, options: VerifyOptions, matchesHub?: boolean): Promise<Check> {
  const { survey } = session;
  const { samples, difference, isCertain, similar } = survey.recognition;
  const { folder, home, release } = survey;
  // In a new folder, what differs is another model's, unless the hub says otherwise.
  const areFilesRight = Boolean(options.reset) || (matchesHub ?? !isCertain);
  if (areFilesRight && difference.extent !== "none") await session.changeRecord({ samples });
  if (survey.isChanged && survey.checksums.missingCount > 0) {
    throw new CheckpointError(
      `The weights in ${listSome(difference.paths)} have changed since k3 first read them. Download those files ` +
        "again, or run `k3 verify --reset` if you changed them on purpose.",
    );
  }
  const isSurprise = !options.reset && !matchesHub;
  if (similar && isSurprise) session.warn(describeSimilar(folder, similar.record, similar.paths));
  await session.saveRecord();

  const changed = { checksums: new Checksums(survey.inventory), paths: new Set<string>() };
  const check = await checkCopies(session, options, areFilesRight ? changed : undefined);
  if (changed.paths.size > 0) {
    if (isSurprise) session.warn(describeSimilar(folder, survey.record, [...changed.paths]));
    changed.checksums.fillFrom(survey.checksums);
    // If the hub vouches for the files, the old checksums were wrong. Otherwise they are another model's.
    const variant = digestOf([identityOf(samples), changed.checksums]);
    if (!matchesHub) await session.changeRecord({ samples, variant });
    survey.checksums = changed.checksums;
    await session.saveChecksums();
  }
  const { record } = survey;
  if (matchesHub) record.facts.release = release;
  if (areFilesRight) record.updateHome(home);
  if (options.reset && record.facts.release !== release) record.updateHome(home, { changedRelease: release });
  await session.saveRecord();
  return check;
}

function describeSimilar(folder: string, { facts }: CheckpointRecord, paths: readonly string[]): string {
  return (
    `${folder} differs in ${listSome(paths)} from ${facts.homes[0]?.folder ?? "weights that k3 knows"}, so it counts ` +
    "as another model. If it was meant to be a copy, copy those files again, and run `k3 verify --reset`."
  );
}
