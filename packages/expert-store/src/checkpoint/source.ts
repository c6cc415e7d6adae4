// Where the original bytes of a model lie, whichever layout they have on disk.

import type { Extent } from "@k3-engine/io-scheduler";
import { Catalog } from "./catalog.ts";
import { isInstall, openInstall } from "./deltafin.ts";
import { type ExpertLayout, ExpertTable } from "./expert-table.ts";
import { FurtherFolders } from "./further-folders.ts";
import type { TensorInfo, TensorNeed } from "./tensor.ts";

/** What a model reads from its checkpoint. */
export interface StoreLayout {
  /** The tensors other than routed experts. */
  readonly tensors: readonly TensorNeed[];
  readonly experts: ExpertLayout;
  /** The names of those `tensors` that are still read after loading, such as an embedding. */
  readonly tables?: readonly string[];
}

export interface Source {
  readonly tensors: ReadonlyMap<string, TensorInfo>;
  readonly experts: ExpertTable;
  /** Those of the further folders that supplied something, as they were given. */
  readonly folders: string[];
  /** The tensors that the checkpoint lists and the layout does not ask for. */
  readonly unusedTensors: readonly string[];
  /** Where else an expert's bytes lie. An expert that has other copies is a single run. */
  otherCopies(layer: number, expert: number): Extent[];
}

/** Finds and checks everything in `layout`. `onWarning` hears of further folders and files that were passed over. */
export async function openSource(
  folder: string,
  layout: StoreLayout,
  furtherFolders: readonly string[],
  onWarning?: (message: string) => void,
): Promise<Source> {
  const further = new FurtherFolders(folder, furtherFolders, onWarning);
  if (await isInstall(folder)) return openInstall(folder, layout, further, onWarning);

  const tensors = new Map<string, TensorInfo>();
  const experts = new ExpertTable(layout.experts);
  let keep = (tensor: TensorInfo): void => void tensors.set(tensor.name, tensor);
  function* needs(): Generator<TensorNeed> {
    yield* layout.tensors;
    keep = (tensor) => experts.add(tensor);
    yield* experts.needs();
  }
  const catalog = await Catalog.open(folder, needs(), (tensor) => keep(tensor), further);
  return { tensors, experts, folders: further.used, unusedTensors: catalog.unused(), otherCopies: () => [] };
}
