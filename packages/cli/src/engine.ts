// From the engine flags to a loaded model.
import type { Backend } from "@k3-engine/kernels";
import { loadModel, type MemoryOptions, type MemoryPlan, type Model, type ModelInfo } from "@k3-engine/moe-runtime";
import prettyBytes from "pretty-bytes";
import { type EngineFlags, stateFolderOf, trunkCopyOf } from "./flags.ts";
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
    reuseState: flags.reuseState,
    stateFolder: stateFolderOf(flags),
    stateBytes: flags.stateSize,
    signal,
    onPlan: (plan) => note(describePlan(plan)),
    onWarning: warn,
    onProgress: ({ bytesRead, totalBytes }) =>
      progress.update(bytesRead / totalBytes, `${prettyBytes(bytesRead)} of ${prettyBytes(totalBytes)}`),
  });
}

export function describePlan({ totalBytes, bytes, streamedLayers, streamedBytes, card }: MemoryPlan): string {
  const shares = ({ trunk, cache }: { trunk: number; cache: number }): string =>
    `with ${prettyBytes(trunk)} of trunk and ${prettyBytes(cache)} of cache.`;
  const sentences = [`Memory: up to ${prettyBytes(totalBytes)}, ${shares(bytes)}`];
  if (card) {
    const usedBytes = Object.values(card.bytes).reduce((sum, size) => sum + size);
    sentences.push(`On the card: ${prettyBytes(usedBytes)}, ${shares(card.bytes)}`);
    if (card.hostLayers.length > 0) sentences.push(`${card.hostLayers.length} layers cross the bus for each token.`);
  }
  if (streamedLayers.length > 0) {
    sentences.push(
      `The trunk does not fit: ${streamedLayers.length} of its layers (${prettyBytes(streamedBytes)}) are read again for each token.`,
    );
  }
  return sentences.join(" ");
}
