// A quick look at a drive's rate, for the plan. A run learns the rates by itself.
import { randomBytes } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Drive } from "@k3-engine/io-scheduler";
import pMap from "p-map";
import type { Span } from "../checkpoint/tensor.ts";
import { openDrive } from "../survey/devices.ts";
import { BlockWriter, type UnitReader } from "./unit-io.ts";

const MAX_BYTES = 256 * 2 ** 20;
const MAX_MS = 1000;
const READS_IN_FLIGHT = 4;
export const PROBE_FILE = "k3-probe.tmp";

/** Undefined if nothing could be read. */
export async function measure(drive: Drive, spans: readonly Span[], reader: UnitReader): Promise<number | undefined> {
  for (const { path } of spans) await reader.evictOnce(path);
  const startMs = performance.now();
  let bytesRead = 0;
  const read = async (span: Span): Promise<void> => {
    if (bytesRead >= MAX_BYTES || performance.now() - startMs >= MAX_MS) return;
    const { bytes, release } = reader.pool.take(span.byteLength, span.offset);
    await drive.read(span, bytes).finally(release);
    bytesRead += span.byteLength;
  };
  await pMap(spans, read, { concurrency: READS_IN_FLIGHT, stopOnError: false }).catch(() => {});
  return bytesRead > 0 ? (bytesRead / (performance.now() - startMs)) * 1000 : undefined;
}

/** Writes some slots of noise, for a second at most, and reads them back. */
export async function measureEmpty(
  folder: string,
  { slots, slotBytes }: { slots: number; slotBytes: number },
  reader: UnitReader,
): Promise<number | undefined> {
  const path = join(folder, PROBE_FILE);
  const drive = openDrive(folder);
  const noise = randomBytes(slotBytes);
  try {
    await using writer = new BlockWriter();
    const spans: Span[] = [];
    const startMs = performance.now();
    while (spans.length < Math.min(slots, MAX_BYTES / slotBytes, 64) && performance.now() - startMs < MAX_MS) {
      const span = { path, offset: spans.length * slotBytes, byteLength: slotBytes };
      await writer.write(span, noise);
      spans.push(span);
    }
    await writer.sync();
    return await measure(drive, spans, reader);
  } catch {
    // The copying will meet the same fault, and explain it.
    return undefined;
  } finally {
    drive.close();
    await rm(path, { force: true });
  }
}
