// How `verify`, which never writes to a checkpoint, tells `pull` which files to fetch again.
import { mkdir } from "node:fs/promises";
import { z } from "zod";
import { fileStamp, realPathOf } from "./paths.ts";
import { StoredFile } from "./stored.ts";
import { userFolder } from "./user-folders.ts";

/** By real path, the size and time that the file had when it was found damaged. */
export const damageFile: StoredFile<{ files: Record<string, string> }> = new StoredFile(
  "damaged.json",
  z.object({ files: z.record(z.string(), z.string()) }),
  "Delete it, and run `k3 verify` again.",
);

/** Whether `verify` found this file damaged, and it has not been replaced or written to since. */
export async function isNotedDamaged(path: string): Promise<boolean> {
  const noted = (await damageFile.read(userFolder("state")))?.files[await realPathOf(path)];
  return noted !== undefined && noted === (await stampOf(path));
}

/** Replaces the notes on all of `checked`. */
export async function noteDamage(checked: Iterable<string>, isDamaged: (path: string) => boolean): Promise<void> {
  const folder = userFolder("state");
  const before = (await damageFile.read(folder))?.files ?? {};
  const files = { ...before };
  for (const path of checked) {
    const real = await realPathOf(path);
    if (isDamaged(path)) files[real] = await stampOf(path);
    else delete files[real];
  }
  if (JSON.stringify(files) === JSON.stringify(before)) return;
  await mkdir(folder, { recursive: true });
  await damageFile.write(folder, { files });
}

const stampOf = (path: string): Promise<string> => fileStamp(path).catch(() => "absent");
