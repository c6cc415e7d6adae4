// What says that a saved part of the trunk is whole, and which weights it was made from.

import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { basename } from "node:path";
import { fileStamp } from "@k3-engine/expert-store/internal";
import { z } from "zod";
import { readRecord } from "../records.ts";
import type { Part } from "./part.ts";
import { Matrix } from "./spec.ts";
import type { Store } from "./store.ts";

const FORMAT = { format: "k3-trunk-copy", version: 1 } as const;
const manifest = z.object({
  format: z.literal(FORMAT.format),
  source: z.string(),
  checksums: z.array(z.uint32()),
  /** Of a packed part: the matrices that stay plain. */
  unpackable: z.array(z.string()).optional(),
});
type Manifest = Omit<z.infer<typeof manifest>, "format">;

export function readManifest(path: string): Promise<Manifest | undefined> {
  return readRecord(path, FORMAT.version, manifest);
}

export function writeManifest(path: string, contents: Manifest): Promise<void> {
  return writeFile(path, JSON.stringify({ ...FORMAT, ...contents }));
}

/** Changes when the layout or a shard does. */
export async function sourceOf(part: Part, store: Store): Promise<string> {
  const layout = part.specs.map((spec) => {
    const { path, offset, dtype, shape } = store.tensor(spec.name);
    return [spec.name, basename(path), offset, dtype, shape, spec instanceof Matrix && part.formatOf(spec)];
  });
  const hash = createHash("sha256").update(JSON.stringify([part.byteLength, layout]));
  const tensors = part.specs.flatMap((spec) => spec.needs);
  for (const path of new Set(tensors.map(({ name }) => store.tensor(name).path))) hash.update(await stampOf(path));
  return hash.digest("hex");
}

/** Stored digests depend on the space. */
export const stampOf = async (path: string): Promise<string> => `${await fileStamp(path)} `;
