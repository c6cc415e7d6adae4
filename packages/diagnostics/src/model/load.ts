import { type DraftedLoadOptions, loadWithDrafter } from "@k3-engine/drafter";
import type { Model, ModelInfo } from "@k3-engine/moe-runtime";
import type { TaskOptions } from "../options.ts";

export type ModelOptions = Omit<DraftedLoadOptions, "onStep" | "onProgress" | "reuseState"> & TaskOptions;

/** Measurements repeat one text, so no state is reused, and nothing is drafted unless `drafter` asks for it. */
export function loadForMeasuring(info: ModelInfo, options: ModelOptions): Promise<Model> {
  let step = "";
  return loadWithDrafter(info, {
    ...options,
    drafter: options.drafter ?? "none",
    reuseState: false,
    onStep(next) {
      step = next;
      options.onStep?.(step, 0);
    },
    onProgress: ({ bytesRead, totalBytes }) => options.onStep?.(step, bytesRead / totalBytes),
  });
}
