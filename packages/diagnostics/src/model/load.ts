import { type LoadOptions, loadModel, type Model, type ModelInfo } from "@k3-engine/moe-runtime";
import { beginStep, type TaskOptions } from "../options.ts";

export type ModelOptions = Omit<LoadOptions, "onProgress" | "reuseState"> & TaskOptions;

/** Measurements repeat one text, so no state is reused. */
export function loadForMeasuring(info: ModelInfo, options: ModelOptions): Promise<Model> {
  const report = beginStep(options, `Loading the ${options.exact ? "exact" : "int8"} trunk`);
  return loadModel(info, {
    ...options,
    reuseState: false,
    onProgress: ({ bytesRead, totalBytes }) => report(bytesRead / totalBytes),
  });
}
