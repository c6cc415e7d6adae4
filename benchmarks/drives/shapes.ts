// The synthetic checkpoints of the engine's sections. Each has a tiny trunk and two layers of experts.
import { k3, writeCheckpoint } from "./k3.ts";
import type { Rig } from "./rig.ts";

export const REAL_SIZE = "layers=3 expertsPerToken=16 expertInput=3584 expertWidth=3072";
/** The rig's data lives in memory. A quarter of the size leaves room for experts that a token does not need. */
export const QUARTER_SIZE = "layers=3 expertsPerToken=16 expertInput=1792 expertWidth=1536 experts=64";

/** Writes a checkpoint to the rig's first drive, and full mirrors to the others. */
export async function mirrored(rig: Rig, sizes: string): Promise<string> {
  const model = await writeCheckpoint(rig.paths[0], sizes);
  await k3(["place", model, ...rig.paths.slice(1).flatMap((path) => ["--drive", path])]);
  return model;
}
