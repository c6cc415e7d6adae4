import type { DamagedFile, Verification } from "@k3-engine/expert-store";
import { verifyModel } from "@k3-engine/moe-runtime";
import prettyBytes from "pretty-bytes";
import { keepAwake } from "../io/keep-awake.ts";

import { interruption } from "../io/process.ts";
import { Progress, warn } from "../io/status.ts";
import { resolveModel } from "../model-name.ts";

interface VerifyFlags {
  readonly drive?: string[];
  readonly repair?: boolean;
  readonly reset?: boolean;
}

export async function verify(model: string, flags: VerifyFlags): Promise<void> {
  const { bytesChecked, bytesRecorded, isPulled, drives, unreadableDrives, damaged } = await check(model, flags);
  if (bytesRecorded > 0) {
    const basis = isPulled ? "The files have the hub's hashes." : "They describe the weights as they are now.";
    console.log(`Recorded checksums for ${prettyBytes(bytesRecorded)}. ${basis}`);
  }
  if (bytesChecked > 0) console.log(`Checked ${prettyBytes(bytesChecked)} in ${[model, ...drives].join(", ")}.`);
  for (const file of damaged) console.log(describe(file, flags, isPulled));
  for (const path of unreadableDrives)
    console.log(`The copies in ${path} are unusable. Run \`k3 place\` with it again.`);

  const left = damaged.filter(({ isRepaired }) => !isRepaired).length + unreadableDrives.length;
  if (left > 0) {
    const own = damaged.some(({ isCopy }) => !isCopy);
    throw new Error(
      `${left} ${left === 1 ? "file is" : "files are"} damaged.` +
        (own ? " If you changed the checkpoint on purpose, run `k3 verify --reset`." : ""),
    );
  }
  if (bytesChecked > 0) console.log(damaged.length > 0 ? "All damage is repaired." : "Found no damage.");
}

async function check(model: string, { drive, repair, reset }: VerifyFlags): Promise<Verification> {
  const folder = await resolveModel(model);
  using _ = keepAwake();
  using progress = new Progress();
  const options = { drives: drive, repair, reset, signal: interruption(), onWarning: warn };
  return await verifyModel(folder, { ...options, onProgress: progress.onPhase });
}

function describe(
  { path, isCopy, contents, finding, isRepaired }: DamagedFile,
  { repair }: VerifyFlags,
  isPulled: boolean,
): string {
  const what = contents.slice(0, 3).join(", ") + (contents.length > 3 ? ` and ${contents.length - 3} more` : "");
  if (isRepaired) return `Repaired ${path}: ${what}.`;
  const forCopy = repair
    ? "Not all of it could be repaired: either no good copy is left, or its drive is failing."
    : "Run `k3 verify --repair` on this model.";
  const forOwn = isPulled ? "Run `k3 pull` again, which replaces it." : "Download this file again.";
  return `${path} is damaged${what && `: ${what}`}. ${finding} ${isCopy ? forCopy : forOwn}`;
}
