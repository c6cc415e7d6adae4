import {
  type Address,
  type Backend,
  type Memory,
  type Op,
  type Tensor,
  type WeightFormat,
  type Weights,
  weightBytes,
} from "@k3-engine/kernels";

/** Seeded operands. Two of these that are asked for the same things give two backends the same values. */
export class Operands implements Disposable {
  readonly #memories: Memory[] = [];
  readonly #writes: Op[] = [];
  readonly #results: Tensor[] = [];
  #seed = 0x2545f491;

  constructor(private readonly backend: Backend) {}

  /** Values from -1 to 1. */
  input(rows: number, columns: number): Tensor {
    const values = new Float32Array(rows * columns).map(() => this.#random());
    return { ...this.#allocate(values), rows, columns, stride: columns };
  }

  /** A tensor that is compared afterwards. It starts as noise, so that a kernel which writes nothing shows. */
  result(rows: number, columns: number): Tensor {
    const tensor = this.input(rows, columns);
    this.#results.push(tensor);
    return tensor;
  }

  /** With `wrapped`, they lie in host memory at an odd multiple of 8, as experts do that a drive has read. */
  weights(format: WeightFormat, rows: number, columns: number, wrapped = false): Weights {
    const place = (data: ArrayBufferView): Address => (wrapped ? this.#wrap(data) : this.#allocate(data));
    const bytes = weightBytes(format, rows, columns);
    const shape = { format, rows, columns };
    // Products keep a vector at about its size, where an activation is neither linear nor flat.
    const size = 2 / Math.sqrt(columns);
    if (format === "f32" || format === "bf16") {
      const floats = new Float32Array(rows * columns).map(() => size * this.#random());
      const halves = new Uint16Array(floats.buffer).filter((_, i) => i % 2 === 1);
      return { ...shape, values: place(format === "f32" ? floats : halves) };
    }
    const values = new Int8Array(bytes.values).map(() => 127 * this.#random());
    const scales =
      format === "int8"
        ? new Float32Array(rows).map(() => ((2 + this.#random()) * size) / 254)
        : new Uint8Array(bytes.scales).map(() => 125 + Math.log2(size) + this.#random());
    return { ...shape, values: place(values), scales: place(scales) };
  }

  /** Every row of every result, after `ops`. */
  async run(ops: readonly Op[]): Promise<Float32Array[]> {
    const reads = this.#results.map((x) => ({ kind: "read", x, into: new Float32Array(x.rows * x.columns) }) as const);
    await this.backend.run([...this.#writes, ...ops, ...reads]);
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
