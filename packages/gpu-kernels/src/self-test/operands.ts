import {
  type Address,
  type Backend,
  FORMATS,
  type Memory,
  type Op,
  type OperandSource,
  type Tensor,
  type WeightFormat,
  type Weights,
} from "@k3-engine/kernels";

/** Seeded operands. Two of these that are asked for the same things give two backends the same values. */
export class Operands implements OperandSource, Disposable {
  readonly #memories: Memory[] = [];
  readonly #writes: Op[] = [];
  readonly #results: Tensor[] = [];
  readonly #afterwards: Op[] = [];
  #matrices = 0;
  #seed = 0x2545f491;

  constructor(private readonly backend: Backend) {}

  /** Values from -1 to 1. One that is written is compared afterwards, and a kernel that writes nothing shows. */
  tensor(rows: number, columns: number, written = false): Tensor {
    const values = new Float32Array(rows * columns).map(() => this.#random());
    const tensor = { ...this.#allocate(values), rows, columns, stride: columns };
    if (written) this.#results.push(tensor);
    return tensor;
  }

  /** Every other matrix lies in host memory at an odd multiple of 8, as experts do that a drive has read. */
  weights(format: WeightFormat, rows: number, columns: number, written = false): Weights {
    const isWrapped = this.#matrices++ % 2 === 0 && !written;
    const place = (data: ArrayBufferView): Address => (isWrapped ? this.#wrap(data) : this.#allocate(data));
    // Products keep a vector at about its size, where an activation is neither linear nor flat.
    const [values, scales] = FORMATS[format].sample(rows, columns, 2 / Math.sqrt(columns), () => this.#random());
    const weights = { format, rows, columns, values: place(values), scales: scales && place(scales) };
    if (written) {
      // Weights make no floats to compare, so a product reads them.
      const [x, out] = [this.tensor(1, columns), this.tensor(1, rows, true)];
      this.#afterwards.push({ kind: "linear", x, weights, exact: true, out });
    }
    return weights;
  }

  /** Every row of every result, after `ops`. */
  async run(ops: readonly Op[]): Promise<Float32Array[]> {
    const reads = this.#results.map((x) => ({ kind: "read", x, into: new Float32Array(x.rows * x.columns) }) as const);
    await this.backend.run([...this.#writes, ...ops, ...this.#afterwards, ...reads]);
    return reads.flatMap(({ x: { rows, columns }, into }) =>
      Array.from({ length: rows }, (_, row) => into.subarray(row * columns, (row + 1) * columns)),
    );
  }

  [Symbol.dispose](): void {
    for (const memory of this.#memories) memory.free();
  }

  #random(): number {
    this.#seed = (Math.imul(this.#seed, 1664525) + 1013904223) | 0;
    return this.#seed / 2 ** 31;
  }

  #allocate(data: ArrayBufferView): Address {
    const values = new Float32Array(Math.ceil(data.byteLength / 4));
    new Uint8Array(values.buffer).set(new Uint8Array(data.buffer));
    const address = { memory: this.backend.allocate(values.byteLength), byteOffset: 0 };
    this.#memories.push(address.memory);
    const out = { ...address, rows: 1, columns: values.length, stride: values.length };
    this.#writes.push({ kind: "write", values, out });
    return address;
  }

  #wrap(data: ArrayBufferView): Address {
    const byteOffset = 8;
    const bytes = new Uint8Array(byteOffset + data.byteLength);
    bytes.set(new Uint8Array(data.buffer), byteOffset);
    const memory = this.backend.wrap(bytes.buffer);
    this.#memories.push(memory);
    return { memory, byteOffset };
  }
}
