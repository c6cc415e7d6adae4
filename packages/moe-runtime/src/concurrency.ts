import { setMaxListeners } from "node:events";

/** One that no call uses or has aborted. Making a signal takes as long as asking for a layer's first read. */
let spare: AbortController | undefined;

function newController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

/**
 * Runs `work` on the items in order, `limit` at a time. The first failure aborts the signal that `work` gets, and is
 * thrown once every started call has ended, so that none still holds a buffer. That signal lasts only for the call.
 */
export async function forEachLimited<T>(
  items: readonly T[],
  { limit, signal }: { limit: number; signal?: AbortSignal },
  work: (item: T, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  signal?.throwIfAborted();
  const stop = spare ?? newController();
  spare = undefined;
  const forward = (): void => stop.abort(signal?.reason);
  signal?.addEventListener("abort", forward);
  let next = 0;
  const lane = async (): Promise<void> => {
    try {
      while (next < items.length && !stop.signal.aborted) await work(items[next++], stop.signal);
    } catch (error) {
      stop.abort(error);
    }
  };
  await Promise.all(Array.from({ length: Math.min(limit, items.length) }, lane));
  signal?.removeEventListener("abort", forward);
  stop.signal.throwIfAborted();
  spare = stop;
}
