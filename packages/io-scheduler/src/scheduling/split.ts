/** Below this a piece costs more in latency than it saves. */
export const MIN_PIECE_BYTES = 256 * 1024;

export interface DriveQueue {
  readonly bytesPerMs: number;
  /** When the drive will be free, from now. */
  readonly busyMs: number;
}

/**
 * Splits `bytes` among drives by water-filling: all parts are expected to land at the same moment, and that moment is
 * the earliest. A read too small to split goes to the drive with the least expected completion.
 */
export function splitBytes(bytes: number, drives: readonly DriveQueue[], minShareBytes: number): number[] {
  const shares: number[] = new Array(drives.length).fill(bytes);
  // Each turn either levels the drives that still have a share, or takes the least useful ones out.
  for (let left = bytes < 2 * minShareBytes ? 0 : drives.length; left > 1; ) {
    let rate = 0;
    let queued = 0;
    for (let i = 0; i < drives.length; i++) {
      if (shares[i] === 0) continue;
      rate += drives[i].bytesPerMs;
      queued += drives[i].bytesPerMs * drives[i].busyMs;
    }
    const landingMs = (bytes + queued) / rate;
    const before = left;
    let smallest = -1;
    for (let i = 0; i < drives.length; i++) {
      if (shares[i] === 0) continue;
      shares[i] = Math.max(0, (landingMs - drives[i].busyMs) * drives[i].bytesPerMs);
      if (shares[i] === 0) left--;
      else if (smallest < 0 || shares[i] < shares[smallest]) smallest = i;
    }
    if (left < before) continue;
    if (shares[smallest] >= minShareBytes) return shares;
    shares[smallest] = 0;
    left--;
  }
  const landings = drives.map(({ bytesPerMs, busyMs }) => busyMs + bytes / bytesPerMs);
  const best = landings.indexOf(Math.min(...landings));
  return drives.map((_, i) => (i === best ? bytes : 0));
}
