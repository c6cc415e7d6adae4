// One pass over the checkpoint: each unit is read once, gets its checksum, and goes to every drive that wants it.
import { CheckpointError } from "../checkpoint-error.ts";
import { bytesIn, type Unit } from "../survey/inventory.ts";
import { messageOf } from "../system/errors.ts";
import type { WorkOptions } from "../system/work.ts";
import type { CopyWriter } from "./copy-writer.ts";
import type { Session } from "./session.ts";
import { readAhead, type UnitBuffer } from "./unit-io.ts";

/** A kill loses this much work at most. */
const COMMIT_BYTES = 4 * 2 ** 30;
const MIN_COMMITS = 16;

export async function copyUnits(session: Session, writers: CopyWriter[], options: WorkOptions): Promise<void> {
  const { inventory, checksums } = session.survey;
  const isNeeded = (unit: Unit): boolean => !checksums.has(unit) || writers.some((writer) => writer.wants(unit));
  const units = inventory.units.filter(isNeeded);
  const totalBytes = bytesIn(units);
  const checksumsGrow = checksums.missingCount > 0;
  const commit = async (isLast: boolean): Promise<void> => {
    await Promise.all(writers.map((writer) => writer.commit(isLast && checksumsGrow)));
    await session.saveChecksums();
  };

  let [bytesDone, bytesCommitted] = [0, 0];
  const damagedFiles = new Set<string>();
  try {
    for await (const [unit, buffer] of readAhead(units, (u) => readGood(session, u, damagedFiles))) {
      options.signal?.throwIfAborted();
      const takers = writers.filter((writer) => writer.wants(unit));
      await Promise.all(takers.map((writer) => writer.write(unit, buffer.blocks)));
      buffer.release();
      bytesDone += unit.byteLength;
      if (bytesDone - bytesCommitted >= Math.min(COMMIT_BYTES, totalBytes / MIN_COMMITS)) {
        await commit(false);
        bytesCommitted = bytesDone;
      }
      options.onProgress?.({ phase: "copy", bytesDone, totalBytes });
      if (writers.length > 0 && writers.every(({ failure }) => failure)) break;
    }
  } finally {
    await commit(true);
  }
  const failures = writers.flatMap(({ failure }) => failure?.message ?? []);
  if (failures.length > 0) {
    throw new CheckpointError(
      `${failures.join("\n")}\nThe finished copies are in use. Run \`k3 place\` again to resume.`,
    );
  }
}

/** From the checkpoint, or from another copy if the checkpoint's no longer matches its checksum. */
async function readGood(session: Session, unit: Unit, damagedFiles: Set<string>): Promise<UnitBuffer> {
  const { survey, reader } = session;
  const copies = survey.copiesOf(unit);
  const findings: string[] = [];
  for (const copy of survey.checksums.has(unit) ? copies : copies.slice(0, 1)) {
    const buffer = await reader.read(unit, survey.devices.of(copy.path), copy).catch((error) => {
      findings.push(messageOf(error));
    });
    if (!buffer) continue;
    if (!survey.checksums.has(unit)) session.recordChecksum(unit, buffer.bytes);
    else if (!survey.checksums.matches(unit, buffer.bytes)) {
      findings.push(`The bytes in ${copy.path} do not match their checksum.`);
      buffer.release();
      continue;
    }
    if (findings.length > 0 && !damagedFiles.has(unit.path)) {
      damagedFiles.add(unit.path);
      session.warn(`${findings[0]} Copying from ${copy.path} instead. Download ${unit.path} again.`);
    }
    return buffer;
  }
  throw new CheckpointError(
    `Found no good copy of ${survey.inventory.describe(unit)}. ${findings.join(" ")} ` +
      `Check its drive, or download ${unit.path} again. Then run \`k3 place\` again to resume.`,
  );
}
