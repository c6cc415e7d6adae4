import { type WeightFormat, weightBytes } from "@k3-engine/kernels";
import { type LoadOptions, readLoadOptions, type WithSizes } from "./load-options.ts";
import { footprintOf } from "./memory/footprint.ts";
import type { MemoryPlan } from "./memory/plan.ts";
import { type BackendMemory, type MemoryOptions, memoryRequestOf } from "./memory/request.ts";
import { planPlainOrPacked, trunkBytesOf, withTrunk } from "./memory/trunk-plan.ts";
import { ModelFiles, type ModelInfo } from "./model-info.ts";
import type { Architecture } from "./models/architecture.ts";
import { kimi } from "./models/kimi.ts";
import { configOf } from "./models/kimi-sizes.ts";
import { sum } from "./numbers.ts";
import { type Parts, partsOf } from "./weights/part.ts";
import { Matrix } from "./weights/spec.ts";
import { storedFormat } from "./weights/storage.ts";
import { copyFolderOf } from "./weights/trunk-copy.ts";

/** What a model would need, before any weight is read. */
export interface Preview {
  /** The whole trunk in memory, whether or not it fits. */
  readonly trunkBytes: number;
  /** The same where the plan `isPacked`, if all of it packs. */
  readonly packedTrunkBytes: number;
  /** Of the n-gram tables, which stay on disk. */
  readonly tableBytes: number;
  /** What most of the trunk has in memory, and what the experts have. */
  readonly formats: Readonly<Record<"trunk" | "experts", WeightFormat>>;
  /** Where the int8 or packed trunk would be saved, if there is room. */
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

/** Sizes up a model from its config, taking its floats to be BF16. Without one, it is Kimi K3 as released. */
export async function previewModel(
  info?: ModelInfo,
  options: Pick<LoadOptions, "exact" | "trunkCopy"> = {},
): Promise<Preview> {
  const { exact = false, trunkCopy } = readLoadOptions("previewModel", options);
  const architecture = architectureToPreview(info);
  const parts = partsOf(architecture, exact, () => "BF16");
  const footprint = await footprintOf(architecture, parts);
  const packed = withTrunk(footprint, exact ? partsOf(architecture, exact, () => "BF16", new Set()) : parts);
  const { layers, count, perToken, assumedFormat } = architecture.experts;
  const tables = (architecture.tables?.matrices ?? []).map(({ storage, rows, columns }) =>
    weightBytes(storedFormat(storage), rows, columns),
  );
  return {
    trunkBytes: trunkBytesOf(footprint),
    packedTrunkBytes: trunkBytesOf(packed),
    tableBytes: sum(tables.map(({ values, scales }) => values + scales)),
    formats: { trunk: commonestFormat(parts), experts: assumedFormat },
    trunkCopyFolder: copyFolderOf(architecture, trunkCopy),
    sequenceBytes: footprint.sequenceBytes,
    tokenBytes: footprint.tokenBytes,
    experts: { layers: layers.length, perLayer: count, perToken, bytesEach: footprint.expertBytes },
    async plan({ backend, ...more } = {}) {
      const wanted = { context: info?.contextLimit, ...readLoadOptions("plan", { ...options, ...more }) };
      return planPlainOrPacked(
        footprint,
        packed,
        await memoryRequestOf(footprint, wanted, architecture.contextLimit, backend),
      );
    },
  };
}

export function architectureToPreview(info?: ModelInfo): Architecture {
  return info ? ModelFiles.of(info).architecture : kimi({ ...configOf({ preset: "release" }), isK3: true });
}

function commonestFormat({ layers, output }: Parts): WeightFormat {
  const counts = new Map<WeightFormat, number>();
  for (const matrix of [...layers, output].flatMap(({ specs }) => specs).filter((spec) => spec instanceof Matrix)) {
    const format = output.formatOf(matrix);
    counts.set(format, (counts.get(format) ?? 0) + matrix.rows * matrix.columns);
  }
  return [...counts].sort(([, a], [, b]) => b - a)[0][0];
}
