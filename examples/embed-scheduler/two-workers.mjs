// Usage: node two-workers.mjs FILE [COPY...]
// Two workers each read one half of a file into shared memory. Their schedulers share counters, so each sends its pieces
// to the drives that the other leaves free.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { statSync } from "node:fs";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { NativeDrive, Scheduler } from "@k3-engine/io-scheduler";

if (isMainThread) {
  const paths = process.argv.slice(2);
  const bytes = new Uint8Array(new SharedArrayBuffer(statSync(paths[0]).size));
  // This scheduler reads nothing. It only makes the counters.
  const { counters } = new Scheduler({ drives: [] });
  const middle = Math.floor(bytes.length / 2);
  const workers = [bytes.subarray(0, middle), bytes.subarray(middle)].map(
    (into) => new Worker(new URL(import.meta.url), { workerData: { paths, counters, into } }),
  );
  for (const [shares] of await Promise.all(workers.map((worker) => once(worker, "message")))) {
    console.error(`A worker's bytes by drive: ${shares.join(", ")}`);
  }
  console.log(createHash("sha256").update(bytes).digest("hex"));
} else {
  const { paths, counters, into } = workerData;
  // Every worker has drives of its own, in the same order.
  const drives = paths.map((name) => new NativeDrive({ name }));
  const scheduler = new Scheduler({ drives, counters });
  try {
    const replicas = drives.map((drive) => ({ drive, path: drive.name, offset: into.byteOffset }));
    await scheduler.read({ byteLength: into.length, replicas }, { into });
    parentPort.postMessage(scheduler.stats().map(({ bytesRead }) => bytesRead));
  } finally {
    scheduler.close();
    for (const drive of drives) drive.close();
  }
}
