import { Catalog } from "./catalog.ts";
import type { TensorInfo, TensorNeed } from "./tensor.ts";

/** Where the tensors of a safetensors checkpoint lie. Holds no file open and needs no addon. */
export class Checkpoint {
  readonly folder: string;
  readonly #catalog: Catalog;

  private constructor(folder: string, catalog: Catalog) {
    this.folder = folder;
    this.#catalog = catalog;
  }

  /** Checks every need against the index and the headers. Shards that hold no needed tensor may be absent. */
  static async open(folder: string, needs: Iterable<TensorNeed>): Promise<Checkpoint> {
    return new Checkpoint(folder, await Catalog.open(folder, needs));
  }

  /** Undefined unless the tensor lies in a shard that was needed. */
  tensor(name: string): TensorInfo | undefined {
    return this.#catalog.tensor(name);
  }
}

/** The names of a checkpoint's tensors, by its index. */
export async function listTensors(folder: string): Promise<string[]> {
  return (await Catalog.open(folder, [])).names();
}
