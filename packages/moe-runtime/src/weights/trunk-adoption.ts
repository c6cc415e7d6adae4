// A saved part is named after its checkpoint's identity. This finds one that was saved under an earlier identity.
import { open, rename } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { Part } from "./part.ts";
import { Matrix } from "./spec.ts";
import { decodeFloats } from "./storage.ts";
import type { Store } from "./store.ts";
import { readManifest } from "./trunk-manifest.ts";

/** Renames such a part to `path`, unless that is taken. `files` are the names in its folder. */
export async function adopt(
  { part, source, path }: { part: Part; source: string; path: string },
  files: readonly string[],
  store: Store,
): Promise<void> {
  if (files.includes(`${basename(path)}.json`)) return;
  for (const name of files.filter((name) => name.endsWith(`-${part.name}.int8.json`))) {
    const other = join(dirname(path), basename(name, ".json"));
    try {
      if ((await readManifest(`${other}.json`))?.source !== source || !(await hasSameRows(other, part, store)))
        continue;
      await rename(other, path);
      await rename(`${other}.json`, `${path}.json`);
      return;
    } catch {
      // The part is made again from the checkpoint.
    }
  }
}

/** `source` covers only headers, sizes and times, which a fine-tune may share. So a row of each matrix is compared. */
async function hasSameRows(path: string, part: Part, store: Store): Promise<boolean> {
  await using file = await open(path);
  for (const spec of part.specs) {
    if (!(spec instanceof Matrix) || part.formatOf(spec) !== "int8") continue;
    const { dtype, byteLength } = store.tensor(spec.name);
    const released = new Float32Array(spec.columns);
    const lease = await store.readTensor(spec.name, { offset: 0, byteLength: byteLength / spec.rows });
    decodeFloats(lease.bytes, dtype, released);
    lease.release();

    const saved = new Int8Array(spec.columns);
    await file.read(saved, 0, saved.length, part.offsetOf(spec));
    const scale = released.reduce((most, weight) => Math.max(most, Math.abs(weight)), 0) / 127;
    if (released.some((weight, column) => Math.abs(weight - saved[column] * scale) > 0.501 * scale)) return false;
  }
  return true;
}
