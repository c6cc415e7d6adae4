// The rehearsal's weights: one file that stands for 1.5 TB. Many tensors and experts share each of its bytes.
import type { TensorInfo } from "@k3-engine/expert-store";
import { crc32c } from "@k3-engine/io-scheduler";
import { RequestError } from "@k3-engine/moe-runtime";
import type { Architecture, TablesSpec } from "@k3-engine/moe-runtime/internal";
import { architectureOf, configOf, Matrix, PIECE_BYTES, type Shape, weightsIn } from "@k3-engine/moe-runtime/internal";
import { byteLengthOf, bytesOf, expertTensors, type SyntheticTensor, trunkTensors } from "../synthetic/values.ts";

/** K3 at some sizes, or the model that a parsed `config.json` describes. `source` names that in messages. */
export type PoolShape = Shape | { readonly config: unknown; readonly source: string; readonly layers?: number };

/** Bytes of the pool's file. */
export interface Span {
  readonly offset: number;
  readonly byteLength: number;
  readonly checksum: number;
}

/** The values of all tensors of one kind and width. */
export interface Sample {
  readonly bytes: Uint8Array;
  readonly offset: number;
}

type PooledTensor = TensorInfo & SyntheticTensor & { readonly sample: Sample };

/** Pieces start at one of this many places in their sample, so that a layer's matrices differ. */
const SHIFTS = 31;
const SHIFT_BYTES = 256;
const BLOCK_BYTES = 4096;

export class SyntheticPool {
  readonly byteLength: number;
  readonly expertBytes: number;
  /** The different experts in the file. */
  readonly experts: number;
  /** Of an expert's parts. */
  readonly dtypes: SyntheticTensor["dtype"][];
  readonly #tensors = new Map<string, PooledTensor>();
  readonly #samples: Sample[] = [];
  /** Every expert is this one, with each part rotated: noise costs more to make than to write. */
  readonly #parts: Uint8Array[];
  readonly #expertsOffset: number;
  readonly #checksums = new Map<string, number>();

  private constructor(
    readonly architecture: Architecture,
    byteLength: number,
  ) {
    const { experts } = architecture;
    const valuesOf = (tensor: SyntheticTensor): Uint8Array => Buffer.concat([...bytesOf(tensor, 0)]);
    let end = 0;
    for (const kind of kindsOf(architecture)) {
      const [first] = kind;
      const longest = Math.max(...kind.map((tensor) => Math.min(byteLengthOf(tensor), pieceBytesOf(tensor))));
      const rows = Math.ceil((longest + SHIFTS * SHIFT_BYTES) / rowBytesOf(first));
      const sample = { bytes: valuesOf({ ...first, shape: [rows, ...first.shape.slice(-1)] }), offset: end };
      this.#samples.push(sample);
      end += roundUp(sample.bytes.length, BLOCK_BYTES);
      for (const tensor of kind) {
        const place = { path: "the pool", offset: sample.offset, byteLength: byteLengthOf(tensor) };
        this.#tensors.set(tensor.name, { ...tensor, ...place, sample });
      }
    }

    const parts = expertTensors(experts, experts.layers[0], 0);
    this.dtypes = parts.map(({ dtype }) => dtype);
    this.#parts = parts.map(valuesOf);
    this.expertBytes = this.#parts.reduce((sum, part) => sum + part.length, 0);
    this.#expertsOffset = end + 8;
    const fitting = Math.floor((byteLength - end) / this.#stride);
    this.experts = Math.min(Math.max(fitting, 2 * experts.perToken), experts.layers.length * experts.count);
    this.byteLength = roundUp(this.#expertsOffset + this.experts * this.#stride, BLOCK_BYTES);
  }

  /** The file is about `byteLength` long, but has room for at least two layers' reads and at most the whole model. */
  static async create(shape: PoolShape, byteLength: number): Promise<SyntheticPool> {
    const architecture = await architectureFor(shape);
    if (architecture.experts.layers.length === 0) {
      throw new RequestError("Expected a shape with experts, found only dense layers. Ask for more layers.");
    }
    return new SyntheticPool(architecture, byteLength);
  }

  /** The file, from its start. The chunks must not be changed. */
  *contents(): Generator<Uint8Array> {
    let end = 0;
    function* at(offset: number, chunks: Uint8Array[]): Generator<Uint8Array> {
      yield* [new Uint8Array(offset - end), ...chunks].filter((chunk) => chunk.length > 0);
      end = chunks.reduce((sum, chunk) => sum + chunk.length, offset);
    }
    for (const { offset, bytes } of this.#samples) yield* at(offset, [bytes]);
    const whole = new Uint8Array(this.expertBytes);
    for (let slot = 0; slot < this.experts; slot++) {
      const chunks = this.#chunksOf(slot);
      // Now, so that no timed read has to wait for it.
      yield* at(this.#slot(slot, whole).offset, chunks);
    }
    yield* at(this.byteLength, []);
  }

  tensor(name: string): PooledTensor {
    const tensor = this.#tensors.get(name);
    if (!tensor) throw new RangeError(`Expected one of the model's tensors, got ${name}.`);
    return tensor;
  }

  /** Where in its sample the piece or row lies that starts at `offset` of a tensor. */
  shiftOf(name: string, offset: number): number {
    return ((crc32c(Buffer.from(name)) + offset / rowBytesOf(this.tensor(name))) % SHIFTS) * SHIFT_BYTES;
  }

  spanOfTensor(name: string, range: { offset: number; byteLength: number }): Span {
    const { sample } = this.tensor(name);
    const shift = this.shiftOf(name, range.offset);
    return this.#span(sample.offset + shift, range.byteLength, () => sample.bytes.subarray(shift));
  }

  spanOfExpert(layer: number, expert: number): Span {
    const { layers, count } = this.architecture.experts;
    return this.#slot((layers.indexOf(layer) * count + expert) % this.experts);
  }

  /** Cuts an expert's bytes into its parts. */
  split(bytes: Uint8Array): Uint8Array[] {
    let end = 0;
    return this.#parts.map(({ length }) => {
      end += length;
      return bytes.subarray(end - length, end);
    });
  }

  /** As in the release, every expert starts at an odd multiple of 8. */
  get #stride(): number {
    return roundUp(this.expertBytes + 1, 16);
  }

  #slot(slot: number, room?: Uint8Array): Span {
    return this.#span(this.#expertsOffset + slot * this.#stride, this.expertBytes, () => {
      const whole = room ?? new Uint8Array(this.expertBytes);
      let end = 0;
      for (const chunk of this.#chunksOf(slot)) {
        whole.set(chunk, end);
        end += chunk.length;
      }
      return whole;
    });
  }

  #chunksOf(slot: number): Uint8Array[] {
    return this.#parts.flatMap((part, i) => {
      const turn = byteLengthOf({ dtype: this.dtypes[i], shape: [slot] }) % part.length;
      return [part.subarray(turn), part.subarray(0, turn)];
    });
  }

  #span(offset: number, byteLength: number, bytes: () => Uint8Array): Span {
    const key = `${offset}+${byteLength}`;
    const checksum = this.#checksums.get(key) ?? crc32c(bytes().subarray(0, byteLength));
    this.#checksums.set(key, checksum);
    return { offset, byteLength, checksum };
  }
}

