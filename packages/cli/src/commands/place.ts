import type { DriveRequest, Plan, PlannedDrive } from "@k3-engine/expert-store";
import { forgetModelDrives, placeModel } from "@k3-engine/moe-runtime";
import { markdownTable } from "markdown-table";
import prettyBytes from "pretty-bytes";
import { keepAwake } from "../io/keep-awake.ts";

import { interruption } from "../io/process.ts";
import { canAsk, confirm } from "../io/question.ts";
import { note, Progress, warn } from "../io/status.ts";
import { resolveModel } from "../model-name.ts";

interface PlaceFlags {
  readonly drive?: DriveRequest[];
  readonly forget?: string[];
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

export async function place(model: string, { drive: drives, forget, dryRun, yes }: PlaceFlags): Promise<void> {
  const folder = await resolveModel(model);
  if (forget) {
    await forgetModelDrives(folder, forget);
    for (const path of forget) console.log(`Forgot ${path}. Its files are still there.`);
    return;
  }

  const signal = interruption();
  using _ = dryRun ? undefined : keepAwake();
  using progress = new Progress("Measuring the drives");
  let outcome = "Done. Later runs find the drives without flags.";
  await placeModel(folder, {
    drives,
    dryRun,
    signal,
    onWarning: warn,
    async onPlan(plan) {
      progress.pause();
      console.log(describe(plan));
      const isReading = plan.bytesToChecksum > 0 || plan.drives.some((drive) => drive.bytesToCopy > 0);
      const isWork = isReading || plan.drives.some((drive) => drive.bytesToDrop > 0);
      if (dryRun) outcome = "This was a dry run: nothing was written.";
      else if (!isWork) outcome = "Nothing to copy: the drives already hold this plan.";
      else if (!yes && canAsk() && !(await confirm("Go ahead?", true, signal))) {
        outcome = "Nothing was copied.";
        return false;
      }
      if (isWork && !dryRun && !isReading) {
        progress.onStep("Deleting copies");
        outcome = `Deleted ${prettyBytes(plan.drives.reduce((sum, drive) => sum + drive.bytesToDrop, 0))} of copies.`;
      }
      return true;
    },
    onProgress: progress.onPhase,
  });
  progress.pause();
  note(outcome);
}

function describe(plan: Plan): string {
  const rate = (bytesPerSecond?: number): string => (bytesPerSecond ? `${prettyBytes(bytesPerSecond)}/s` : "unknown");
  const holds = ({ isMirror, experts, shareOfReads }: PlannedDrive): string =>
    isMirror ? "a full mirror" : `${experts} of ${plan.experts} experts, ${Math.round(shareOfReads * 100)}% of reads`;
  const rows = [
    ["Folder", "Reads at", "Holds", "Size", "To copy"],
    ...plan.sources.map(({ path, bytesPerSecond }) => [path, rate(bytesPerSecond), "the checkpoint", "", ""]),
    ...plan.drives.map((d) => [
      d.path,
      rate(d.bytesPerSecond),
      holds(d),
      prettyBytes(d.bytes),
      prettyBytes(d.bytesToCopy),
    ]),
  ];
  const lines = [markdownTable(rows)];

  const { alone, planned } = plan.bytesPerSecond;
  lines.push(
    "",
    `Expected gain: experts arrive up to ${(planned / alone).toFixed(2)} times as fast as from the checkpoint ` +
      `alone (${rate(planned)} against ${rate(alone)}).`,
  );
  for (const { path, sameDeviceAs, bytesPerSecond, bytes, bytesToDrop } of plan.drives) {
    if (bytesToDrop > 0) lines.push(`${path} gives up ${prettyBytes(bytesToDrop)} of its present copies.`);
    if (bytes === 0) continue;
    if (sameDeviceAs) lines.push(`${path} is on the same device as ${sameDeviceAs}, so it gains no speed.`);
    else if (!bytesPerSecond)
      lines.push(`${path} was not measured. The gain assumes that it is as fast as the checkpoint's drive.`);
  }
  if (plan.drives.some(({ experts }) => experts > 0 && experts < plan.experts)) {
    lines.push(
      plan.recordedReads > 0
        ? `The hot experts were chosen from ${plan.recordedReads} recorded reads.`
        : "No use is recorded yet, so all experts count as equally hot. Place again after some runs.",
    );
  }
  if (plan.bytesToChecksum > 0) lines.push(`The same pass records checksums for ${prettyBytes(plan.bytesToChecksum)}.`);
  return lines.join("\n");
}
