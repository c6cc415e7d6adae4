import type { Span, TensorInfo, TensorNeed } from "./tensor.ts";

/** One tensor of an expert. */
export interface ExpertPart extends TensorNeed {
  /** Where one tensor holds all the experts of a layer: this expert's index along its first dimension. */
  readonly slice?: number;
}

/** Which tensors are a model's routed experts. */
export interface ExpertLayout {
  /** The layers that have routed experts. */
  readonly layers: readonly number[];
  /** Experts per layer. */
  readonly count: number;
  /** The tensors that make up one expert. */
  parts(layer: number, expert: number): readonly ExpertPart[];
}

export interface Part extends Span {
  readonly dtype: string;
}

/** `index` is the place in `ExpertLayout.parts()`, and `start` counts from the start of the run. */
export interface RunPart {
  readonly index: number;
  readonly start: number;
  readonly byteLength: number;
  readonly dtype: string;
}

/** Adjacent parts of an expert: one read. Runs that are alike share their `parts`. */
export interface Run extends Span {
  readonly parts: readonly RunPart[];
}

/** Where every expert lies: no names, and no object per tensor. */
export class ExpertTable {
  readonly #layout: ExpertLayout;
  readonly #layerRanks: Map<number, number>;
  readonly #runs: (readonly Run[])[] = [];
  #largestBytes = 0;
  /** What `add` has been given of the present expert. */
  #parts: Part[] = [];
  /** Of the part that `needs` gave last. */
  #slice?: number;

  constructor(layout: ExpertLayout) {
    this.#layout = layout;
    this.#layerRanks = new Map(layout.layers.map((layer, rank) => [layer, rank]));
  }

  get largestBytes(): number {
    return this.#largestBytes;
  }

  /** Every part of every expert. The caller answers each with `add` before it takes the next. */
  *needs(): Generator<TensorNeed> {
    for (const layer of this.#layout.layers) {
      for (let expert = 0; expert < this.#layout.count; expert++) {
        for (const part of this.#layout.parts(layer, expert)) {
          this.#slice = part.slice;
          yield part;
        }
        this.addExpert(this.#parts);
        this.#parts = [];
      }
    }
  }

  add({ path, offset, byteLength, dtype, shape }: TensorInfo): void {
    const partBytes = this.#slice === undefined ? byteLength : byteLength / shape[0];
    this.#parts.push({ path, offset: offset + (this.#slice ?? 0) * partBytes, byteLength: partBytes, dtype });
  }

  /** Instead of `needs` and `add`: the next expert. */
  addExpert(parts: readonly Part[]): void {
    const runs: { path: string; offset: number; byteLength: number; parts: RunPart[] }[] = [];
    for (const index of parts.map((_, index) => index).sort((a, b) => parts[a].offset - parts[b].offset)) {
      const { path, offset, byteLength, dtype } = parts[index];
      let run = runs.find((earlier) => earlier.path === path && earlier.offset + earlier.byteLength === offset);
      if (!run) {
        run = { path, offset, byteLength: 0, parts: [] };
        runs.push(run);
      }
      run.parts.push({ index, start: run.byteLength, byteLength, dtype });
      run.byteLength += byteLength;
    }
    const before = this.#runs.at(-1);
    this.addRuns(
      runs.map(({ path, offset, byteLength, parts }, rank) => {
        const shared = before?.[rank]?.parts;
        return { path, offset, byteLength, parts: shared && areAlike(parts, shared) ? shared : parts };
      }),
    );
  }

  /** The same, for an expert whose runs are known. */
  addRuns(runs: readonly Run[]): void {
    const bytes = runs.reduce((sum, run) => sum + run.byteLength, 0);
    this.#largestBytes = Math.max(this.#largestBytes, bytes);
    this.#runs.push(runs);
  }

  /** An expert's place among all of them, layer by layer. */
  indexOf(layer: number, expert: number): number {
    const { layers, count } = this.#layout;
    const rank = this.#layerRanks.get(layer);
    if (rank === undefined) throw new RangeError(`Expected one of the ${layers.length} expert layers, got ${layer}.`);
    if (!Number.isInteger(expert) || expert < 0 || expert >= count) {
      throw new RangeError(`Expected an expert from 0 to ${count - 1}, got ${expert}.`);
    }
    return rank * count + expert;
  }

  /** In the order of `ExpertLayout.parts()`. */
  parts(layer: number, expert: number): Part[] {
    const all: Part[] = [];
    for (const { path, offset, parts } of this.runs(layer, expert)) {
      for (const { index, start, byteLength, dtype } of parts) {
        all[index] = { path, offset: offset + start, byteLength, dtype };
      }
    }
    return all;
  }

  runs(layer: number, expert: number): readonly Run[] {
    return this.#runs[this.indexOf(layer, expert)];
  }
}

function areAlike(a: readonly RunPart[], b: readonly RunPart[]): boolean {
  const matches = ({ index, byteLength, dtype }: RunPart, i: number): boolean =>
    index === b[i].index && byteLength === b[i].byteLength && dtype === b[i].dtype;
  return a.length === b.length && a.every(matches);
}
