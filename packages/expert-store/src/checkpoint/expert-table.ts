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

/** Adjacent parts of an expert: one read. */
export interface Run {
  path: string;
  offset: number;
  byteLength: number;
  /** `index` is the place in `ExpertLayout.parts()`, and `start` counts from the start of the run. */
  parts: { index: number; start: number; byteLength: number }[];
}

/** Where every expert lies, as columns of numbers: no names, and no object per tensor. */
export class ExpertTable {
  readonly #layout: ExpertLayout;
  readonly #layerRanks: Map<number, number>;
  /** Expert i has the rows from `firstRows[i]` up to `firstRows[i + 1]`. */
  readonly #firstRows = [0];
  readonly #paths: string[] = [];
  readonly #offsets: number[] = [];
  readonly #byteLengths: number[] = [];
  readonly #dtypes: string[] = [];
  #largestBytes = 0;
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
        this.#endExpert();
      }
    }
  }

  add({ path, offset, byteLength, dtype, shape }: TensorInfo): void {
    const partBytes = this.#slice === undefined ? byteLength : byteLength / shape[0];
    this.#addRow(path, offset + (this.#slice ?? 0) * partBytes, partBytes, dtype);
  }

  #addRow(path: string, offset: number, byteLength: number, dtype: string): void {
    this.#paths.push(path);
    this.#dtypes.push(dtype);
    this.#offsets.push(offset);
    this.#byteLengths.push(byteLength);
  }

  /** Instead of `needs` and `add`: the next expert. */
  addExpert(parts: readonly Part[]): void {
    for (const { path, offset, byteLength, dtype } of parts) this.#addRow(path, offset, byteLength, dtype);
    this.#endExpert();
  }

  #endExpert(): void {
    const firstRow = this.#firstRows[this.#firstRows.length - 1];
    let bytes = 0;
    for (let row = firstRow; row < this.#byteLengths.length; row++) bytes += this.#byteLengths[row];
    this.#largestBytes = Math.max(this.#largestBytes, bytes);
    this.#firstRows.push(this.#offsets.length);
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
    const index = this.indexOf(layer, expert);
    const parts: Part[] = [];
    for (let row = this.#firstRows[index]; row < this.#firstRows[index + 1]; row++) {
      const [path, offset, byteLength] = [this.#paths[row], this.#offsets[row], this.#byteLengths[row]];
      parts.push({ path, offset, byteLength, dtype: this.#dtypes[row] });
    }
    return parts;
  }

  runs(layer: number, expert: number): Run[] {
    const place = this.indexOf(layer, expert);
    const [first, end] = [this.#firstRows[place], this.#firstRows[place + 1]];
    const rows: number[] = [];
    for (let row = first; row < end; row++) rows.push(row);
    const runs: Run[] = [];
    for (const row of rows.sort((a, b) => this.#offsets[a] - this.#offsets[b])) {
      const [path, offset, byteLength] = [this.#paths[row], this.#offsets[row], this.#byteLengths[row]];
      let run = runs.find((earlier) => earlier.path === path && earlier.offset + earlier.byteLength === offset);
      if (!run) {
        run = { path, offset, byteLength: 0, parts: [] };
        runs.push(run);
      }
      run.parts.push({ index: row - first, start: run.byteLength, byteLength });
      run.byteLength += byteLength;
    }
    return runs;
  }
}
