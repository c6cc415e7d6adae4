// From the engine flags to a loaded model.
import type { Backend } from "@k3-engine/kernels";
import { loadModel, type MemoryOptions, type MemoryPlan, type Model, type ModelInfo } from "@k3-engine/moe-runtime";
import prettyBytes from "pretty-bytes";
import { type EngineFlags, trunkCopyOf } from "./flags.ts";
import { appender } from "./output-file.ts";
import { note, Progress, warn } from "./status.ts";

export { openBackend } from "./backends/choose.ts";

export async function load(
  info: ModelInfo,
  backend: Backend,
  flags: EngineFlags,
  signal: AbortSignal,
  expectedTokens?: MemoryOptions["expectedTokens"],
): Promise<Model> {
  if (![undefined, "auto", "none"].includes(flags.drafter)) {
    throw new Error(`This release cannot draft with ${flags.drafter}. Use --drafter none.`);
  }
  using progress = new Progress(`Loading the ${flags.exact ? "exact" : "int8"} trunk on ${backend.name}`);
  return await loadModel(info, {
    backend,
    exact: flags.exact,
    drives: flags.drive,
    trace: flags.trace === undefined ? undefined : appender(flags.trace),
    memory: flags.memory,
    cache: flags.cache,
    expectedTokens,
    trunkCopy: trunkCopyOf(flags),
    signal,
    onPlan: (plan) => note(describePlan(plan)),
    onWarning: warn,
    onProgress: ({ bytesRead, totalBytes }) =>
      progress.update(bytesRead / totalBytes, `${prettyBytes(bytesRead)} of ${prettyBytes(totalBytes)}`),
  });
}

function describePlan({ totalBytes, bytes, streamedLayers, streamedBytes }: MemoryPlan): string {
  const [total, trunk, cache] = [totalBytes, bytes.trunk, bytes.cache].map((size) => prettyBytes(size));
  const streaming = ` The trunk does not fit: ${streamedLayers.length} of its layers (${prettyBytes(streamedBytes)}) are read again for each token.`;
  return `Memory: up to ${total}, with ${trunk} of trunk and ${cache} of cache.${streamedLayers.length > 0 ? streaming : ""}`;
}
