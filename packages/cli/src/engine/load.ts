// From the engine flags to a loaded model.
import { type DraftedLoadOptions, loadWithDrafter } from "@k3-engine/drafter";
import { inspectModel, type LoadOptions, type MemoryPlan, type Model, type ModelInfo } from "@k3-engine/moe-runtime";
import prettyBytes from "pretty-bytes";
import { type EngineFlags, folderOf } from "../flags/engine.ts";
import { appender } from "../io/output-file.ts";
import { note, Progress, warn } from "../io/status.ts";
import { resolveModel } from "../model-name.ts";

/** For requests that are not known yet. Prompts that arrive together share one sweep, up to this many tokens. */
export function serviceTokens({ contextLimit }: ModelInfo, maxRequests = Infinity): LoadOptions["expectedTokens"] {
  const most = contextLimit * maxRequests;
  return { prompt: Math.min(8192, most), total: Math.min(16_384, most) };
}

/** For the commands that take only text. It is called before the trunk loads, which takes minutes. */
export function expectTokenizer({ hasTokenizer, folder }: ModelInfo): void {
  if (!hasTokenizer) throw new Error(`Expected a tokenizer in ${folder}, found none. Add the model's tokenizer files.`);
}

/** Reads a model's small files, so that whatever can be refused is refused before the trunk loads, which takes minutes. */
export async function inspect(name: string, { context }: EngineFlags, signal: AbortSignal): Promise<ModelInfo> {
  return inspectModel(await resolveModel(name, { signal }), { context });
}

/** The flags as the libraries take them, all but the drafter. */
export function optionsOf(
  flags: EngineFlags,
  signal: AbortSignal,
): Omit<LoadOptions, "drafter"> & Pick<EngineFlags, "backend"> {
  const { backend, exact, threads, gpuMemory, memory, cache, wire } = flags;
  return {
    ...{ backend, exact, threads, gpuMemory, memory, cache, wire },
    drives: flags.drive,
    trace: flags.trace === undefined ? undefined : appender(flags.trace),
    trunkCopy: folderOf(flags.trunkCopy),
    stateFolder: folderOf(flags.state),
    stateBytes: flags.stateSize,
    signal,
    onPlan: (plan) => note(describePlan(plan)),
    onWarning: warn,
  };
}

export function draftedOptionsOf(flags: EngineFlags, signal: AbortSignal): DraftedLoadOptions {
  return {
    ...optionsOf(flags, signal),
    drafter: flags.drafter,
    findModel: (name) => resolveModel(name, { signal }),
    onDraftPlan: ({ totalBytes, bytes }) => note(`Draft model: up to ${prettyBytes(totalBytes - bytes.process)}.`),
  };
}

export async function load(
  info: ModelInfo,
  flags: EngineFlags,
  signal: AbortSignal,
  expectedTokens?: LoadOptions["expectedTokens"],
): Promise<Model> {
  using progress = new Progress();
  return await loadWithDrafter(info, {
    ...draftedOptionsOf(flags, signal),
    expectedTokens,
    onStep: progress.onStep,
    onProgress: ({ bytesRead, totalBytes }) => progress.updateBytes(bytesRead, totalBytes),
  });
}

export function describePlan(plan: MemoryPlan): string {
  const { totalBytes, bytes, streamedLayers, streamedBytes, card, cachedExperts, spareExperts = 0 } = plan;
  const shares = ({ trunk, cache }: { trunk: number; cache: number }): string =>
    `with ${prettyBytes(trunk)} of trunk and ${prettyBytes(cache)} of cache.`;
  const sentences = [`Memory: up to ${prettyBytes(totalBytes)}, ${shares(bytes)}`];
  if (spareExperts > cachedExperts / 10) {
    sentences.push(
      `The cache grows from ${cachedExperts} experts to up to ${cachedExperts + spareExperts} while texts are short.`,
    );
  }
  if (card) {
    const usedBytes = Object.values(card.bytes).reduce((sum, size) => sum + size);
    sentences.push(`In GPU memory: ${prettyBytes(usedBytes)}, ${shares(card.bytes)}`);
    if (card.hostLayers.length > 0) sentences.push(`${card.hostLayers.length} layers cross the bus for each token.`);
  }
  if (streamedLayers.length > 0) {
    sentences.push(
      `The trunk does not fit: ${streamedLayers.length} of its layers (${prettyBytes(streamedBytes)}) are read again for each token.`,
    );
  }
  return sentences.join(" ");
}
