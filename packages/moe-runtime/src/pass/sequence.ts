import type { Backend, Tensor } from "@k3-engine/kernels";
import type { Queue } from "../compute/queue.ts";
import { rowsOf, tensorAt } from "../compute/views.ts";
import type { Cache, Recurrent } from "../weights/spec.ts";

/** Caches grow by this many positions at a time, which bounds both the copying and the unused tail. */
export const GROWTH_ROWS = 256;

/** What the model remembers of one text. A pass that fails leaves its sequences unusable. */
export class Sequence implements Disposable {
  /** Positions that the state holds. */
  length = 0;
  readonly #tensors = new Map<Recurrent | Cache, Tensor>();

  constructor(
    private readonly backend: Backend,
    private readonly onDispose?: () => void,
  ) {}

  recurrent(state: Recurrent): Tensor {
    return this.#tensors.get(state) ?? this.#allocate(state, state.rows);
  }

  /** The first `rows` positions of a cache, which grows to hold them. */
  cache(cache: Cache, rows: number, queue: Queue): Tensor {
    const old = this.#tensors.get(cache);
    if (old && old.rows >= rows) return rowsOf(old, 0, rows);
    const grown = this.#allocate(cache, Math.ceil(rows / GROWTH_ROWS) * GROWTH_ROWS);
    if (old) {
      queue.record({ kind: "copy", x: old, out: rowsOf(grown, 0, old.rows) });
      queue.submit();
      old.memory.free();
    }
    return rowsOf(grown, 0, rows);
  }

  #allocate(state: Recurrent | Cache, rows: number): Tensor {
    const memory = this.backend.allocate(rows * state.columns * 4);
    const tensor = tensorAt({ memory, byteOffset: 0 }, rows, state.columns);
    this.#tensors.set(state, tensor);
    return tensor;
  }

  [Symbol.dispose](): void {
    for (const { memory } of this.#tensors.values()) memory.free();
    this.#tensors.clear();
    this.onDispose?.();
  }
}
