// Where the original bytes of a model lie, whichever layout they have on disk.

import type { Extent } from "@k3-engine/io-scheduler";
import { Catalog } from "./catalog.ts";
import { isInstall, openInstall } from "./deltafin.ts";
import { type ExpertLayout, ExpertTable } from "./expert-table.ts";
import { FurtherFolders } from "./further-folders.ts";
import { type Found, SavedIndex } from "./saved-index.ts";
import type { TensorInfo, TensorNeed } from "./tensor.ts";

/** What a model reads from its checkpoint. */
export interface StoreLayout {
  /** The tensors other than routed experts. */
  readonly tensors: readonly TensorNeed[];
  readonly experts: ExpertLayout;
  /** The names of those `tensors` that are still read after loading, such as an embedding. */
  readonly tables?: readonly string[];
}

export interface Source extends Found {
  /** Where else an expert's bytes lie. An expert that has other copies is a single run. */
  otherCopies(layer: number, expert: number): Extent[];
}

/**
 * Finds and checks everything in `layout`. `onWarning` hears of further folders and files that were passed over.
 * `savedIndex` says what may be done with the findings of earlier starts.
 */
export async function openSource(
  folder: string,
  layout: StoreLayout,
  furtherFolders: readonly string[],
  onWarning?: (message: string) => void,
  savedIndex: "ignore" | "read" | "write" = "ignore",
): Promise<Source> {
  const further = new FurtherFolders(folder, furtherFolders, onWarning);
  if (await isInstall(folder)) return openInstall(folder, layout, further, onWarning);

  const index = savedIndex === "ignore" ? undefined : SavedIndex.of(folder, layout.experts, further);
  const saved = await index?.read(layout.tensors);
  if (saved) return { ...saved, otherCopies: () => [] };

  const tensors = new Map<string, TensorInfo>();
  const experts = new ExpertTable(layout.experts);
  let keep = (tensor: TensorInfo): void => void tensors.set(tensor.name, tensor);
  function* needs(): Generator<TensorNeed> {
    yield* layout.tensors;
    keep = (tensor) => experts.add(tensor);
    yield* experts.needs();
  }
  const catalog = await Catalog.open(folder, needs(), (tensor) => keep(tensor), further);
  const found = { tensors, experts, folders: further.used, unusedTensors: catalog.unused() };
  if (savedIndex === "write") await index?.save(found, catalog.listPath);
  return { ...found, otherCopies: () => [] };
}
