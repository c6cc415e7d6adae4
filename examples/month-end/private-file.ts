import { renameSync, rmSync, writeFileSync } from "node:fs";

/** Replaces a file whole or not at all, with one that only its owner can read. */
export function writePrivately(path: string, data: string | Uint8Array): void {
  rmSync(`${path}.new`, { force: true });
  writeFileSync(`${path}.new`, data, { mode: 0o600, flush: true });
  renameSync(`${path}.new`, path);
}
