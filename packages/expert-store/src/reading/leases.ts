// Several reads as one. If any fails, the memory of all is given back.
import type { BufferPool, Lease } from "@k3-engine/io-scheduler";

const ROWS_IN_FLIGHT = 256;

export async function allOrNone(reads: Promise<Lease>[]): Promise<Lease[]> {
  const results = await Promise.allSettled(reads);
  const leases = results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
  const failure = results.find((result) => result.status === "rejected");
  if (!failure) return leases;
  for (const lease of leases) lease.release();
  throw failure.reason;
}

/** Copies rows that are read one by one into a single lease. */
export async function joinRows(
  count: number,
  rowBytes: number,
  readRow: (row: number) => Promise<Lease>,
  pool: BufferPool,
): Promise<Lease> {
  const byteLength = count * rowBytes;
  const whole = pool.take(byteLength);
  try {
    for (let done = 0; done < count; done += ROWS_IN_FLIGHT) {
      const length = Math.min(ROWS_IN_FLIGHT, count - done);
      const leases = await allOrNone(Array.from({ length }, (_, i) => readRow(done + i)));
      for (const [i, lease] of leases.entries()) {
        whole.bytes.set(lease.bytes, (done + i) * rowBytes);
        lease.release();
      }
    }
  } catch (error) {
    whole.release();
    throw error;
  }
  return whole;
}
