// Checksums describe whatever was read first, so where the hub's hashes are known, the files have to match those.
import { evictFromCache } from "@k3-engine/io-scheduler";
import { matches } from "../hub/transfer.ts";
import type { Survey } from "../survey/survey.ts";
import { noteDamage } from "../system/damage-notes.ts";
import { messageOf } from "../system/errors.ts";
import type { WorkOptions } from "../system/work.ts";
import type { Session } from "./session.ts";

/** Whether the hub's hashes are known, and still meant to hold. */
export function isPulled({ release, record, home }: Survey): boolean {
  return release !== undefined && record.homeAt(home)?.changedRelease !== release;
}

/** Whether the files have to be compared with the hub's hashes, since no checksums stand for those yet. */
export function needsHubCheck(survey: Survey): boolean {
  return isPulled(survey) && (survey.record.facts.release !== survey.release || survey.checksums.missingCount > 0);
}

/** By path, what is wrong with each file that does not have the hub's hash. */
export async function compareWithHub(
  { hubFiles = new Map() }: Survey,
  options: WorkOptions,
): Promise<Map<string, string>> {
  const { signal = new AbortController().signal, onProgress } = options;
  const totalBytes = [...hubFiles.values()].reduce((sum, { byteLength }) => sum + byteLength, 0);
  const findings = new Map<string, string>();
  let bytesBefore = 0;
  for (const [path, file] of hubFiles) {
    const onBytes = (bytes: number): void =>
      onProgress?.({ phase: "hash", bytesDone: bytesBefore + bytes, totalBytes });
    try {
      await evictFromCache(path);
      if (!(await matches(path, file, { signal, onBytes }))) findings.set(path, "It does not have the hub's hash.");
    } catch (error) {
      signal.throwIfAborted();
      findings.set(path, messageOf(error));
    }
    bytesBefore += file.byteLength;
  }
  return findings;
}

/** Lets `pull` know which files to fetch again. */
export async function tellPull({ survey, warn }: Session, isDamaged: (path: string) => boolean): Promise<void> {
  if (!survey.hubFiles) return;
  await noteDamage(survey.hubFiles.keys(), isDamaged).catch((error) =>
    warn(`Cannot note the damaged files for \`k3 pull\`, so delete them before you run it. ${messageOf(error)}`),
  );
}
