// Makes operands for a backend, runs operations on it and on the reference, and watches for stray writes.
import assert from "node:assert/strict";
import type { Address, Backend, Memory, Tensor, Weights } from "../backend.ts";
import type { Operation } from "../fields.ts";
import { weightBytes } from "../formats.ts";
import { OPERATIONS, type Op } from "../ops.ts";
import { createReferenceBackend } from "../reference/index.ts";

/** Surrounds every operand. It is NaN as float32 and as BF16, so reading past an edge spoils the result. */
const GUARD = 0x7fc07fff;
const GUARD_WORDS = 32;

interface Region {
  /** The backend's words after the last run. */
  got: Uint32Array;
  /** The reference's words, which `twin` wraps. */
  readonly want: Uint32Array;
  readonly twin: Memory;
  uploaded: boolean;
}

export type Fill = (row: number, column: number) => number;

export class Rig {
  readonly backend: Backend;
  readonly #reference = createReferenceBackend();
  readonly #regions = new Map<Memory, Region>();
  #seed = 0x9e3779b9;

  constructor(backend: Backend) {
    this.backend = backend;
  }

  /** Uniform in [0, 1), by xorshift. */
  random(): number {
    this.#seed ^= this.#seed << 13;
    this.#seed ^= this.#seed >>> 17;
    this.#seed ^= this.#seed << 5;
    return (this.#seed >>> 0) / 2 ** 32;
  }

  /** Bell-shaped, with mean 0. */
  noise(deviation = 1): number {
    return (this.random() + this.random() + this.random() - 1.5) * 2 * deviation;
  }

  /** Successive tensors differ in alignment and in the gap between their rows. */
  tensor(rows: number, columns: number, fill: Fill | null = () => this.noise()): Tensor {
    const start = GUARD_WORDS + [0, 1, 3, 6][this.#regions.size % 4];
    const stride = columns + [0, 3, 16][this.#regions.size % 3];
    const words = new Uint32Array(start + rows * stride + GUARD_WORDS).fill(GUARD);
    const values = new Float32Array(words.buffer, start * 4);
    for (let r = 0; fill && r < rows; r++) for (let c = 0; c < columns; c++) values[r * stride + c] = fill(r, c);
    const memory = this.#adopt(this.backend.allocate(words.byteLength), words, false);
    return { memory, byteOffset: start * 4, rows, columns, stride };
  }

  /** Starts as NaN, so an element that is not written, or is added to, shows. */
  output(rows: number, columns: number): Tensor {
    return this.tensor(rows, columns, null);
  }

  /** The same values at another address. */
  clone(tensor: Tensor): Tensor {
    const values = this.got(tensor);
    return this.tensor(tensor.rows, tensor.columns, (r, c) => values[r * tensor.columns + c]);
  }

  /** Puts bytes in wrapped memory at an odd multiple of 8, as a checkpoint's experts lie. */
  wrap(data: ArrayBufferView): Address {
    const byteOffset = GUARD_WORDS * 4 + 8 + 16 * (this.#regions.size % 4);
    const words = new Uint32Array(Math.ceil((byteOffset + data.byteLength) / 4) + GUARD_WORDS).fill(GUARD);
    new Uint8Array(words.buffer).set(new Uint8Array(data.buffer, data.byteOffset, data.byteLength), byteOffset);
    return { memory: this.#adopt(this.backend.wrap(words.slice().buffer), words, true), byteOffset };
  }

  /** Runs on the backend alone, and asserts that only the outputs changed. */
  async run(...ops: Op[]): Promise<void> {
    const memories = new Set(ops.flatMap(addressesOf).map((at) => at.memory));
    const regions = [...memories].map((memory) => {
      const region = this.#region(memory);
      const columns = region.got.length;
      const whole = { memory, byteOffset: 0, rows: 1, columns, stride: columns };
      return { region, whole, after: new Uint32Array(columns) };
    });
    await this.backend.run([
      ...regions
        .filter(({ region }) => !region.uploaded)
        .map(({ region, whole }): Op => ({ kind: "write", values: new Float32Array(region.got.buffer), out: whole })),
      ...ops,
      ...regions.map(({ whole, after }): Op => ({ kind: "read", x: whole, into: new Float32Array(after.buffer) })),
    ]);
    for (const out of ops.flatMap(outputsOf)) {
      const { region, after } = regions.find(({ whole }) => whole.memory === out.memory) ?? assert.fail();
      for (let r = 0; r < out.rows; r++) {
        const start = out.byteOffset / 4 + r * out.stride;
        region.got.set(after.subarray(start, start + out.columns), start);
      }
    }
    for (const { region, after } of regions) {
      region.uploaded = true;
      assertSameBits(after, region.got, `memory outside the outputs of ${ops[0].kind}`);
    }
  }

  /** Runs on the backend and on the reference. */
  async runBoth(...ops: Op[]): Promise<void> {
    await this.run(...ops);
    await this.#reference.run(ops.map((op) => this.#twin(op)));
  }

  /** The backend's values, without gaps. */
  got(tensor: Tensor): Float32Array {
    return gather(this.#region(tensor.memory).got, tensor);
  }

  /** The reference's values, without gaps. */
  want(tensor: Tensor): Float32Array {
    return gather(this.#region(tensor.memory).want, tensor);
  }

  free(): void {
    for (const memory of this.#regions.keys()) memory.free();
  }

  #adopt(memory: Memory, words: Uint32Array, uploaded: boolean): Memory {
    const want = words.slice();
    this.#regions.set(memory, { got: words, want, twin: this.#reference.wrap(want.buffer), uploaded });
    return memory;
  }

  #region(memory: Memory): Region {
    return this.#regions.get(memory) ?? assert.fail("Expected memory that this rig made.");
  }

  #twin<T>(value: T): T {
    if (typeof value !== "object" || ArrayBuffer.isView(value)) return value;
    const entries = Object.entries(value as object).map(([key, field]) => [
      key,
      key === "memory" ? this.#region(field).twin : this.#twin(field),
    ]);
    return Object.fromEntries(entries);
  }
}

function gather(words: Uint32Array, { byteOffset, rows, columns, stride }: Tensor): Float32Array {
  const packed = new Uint32Array(rows * columns);
  for (let r = 0; r < rows; r++) {
    const start = byteOffset / 4 + r * stride;
    packed.set(words.subarray(start, start + columns), r * columns);
  }
  return new Float32Array(packed.buffer);
}

function addressesOf(op: Op): Address[] {
  return Object.values(op)
    .flatMap((operand) => [operand, operand?.values, operand?.scales])
    .filter((at) => at?.memory);
}

function outputsOf(op: Op): Tensor[] {
  if ("slots" in op && op.kind !== "combine") return Array.from(op.slots, (slot) => rowsOf(op.out, slot, 1));
  const { fields }: Operation = OPERATIONS[op.kind];
  return Object.entries(op).flatMap(([key, operand]) => {
    const field = fields[key];
    if (!field || !("written" in field) || !field.written) return [];
    return field.type === "weights" ? wordsOf(operand as Weights) : (operand as Tensor);
  });
}

/** The values and the scales of weights, as tensors whose bits can be read. */
export function wordsOf({ format, rows, columns, values, scales }: Weights): Tensor[] {
  const bytes = weightBytes(format, rows, columns);
  const words = (at: Address, count: number): Tensor => ({ ...at, rows: 1, columns: count, stride: count });
  return [words(values, bytes.values / 4), words(scales as Address, bytes.scales / 4)];
}

export function rowsOf(tensor: Tensor, first: number, rows: number): Tensor {
  return { ...tensor, byteOffset: tensor.byteOffset + first * tensor.stride * 4, rows };
}

export function columnsOf(tensor: Tensor, first: number, columns: number): Tensor {
  return { ...tensor, byteOffset: tensor.byteOffset + first * 4, columns };
}

export function assertSameBits(got: Float32Array | Uint32Array, want: Float32Array | Uint32Array, what: string): void {
  assert.equal(got.length, want.length, `${what}: lengths differ`);
  const [a, b] = [got, want].map((x) => new Uint32Array(x.buffer, x.byteOffset, x.length));
  for (let i = 0; i < a.length; i++) {
    if (a[i] === b[i]) continue;
    assert.fail(`${what}: expected the bits 0x${b[i].toString(16)} at word ${i}, found 0x${a[i].toString(16)}`);
  }
}
