// Several reads as one. If any fails, the memory of all is given back.
import type { Lease } from "@k3-engine/io-scheduler";

const READS_IN_FLIGHT = 256;

export async function allOrNone(reads: Promise<Lease>[]): Promise<Lease[]> {
  const results = await Promise.allSettled(reads);
  const leases = results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
  const failure = results.find((result) => result.status === "rejected");
  if (!failure) return leases;
  for (const lease of leases) lease.release();
  throw failure.reason;
}

/** Copies the results of the reads into `whole`, one behind the other. */
export async function joinReads(reads: readonly (() => Promise<Lease>)[], whole: Lease): Promise<Lease> {
  let filled = 0;
  try {
    for (let done = 0; done < reads.length; done += READS_IN_FLIGHT) {
      for (const { bytes, release } of await allOrNone(
        reads.slice(done, done + READS_IN_FLIGHT).map((read) => read()),
      )) {
        whole.bytes.set(bytes, filled);
        filled += bytes.length;
        release();
      }
    }
  } catch (error) {
    whole.release();
    throw error;
  }
  return whole;
}
