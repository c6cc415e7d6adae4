// From --drafter to a drafter.
import { autoDrafter, chatFormatDrafter, modelDrafter, ngramDrafter } from "@k3-engine/drafter";
import type { Backend } from "@k3-engine/kernels";
import { type Drafter, inspectModel, loadModel, type Model, type ModelInfo } from "@k3-engine/moe-runtime";
import prettyBytes from "pretty-bytes";
import type { EngineFlags } from "../flags/engine.ts";
import { note, Progress, warn } from "../io/status.ts";
import { resolveModel } from "../model-name.ts";

/** What a draft model sees of the text's end. Each token costs Qwen3-0.6B 229 KB. */
const DRAFT_CONTEXT = 2048;

export interface Drafting extends AsyncDisposable {
  readonly drafter?: Drafter;
  /** What is left of `--memory`. Without that flag, the runtime counts a draft model's plan by itself. */
  readonly memory?: number;
}

export async function openDrafting(
  target: ModelInfo,
  backend: Backend,
  { drafter: name = "auto", memory, wire }: EngineFlags,
  signal: AbortSignal,
): Promise<Drafting> {
  const weightless = (drafter?: Drafter): Drafting => ({ drafter, memory, [Symbol.asyncDispose]: async () => {} });
  if (name === "none") return weightless();
  if (name === "ngram") return weightless(ngramDrafter());
  const sources = [chatFormatDrafter(target), ngramDrafter()];
  if (name === "auto") return weightless(autoDrafter(sources));

  let model: Model | undefined;
  try {
    model = await loadWhole(await resolveModel(name, { signal }), backend, { memory, wire }, signal);
    const drafter = autoDrafter([...sources, modelDrafter(model)]);
    // This throws if the two vocabularies cannot be bridged.
    drafter.begin(target)[Symbol.dispose]?.();
    const { totalBytes, bytes } = model.plan;
    note(`Draft model: up to ${prettyBytes(totalBytes - bytes.process)}.`);
    const untouchedBytes = Math.max(0, totalBytes - process.memoryUsage.rss());
    const left = memory === undefined ? undefined : Math.max(0, memory - untouchedBytes);
    return { drafter, memory: left, [Symbol.asyncDispose]: model[Symbol.asyncDispose] };
  } catch (error) {
    await model?.[Symbol.asyncDispose]();
    signal.throwIfAborted();
    const reason = error instanceof Error ? error.message : error;
    throw new Error(`Cannot draft with ${name}: ${reason} --drafter takes auto, none, ngram or a model.`, {
      cause: error,
    });
  }
}

/** A draft model that read from disk would take the drives from the model that it is meant to spare. */
async function loadWhole(
  folder: string,
  backend: Backend,
  { memory, wire }: Pick<EngineFlags, "memory" | "wire">,
  signal: AbortSignal,
): Promise<Model> {
  using info = await inspectModel(folder);
  using _progress = new Progress("Loading the draft model");
  return await loadModel(folder, {
    context: Math.min(DRAFT_CONTEXT, info.contextLimit),
    // A GPU's memory is planned for one model.
    backend: backend.name.startsWith("cpu") ? backend : undefined,
    memory,
    wire,
    cache: Number.MAX_SAFE_INTEGER,
    expectedTokens: { prompt: 256, total: DRAFT_CONTEXT },
    trunkCopy: false,
    reuseState: false,
    signal,
    onWarning: warn,
    onPlan({ streamedLayers, budgetBytes }) {
      if (streamedLayers.length === 0) return;
      throw new Error(`It does not fit in ${prettyBytes(budgetBytes)} of memory. Choose a smaller one.`);
    },
  });
}
