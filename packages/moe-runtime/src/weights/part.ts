import { type Address, FORMATS, type Tensor, type WeightFormat, type Weights, weightBytes } from "@k3-engine/kernels";
import { aligned } from "../compute/scratch.ts";
import { advance, tensorAt } from "../compute/views.ts";
import type { ModelWeights } from "./model-weights.ts";
import { type Loaded, Matrix, type Vector, weightsIn, withWeights } from "./spec.ts";
import { storedFormat } from "./storage.ts";

/** The format that a matrix has in memory. */
export type FormatOf = (matrix: Matrix) => WeightFormat;

/** A layer, or the output head, laid out in one run of memory. Saved copies of the trunk rely on this layout. */
export class Part {
  readonly byteLength: number;
  readonly #offsets = new Map<Matrix | Vector, number>();

  constructor(
    readonly name: string,
    private readonly tree: unknown,
    readonly formatOf: FormatOf,
  ) {
    let end = 0;
    for (const spec of weightsIn(tree)) {
      this.#offsets.set(spec, end);
      const { values, scales } =
        spec instanceof Matrix
          ? weightBytes(formatOf(spec), spec.rows, spec.columns)
          : weightBytes("f32", 1, spec.length);
      end += aligned(values) + aligned(scales);
    }
    this.byteLength = end;
  }

  get specs(): (Matrix | Vector)[] {
    return [...this.#offsets.keys()];
  }

  matricesIn(format: WeightFormat): Matrix[] {
    return this.specs.filter((spec): spec is Matrix => spec instanceof Matrix && this.formatOf(spec) === format);
  }

  offsetOf(spec: Matrix | Vector): number {
    return this.#offsets.get(spec) as number;
  }

  matrix(spec: Matrix, at: Address): Weights {
    const { rows, columns } = spec;
    const format = this.formatOf(spec);
    const values = advance(at, this.offsetOf(spec));
    const bytes = weightBytes(format, rows, columns);
    return { format, rows, columns, values, scales: bytes.scales ? advance(values, aligned(bytes.values)) : undefined };
  }

  vector(spec: Vector, at: Address): Tensor {
    const columns = spec.shape[spec.shape.length - 1];
    return tensorAt(advance(at, this.offsetOf(spec)), spec.length / columns, columns);
  }

  /** The weights as a model sees them, if the part lies `at`. */
  bind(at: Address): Loaded<unknown> {
    const placed = this.specs.map(
      (spec) => [spec, spec instanceof Matrix ? this.matrix(spec, at) : this.vector(spec, at)] as const,
    );
    return withWeights(this.tree, new Map<unknown, Weights | Tensor>(placed));
  }
}

export interface Parts {
  readonly layers: readonly Part[];
  readonly output: Part;
}

/** A shorter row's list has too little room for its outliers. */
const FEWEST_PACKED_COLUMNS = 512;

/** `dtypeOf` gives a tensor's type in the checkpoint. With `unpackable`, an exact trunk is packed but for those. */
export function partsOf(
  { layers, output }: Pick<ModelWeights, "layers" | "output">,
  exact: boolean,
  dtypeOf: (name: string) => string,
  unpackable?: ReadonlySet<string>,
): Parts {
  const packs = ({ name, columns }: Matrix): boolean =>
    unpackable?.has(name) === false &&
    columns >= FEWEST_PACKED_COLUMNS &&
    columns <= (FORMATS.packedBf16.mostColumns ?? 0);
  function formatOf(matrix: Matrix): WeightFormat {
    const stored = storedFormat(matrix.storage, dtypeOf(matrix.name));
    if (exact && stored === "bf16" && packs(matrix)) return "packedBf16";
    // What was released in 8 bits or fewer is not rounded again.
    return exact || matrix.sensitive || FORMATS[stored].bits <= 8 ? stored : "int8";
  }
  return {
    layers: layers.map((layer, index) => new Part(`layer-${index}`, layer, formatOf)),
    output: new Part("output", output, formatOf),
  };
}