async function architectureFor(shape: PoolShape): Promise<Architecture> {
  const noTensors = async (): Promise<string[]> => [];
  if ("preset" in shape) {
    return architectureOf({ model_type: "kimi_k3", text_config: configOf(shape) }, "The requested shape", noTensors);
  }
  let architecture = await architectureOf(shape.config, shape.source, noTensors);
  if (shape.layers !== undefined) {
    if (shape.layers > architecture.layers.length) {
      throw new RequestError(
        `Expected at most this model's ${architecture.layers.length} layers, got ${shape.layers}.`,
      );
    }
    const config = structuredClone(shape.config) as { text_config?: object };
    Object.assign(config.text_config ?? config, { num_hidden_layers: shape.layers });
    architecture = await architectureOf(config, shape.source, noTensors);
  }
  return { ...architecture, tables: architecture.tables && withoutVocabulary(architecture.tables) };
}

/** There is no tokenizer here, and any rows take as long to read. */
function withoutVocabulary(tables: TablesSpec): TablesSpec {
  const rowsOf = (table: number, [token]: readonly number[]): number[] =>
    Array.from({ length: tables.rowsPerToken }, (_, i) => (token + 1_000_003 * i) % tables.matrices[table].rows);
  return { ...tables, open: async () => rowsOf };
}

/** Groups the tensors whose values have one distribution. A projection's depends on its width alone. */
function kindsOf({ embedding, tables, layers, output }: Architecture): SyntheticTensor[][] {
  const kinds = new Map<string, SyntheticTensor[]>();
  for (const spec of new Set(weightsIn([embedding, tables?.matrices, layers, output]))) {
    const role = spec instanceof Matrix && spec !== embedding ? "projection" : spec.name.replace(/\d+/, "");
    for (const tensor of trunkTensors(spec)) {
      const key = `${role} ${tensor.dtype} ${rowBytesOf(tensor)} ${tensor.scale}`;
      if (!kinds.get(key)?.push(tensor)) kinds.set(key, [tensor]);
    }
  }
  return [...kinds.values()];
}

function rowBytesOf(tensor: SyntheticTensor): number {
  return byteLengthOf({ ...tensor, shape: tensor.shape.slice(-1) });
}

export function pieceBytesOf(tensor: SyntheticTensor): number {
  return rowBytesOf(tensor) * Math.max(1, Math.floor(PIECE_BYTES / rowBytesOf(tensor)));
}

function roundUp(value: number, step: number): number {
  return Math.ceil(value / step) * step;
}
