// Loads a model together with the drafter of a name.
import { resolveModel } from "@k3-engine/expert-store";
import {
  type Drafter,
  inspectModel,
  type LoadOptions,
  loadModel,
  type MemoryPlan,
  type Model,
  type ModelInfo,
  openBackend,
  type WithSizes,
} from "@k3-engine/moe-runtime";
import { readLoadOptions } from "@k3-engine/moe-runtime/internal";
import { autoDrafter } from "./controller/auto.ts";
import { chatFormatDrafter } from "./sources/chat-format.ts";
import { modelDrafter } from "./sources/model.ts";
import { ngramDrafter } from "./sources/ngram.ts";

export interface DraftedLoadOptions extends Omit<WithSizes<LoadOptions>, "drafter"> {
  /** `auto`, `none`, `ngram`, or a small model to add to `auto`, by its folder or hub name. Default: `auto`. */
  readonly drafter?: string;
  /** Gives a draft model's folder. Default: as `loadModel` finds it. */
  findModel?(name: string): Promise<string>;
  /** Hears what is being loaded. */
  onStep?(step: string): void;
  onDraftPlan?(plan: MemoryPlan): void;
}

/** What a draft model sees of the text's end. Each token costs Qwen3-0.6B 229 KB. */
const DRAFT_CONTEXT = 2048;

/** A draft model shares `memory` with the model, and is disposed of with it. */
export async function loadWithDrafter(info: ModelInfo, given: DraftedLoadOptions = {}): Promise<Model> {
  const { drafter: name = "auto", findModel, onStep, onDraftPlan, ...rest } = given;
  const options = readLoadOptions("loadWithDrafter", rest);
  const { signal, onWarning, onDownload: onProgress, backend: asked = "cpu" } = options;
  const backend = typeof asked === "string" ? await openBackend(asked, options) : asked;
  let small: Model | undefined;
  async function release(): Promise<void> {
    await using _backend = backend === asked ? undefined : backend;
    await small?.[Symbol.asyncDispose]();
  }

  async function openDrafter(): Promise<Drafter | null> {
    if (name === "none") return null;
    if (name === "ngram") return ngramDrafter();
    const sources = [chatFormatDrafter(info), ngramDrafter()];
    if (name === "auto") return autoDrafter(sources);
    try {
      const folder = await (findModel?.(name) ?? resolveModel(name, { signal, onWarning, onProgress }));
      onStep?.("Loading the draft model");
      // A GPU's memory is planned for one model.
      small = await loadResident(folder, { ...options, backend: backend.name.startsWith("cpu") ? backend : "cpu" });
      const drafter = autoDrafter([...sources, modelDrafter(small)]);
      // This throws if the two vocabularies cannot be bridged.
      drafter.begin(info)[Symbol.dispose]?.();
      onDraftPlan?.(small.plan);
      return drafter;
    } catch (cause) {
      signal?.throwIfAborted();
      const remedy = "`drafter` takes auto, none, ngram or a model.";
      throw new Error(`Cannot draft with ${name}: ${(cause as Error).message} ${remedy}`, { cause });
    }
  }

  try {
    const drafter = await openDrafter();
    // Without a limit, the runtime counts the draft model's plan by itself.
    const untouchedBytes = Math.max(0, (small?.plan.totalBytes ?? 0) - process.memoryUsage.rss());
    const memory = options.memory && Math.max(0, options.memory - untouchedBytes);
    const hasFp8 = info.layout.tensors.some(({ dtypes }) => dtypes.includes("F8_E4M3"));
    onStep?.(`Loading the ${options.exact ? "exact" : hasFp8 ? "8-bit" : "int8"} trunk on ${backend.name}`);
    const model = await loadModel(info, { ...options, backend, drafter, memory });
    const close = model[Symbol.asyncDispose];
    return Object.assign(model, { [Symbol.asyncDispose]: async () => Promise.resolve(close()).finally(release) });
  } catch (error) {
    await release();
    throw error;
  }
}

/** A draft model that read from disk would take the drives from the model that it is meant to spare. */
async function loadResident(folder: string, options: LoadOptions): Promise<Model> {
  const { backend, threads, memory, wire, signal, onWarning } = options;
  using info = await inspectModel(folder);
  return await loadModel(folder, {
    ...{ backend, threads, memory, wire, signal, onWarning },
    context: Math.min(DRAFT_CONTEXT, info.contextLimit),
    cache: Number.MAX_SAFE_INTEGER,
    expectedTokens: { prompt: 256, total: DRAFT_CONTEXT },
    trunkCopy: false,
    reuseState: false,
    onPlan({ streamedLayers, budgetBytes }) {
      if (streamedLayers.length === 0) return;
      throw new Error(`It does not fit in ${Math.floor(budgetBytes / 1e6)} MB of memory. Choose a smaller one.`);
    },
  });
}
