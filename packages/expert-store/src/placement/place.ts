import { randomUUID } from "node:crypto";
import { rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { StoreLayout } from "../checkpoint/source.ts";
import { CheckpointError, listSome } from "../checkpoint-error.ts";
import { manifestFile, markerFile } from "../survey/copy-set.ts";
import { announceTransfer } from "../system/running.ts";
import { NewerFormatError, removeDrafts } from "../system/stored.ts";
import type { WorkOptions } from "../system/work.ts";
import { copyUnits } from "./copy.ts";
import { CopyWriter, keptSlots } from "./copy-writer.ts";
import { compareWithHub, needsHubCheck, tellPull } from "./hub-check.ts";
import { PROBE_FILE } from "./measure.ts";
import { makePlan, type Plan } from "./plan.ts";
import { Session, writing } from "./session.ts";
import { type DriveRequest, onlyDeletes, openTargets, type Target } from "./targets.ts";

export interface PlaceOptions extends WorkOptions {
  /** Remembered drives that are not listed stay as they are. With none listed, all of them are planned again. */
  drives?: readonly DriveRequest[];
  /** Plans, and writes nothing anywhere. An empty drive cannot be measured then. */
  dryRun?: boolean;
  /** Called before any copy is made or removed. False stops there. */
  onPlan?(plan: Plan): boolean | Promise<boolean>;
}

/** Copies experts to further drives and records checksums. It may be killed at any point, and resumes when rerun. */
export async function place(folder: string, layout: StoreLayout, given: PlaceOptions = {}): Promise<Plan> {
  if (layout.experts.layers.length === 0) {
    throw new CheckpointError(`${folder} is a dense model: it has no experts to place. Run it as it is.`);
  }
  const { drives = [], dryRun = false } = given;
  using task = dryRun ? undefined : await announceTransfer({ kind: "copy", subject: resolve(folder), folder }, given);
  const options = { ...given, onProgress: task?.onProgress };
  const paths = drives.map(({ path }) => path);
  await using session = await Session.open(folder, layout, {
    ...options,
    drives: paths,
    mayBeEmpty: true,
    readOnly: dryRun,
  });
  const { survey } = session;
  const change = survey.describeChange();
  if (change && survey.isChanged) throw new CheckpointError(`Cannot copy from ${folder}. ${change}`);
  if (change) session.warn(change);
  const inUse = survey.copySets.map(({ driveFolder: path }) => ({
    path,
    maxBytes: session.rememberedAt(path)?.maxBytes,
  }));
  if (drives.length + inUse.length === 0) {
    throw new CheckpointError(`Found no drive with copies of ${folder}. Name one with \`drives\`.`);
  }
  const targets = await openTargets(session, drives.length > 0 ? [...drives] : inUse, dryRun);
  const { plan, wanted } = await makePlan(session, targets, dryRun);
  options.signal?.throwIfAborted();
  if ((await options.onPlan?.(plan)) === false || dryRun) return plan;

  if (plan.bytesToChecksum > 0 && needsHubCheck(survey)) await expectHubHashes(session, options);
  // A drive that is about to be emptied may have brought the only checksums.
  await session.saveChecksums();
  const writers: CopyWriter[] = [];
  try {
    for (const [rank, target] of targets.entries()) {
      if (target.bytes === 0) await deleteCopies(session, target);
      else {
        const { copySet, files, maxBytes } = target;
        await session.remember(copySet.driveFolder, {
          marker: await writeMarker(target.path),
          maxBytes,
          plannedReads: plan.recordedReads,
        });
        writers.push(new CopyWriter(survey, copySet, keptSlots(copySet, files, wanted[rank]), wanted[rank]));
      }
    }
    await session.saveRecord();
    for (const writer of writers) await writer.begin();
    if (!onlyDeletes(targets)) await copyUnits(session, writers, options);
  } finally {
    for (const writer of writers) await writer[Symbol.asyncDispose]();
  }
  return plan;
}

/** Later runs no longer look for these folders. Their files stay. */
export async function forgetDrives(folder: string, layout: StoreLayout, paths: readonly string[]): Promise<void> {
  await using session = await Session.open(folder, layout, { drives: [] });
  const { record, home, remembered } = session.survey;
  const further = record.homeAt(home)?.furtherFolders ?? [];
  const known = [...remembered.map(({ path }) => path), ...further];
  for (const path of paths) {
    if (!known.includes(resolve(path))) {
      throw new CheckpointError(
        `Expected a remembered drive of ${folder} (${known.join(", ") || "none"}), got ${path}.`,
      );
    }
    session.forget(path);
  }
  const furtherFolders = further.filter((path) => !paths.some((other) => resolve(other) === path));
  if (record.homeAt(home)) record.updateHome(home, { furtherFolders });
  await session.saveLists();
}

async function expectHubHashes(session: Session, options: WorkOptions): Promise<void> {
  const { record, release } = session.survey;
  const findings = await compareWithHub(session.survey, options);
  await tellPull(session, (path) => findings.has(path));
  if (findings.size > 0) {
    throw new CheckpointError(
      `Expected the hub's hash for ${listSome([...findings.keys()])}, found other bytes, so nothing was copied. ` +
        "Run `k3 pull` again, or `k3 verify --reset` if you changed the weights on purpose.",
    );
  }
  record.facts.release = release;
}

/** Gives the folder its marker, and returns the marker's id. */
function writeMarker(folder: string): Promise<string> {
  return writing(folder, async () => {
    await rm(join(folder, PROBE_FILE), { force: true });
    await removeDrafts(folder);
    // Keeps Spotlight from reading every copy.
    await writeFile(join(folder, ".metadata_never_index"), "", { flag: "wx" }).catch((error) => {
      if (error.code !== "EEXIST") throw error;
    });
    const found = await markerFile.read(folder).catch((error) => {
      if (error instanceof NewerFormatError) throw error;
    });
    const marker = found ?? { id: randomUUID() };
    if (!found) await markerFile.write(folder, marker);
    return marker.id;
  });
}

async function deleteCopies(session: Session, { copySet, path }: Target): Promise<void> {
  await writing(path, async () => {
    await rm(join(copySet.folder, manifestFile.name), { force: true });
    await rm(copySet.folder, { recursive: true, force: true });
  });
  const { copySets } = session.survey;
  if (copySets.includes(copySet)) copySets.splice(copySets.indexOf(copySet), 1);
  session.forget(copySet.driveFolder);
}
