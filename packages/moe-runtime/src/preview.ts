import { type LoadOptions, readLoadOptions, type WithSizes } from "./load-options.ts";
import { planFor } from "./memory/card-plan.ts";
import { footprintOf } from "./memory/footprint.ts";
import type { MemoryPlan } from "./memory/plan.ts";
import { type BackendMemory, type MemoryOptions, wishesOf } from "./memory/wishes.ts";
import { ModelFiles, type ModelInfo } from "./model-info.ts";
import { kimi } from "./models/kimi.ts";
import { configOf } from "./models/kimi-sizes.ts";
import { partsOf } from "./weights/part.ts";
import { copyFolderOf } from "./weights/trunk-copy.ts";

/** What a model would need, before any weight is read. */
export interface Preview {
  /** The whole trunk in memory, whether or not it fits. */
  readonly trunkBytes: number;
  /** Where the int8 trunk would be saved, if there is room. */
  readonly trunkCopyFolder: string | undefined;
  /** A sequence's state before its first token, and what a token of context adds. */
  readonly sequenceBytes: number;
  readonly tokenBytes: number;
  readonly experts: {
    readonly layers: number;
    readonly perLayer: number;
    readonly perToken: number;
    readonly bytesEach: number;
  };
  /** The plan that loading would make now. Throws the `MemoryError` that loading would. */
  plan(options?: WithSizes<MemoryOptions> & { backend?: BackendMemory }): Promise<MemoryPlan>;
}

/** Sizes up a model from its config, taking its weights to be BF16. Without one, it is Kimi K3 as released. */
export async function previewModel(
  info?: ModelInfo,
  options: Pick<LoadOptions, "exact" | "trunkCopy"> = {},
): Promise<Preview> {
  const { exact = false, trunkCopy } = readLoadOptions("previewModel", options);
  const architecture = info
    ? ModelFiles.of(info).architecture
    : kimi({ ...configOf({ preset: "release" }), isK3: true });
  const footprint = await footprintOf(
    architecture,
    partsOf(architecture, exact, () => "BF16"),
  );
  const { layers, count, perToken } = architecture.experts;
  return {
    trunkBytes: footprint.layerBytes.reduce((a, b) => a + b, footprint.outputBytes),
    trunkCopyFolder: copyFolderOf(architecture, exact, trunkCopy),
    sequenceBytes: footprint.sequenceBytes,
    tokenBytes: footprint.tokenBytes,
    experts: { layers: layers.length, perLayer: count, perToken, bytesEach: footprint.expertBytes },
    async plan({ backend, ...more } = {}) {
      const wanted = { context: info?.contextLimit, ...readLoadOptions("plan", { ...options, ...more }) };
      return planFor(footprint, await wishesOf(footprint, wanted, architecture.contextLimit, backend));
    },
  };
}
