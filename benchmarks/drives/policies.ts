// The dispatch policies that ours is compared with. They read from the same drives, and check no checksums.
import type { BufferPool, Drive, Lease, ReadRequest, Replica } from "@k3-engine/io-scheduler";
import type { Dispatch } from "../../packages/diagnostics/src/drives/barriers.ts";

const STRIPE_UNIT_BYTES = 16384;

/** Reads an equal part from each of `replicas`. */
async function readFrom(replicas: readonly Replica[], { byteLength }: ReadRequest, pool: BufferPool): Promise<Lease> {
  const lease = pool.take(byteLength);
  const partBytes = Math.ceil(byteLength / replicas.length / STRIPE_UNIT_BYTES) * STRIPE_UNIT_BYTES;
  const parts = replicas.map(({ drive, path, offset }, i) =>
    drive.read({ path, offset: offset + i * partBytes }, lease.bytes.subarray(i * partBytes, (i + 1) * partBytes)),
  );
  await Promise.all(parts);
  return lease;
}

/** The first drive that holds an expert serves it. The fastest is asked first. */
export function fixedProbeOrder(pool: BufferPool): Dispatch {
  return (barrier) => barrier.map((request) => readFrom(request.replicas.slice(0, 1), request, pool));
}

/** As RAID-0 does, over the drives that hold the expert. */
export function equalStripes(pool: BufferPool): Dispatch {
  return (barrier) => barrier.map((request) => readFrom(request.replicas, request, pool));
}

/** Least expected completion with the true rates and the fewest homes first, but an expert is never split. */
export function wholeReads(pool: BufferPool, rates: ReadonlyMap<Drive, number>): Dispatch {
  return (barrier) => {
    const queued = new Map<Drive, number>();
    const finish = ({ drive }: Replica): number => ((queued.get(drive) ?? 0) + 1) / (rates.get(drive) as number);
    const reads = new Map<ReadRequest, Promise<Lease>>();
    for (const request of barrier.toSorted((a, b) => a.replicas.length - b.replicas.length)) {
      const best = request.replicas.reduce((a, b) => (finish(b) < finish(a) ? b : a));
      queued.set(best.drive, (queued.get(best.drive) ?? 0) + 1);
      reads.set(request, readFrom([best], request, pool));
    }
    return barrier.map((request) => reads.get(request) as Promise<Lease>);
  };
}
