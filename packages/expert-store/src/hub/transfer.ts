// One file: fetched into a partial file, resumed where that ends, and held to its hash.
import type { Hash } from "node:crypto";
import { rename, rm } from "node:fs/promises";
import { readUncached, UncachedFile } from "@k3-engine/io-scheduler";
import { unreadable } from "../checkpoint/files.ts";
import { CheckpointError } from "../checkpoint-error.ts";
import { type HubClient, TransientError } from "./client.ts";
import { type HubFile, newHash, pathOnHub } from "./listing.ts";

/** The first wrong hash may come from a damaged partial file, or from one bad transfer. */
const MAX_DOWNLOADS = 2;

export interface Watcher {
  readonly signal: AbortSignal;
  /** How many bytes of the file are done. It falls when a download starts again. */
  onBytes(byteLength: number): void;
}

/** The hash in the name keeps the bytes of another revision from being resumed. */
export function partialPath(path: string, { hash }: HubFile): string {
  return `${path}.${hash.slice(0, 8)}.incomplete`;
}

export async function matches(path: string, file: HubFile, watcher: Watcher): Promise<boolean> {
  return (await hashOf(path, file, watcher)).digest("hex") === file.hash;
}

/** Takes the file from `source` on this computer. False if that is not it after all. */
export async function copy(source: string, file: HubFile, path: string, watcher: Watcher): Promise<boolean> {
  const partial = `${path}.copy.incomplete`;
  try {
    const hash = newHash(file);
    await using output = await UncachedFile.open(partial, "w");
    let byteLength = 0;
    for await (const chunk of readUncached(source, { signal: watcher.signal })) {
      await output.write(chunk);
      hash.update(chunk);
      byteLength += chunk.byteLength;
      watcher.onBytes(byteLength);
    }
    if (hash.digest("hex") !== file.hash) return false;
    await output.sync();
    await rename(partial, partialPath(path, file));
    return true;
  } finally {
    await rm(partial, { force: true });
  }
}

/** Leaves the whole, verified file at its `partialPath`. */
export async function download(
  hub: HubClient,
  commit: string,
  file: HubFile,
  path: string,
  watcher: Watcher,
): Promise<void> {
  const partial = partialPath(path, file);
  for (let count = 1; ; count++) {
    const found = await fill(hub, commit, file, partial, watcher);
    if (found === file.hash) return;
    await rm(partial);
    if (count === MAX_DOWNLOADS) {
      throw new CheckpointError(
        `Expected ${file.name} to have ${file.byteLength} bytes with the hash ${file.hash}, but two downloads ` +
          `gave something else (${found}). They were discarded. Try again later, or with another HF_ENDPOINT.`,
      );
    }
    hub.warn(`${file.name} arrived with a wrong hash. Downloading it again.`);
  }
}

/** Completes the partial file, and returns its hash. */
async function fill(hub: HubClient, commit: string, file: HubFile, partial: string, watcher: Watcher): Promise<string> {
  await using output = await UncachedFile.open(partial, "a");
  let filled = (await output.handle.stat()).size;
  let hash = await hashOf(partial, file, { signal: watcher.signal, onBytes() {} });
  let mostFilled = filled;
  const restart = async (): Promise<void> => {
    await output.handle.truncate(0);
    filled = 0;
    hash = newHash(file);
  };

  await hub.retrying(file.name, async (onAdvance) => {
    if (filled >= file.byteLength) return;
    using response = await hub.get(pathOnHub(hub, commit, file), filled > 0 ? { range: `bytes=${filled}-` } : {});
    const range = response.header("content-range") ?? "";
    if (response.status === 416 || (response.status === 206 && !range.startsWith(`bytes ${filled}-`))) {
      await restart();
      throw new TransientError("the server did not send the range that was asked for");
    }
    // A server may ignore the range and send the whole file.
    if (response.status !== 206) await restart();
    for await (const chunk of response.body) {
      await output.write(chunk);
      hash.update(chunk);
      filled += chunk.byteLength;
      if (filled > file.byteLength) return;
      watcher.onBytes(filled);
      if (filled > mostFilled) onAdvance();
      mostFilled = Math.max(mostFilled, filled);
    }
    if (filled < file.byteLength) throw new TransientError(`it ended after ${filled} of ${file.byteLength} bytes`);
  });
  await output.sync();
  return filled > file.byteLength ? "more bytes" : hash.digest("hex");
}

async function hashOf(path: string, file: HubFile, { signal, onBytes }: Watcher): Promise<Hash> {
  const hash = newHash(file);
  let byteLength = 0;
  try {
    for await (const chunk of readUncached(path, { signal })) {
      hash.update(chunk);
      byteLength += chunk.byteLength;
      onBytes(byteLength);
    }
  } catch (error) {
    signal.throwIfAborted();
    throw unreadable(path, error as Error);
  }
  return hash;
}
