// From the engine flags to a loaded model.
import type { Backend } from "@k3-engine/kernels";
import { loadModel, type MemoryOptions, type MemoryPlan, type Model, type ModelInfo } from "@k3-engine/moe-runtime";
import prettyBytes from "pretty-bytes";
import { type EngineFlags, stateFolderOf, trunkCopyOf } from "../flags/engine.ts";
import { appender } from "../io/output-file.ts";
import { note, Progress, warn } from "../io/status.ts";
import { type Drafting, openDrafting } from "./drafting.ts";

export { openBackend } from "../backends/choose.ts";

/** For requests that are not known yet. Prompts that arrive together share one sweep, up to this many tokens. */
export const SERVICE_TOKENS = { prompt: 8192, total: 16_384 };

interface LoadFlags extends EngineFlags {
  /** False for a command that repeats a prompt to time it. */
  readonly reuseState?: boolean;
}

/** For the commands that take only text. It is called before the trunk loads, which takes minutes. */
export function expectTokenizer({ hasTokenizer, folder }: ModelInfo): void {
  if (!hasTokenizer) throw new Error(`Expected a tokenizer in ${folder}, found none. Add the model's tokenizer files.`);
}

export async function load(
  info: ModelInfo,
  backend: Backend,
  flags: LoadFlags,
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
  flags: LoadFlags,
  signal: AbortSignal,
  { drafter, memory }: Drafting,
  expectedTokens: MemoryOptions["expectedTokens"],
): Promise<Model> {
  using progress = new Progress(`Loading the ${flags.exact ? "exact" : "int8"} trunk on ${backend.name}`);
  return await loadModel(info, {
    backend,
    exact: flags.exact,
    drives: flags.drive,
    trace: flags.trace === undefined ? undefined : appender(flags.trace),
    drafter,
    memory,
    cache: flags.cache,
    expectedTokens,
    trunkCopy: trunkCopyOf(flags),
    reuseState: flags.reuseState,
    stateFolder: stateFolderOf(flags),
    stateBytes: flags.stateSize,
    signal,
    onPlan: (plan) => note(describePlan(plan)),
    onWarning: warn,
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
