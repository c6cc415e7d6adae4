// From the engine flags to a loaded model.
import type { Backend } from "@k3-engine/kernels";
import {
  type LoadOptions,
  loadModel,
  type MemoryOptions,
  type MemoryPlan,
  type Model,
  type ModelInfo,
  openBackend as openNamed,
} from "@k3-engine/moe-runtime";
import prettyBytes from "pretty-bytes";
import { type EngineFlags, stateFolderOf, trunkCopyOf } from "../flags/engine.ts";
import { appender } from "../io/output-file.ts";
import { note, Progress, warn } from "../io/status.ts";
import { type Drafting, openDrafting } from "./drafting.ts";

/** For requests that are not known yet. Prompts that arrive together share one sweep, up to this many tokens. */
export function serviceTokens({ contextLimit }: ModelInfo, maxRequests = Infinity): MemoryOptions["expectedTokens"] {
  const most = contextLimit * maxRequests;
  return { prompt: Math.min(8192, most), total: Math.min(16_384, most) };
}

/** For the commands that take only text. It is called before the trunk loads, which takes minutes. */
export function expectTokenizer({ hasTokenizer, folder }: ModelInfo): void {
  if (!hasTokenizer) throw new Error(`Expected a tokenizer in ${folder}, found none. Add the model's tokenizer files.`);
}

export function openBackend({ backend, threads, gpuMemory }: EngineFlags, signal: AbortSignal): Promise<Backend> {
  return openNamed(backend, { threads, gpuMemory, signal, onWarning: warn });
}

/** The flags as the libraries take them, all but the backend and the drafter. */
export function optionsOf(flags: EngineFlags, signal: AbortSignal): Omit<LoadOptions, "backend"> {
  const { exact, threads, gpuMemory, memory, cache } = flags;
  return {
    exact,
    threads,
    gpuMemory,
    memory,
    cache,
    wire: flags.wire,
    drives: flags.drive,
    trace: flags.trace === undefined ? undefined : appender(flags.trace),
    trunkCopy: trunkCopyOf(flags),
    stateFolder: stateFolderOf(flags),
    stateBytes: flags.stateSize,
    signal,
    onPlan: (plan) => note(describePlan(plan)),
    onWarning: warn,
  };
}

export async function load(
  info: ModelInfo,
  backend: Backend,
  flags: EngineFlags,
  signal: AbortSignal,
  expectedTokens?: MemoryOptions["expectedTokens"],
): Promise<Model> {
  const drafting = await openDrafting(info, backend, flags, signal);
  try {
    const model = await loadTrunk(info, backend, flags, signal, drafting, expectedTokens);
    const dispose = async (): Promise<void> => {
      await using _drafting = drafting;
      await model[Symbol.asyncDispose]();
    };
    return { ...model, [Symbol.asyncDispose]: dispose };
  } catch (error) {
    await drafting[Symbol.asyncDispose]();
    throw error;
  }
}

async function loadTrunk(
  info: ModelInfo,
  backend: Backend,
  flags: EngineFlags,
  signal: AbortSignal,
  { drafter, memory }: Drafting,
  expectedTokens: MemoryOptions["expectedTokens"],
): Promise<Model> {
  using progress = new Progress(`Loading the ${flags.exact ? "exact" : "int8"} trunk on ${backend.name}`);
  return await loadModel(info, {
    ...optionsOf(flags, signal),
    backend,
    drafter,
    memory,
    expectedTokens,
    onProgress: ({ bytesRead, totalBytes }) => progress.updateBytes(bytesRead, totalBytes),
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
