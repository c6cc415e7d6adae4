import { checkOptions } from "@k3-engine/moe-runtime/internal";
import { Journal, lockOutput } from "@k3-engine/server/internal";
import { addressOf } from "./address.ts";
import { Connection } from "./connection.ts";
import { QUEUE_RULES, type QueueOptions } from "./options.ts";
import { removeBatch } from "./store.ts";

/**
 * Removes from Redis all that is left of the batch that writes `output` on this machine, and makes the workers drop its
 * jobs. Resolves to their number. Rejects while that batch runs.
 */
export async function cancelBatch(url: string, output: string, options: QueueOptions = {}): Promise<number> {
  checkOptions("cancelBatch", options, QUEUE_RULES);
  await using lock = await lockOutput(output);
  using journal = new Journal(lock.path);
  using connection = await Connection.open(addressOf(url), options, options.signal);
  return await abortable(removeBatch(connection, journal.batchId), options.signal);
}

/** Commands wait for a server that is away, however long. */
function abortable<T>(commands: Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    commands.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}
