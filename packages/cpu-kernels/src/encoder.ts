// Operations as a flat list of numbers, so that a whole batch crosses into native code in one call: for each its code,
// its sizes and its fields, all in the order of the table of operations. native/decode.h reads them. Nothing is stored.
import {
  type Address,
  checkOp,
  type Field,
  FORMAT_NAMES,
  FORMATS,
  type Memory,
  OPERATIONS,
  type Op,
  type Tensor,
  type Weights,
} from "@k3-engine/kernels";
import type { Operand } from "./addon.ts";

type Entries = readonly (readonly [key: string, field: Field])[];

const LAYOUTS = Object.fromEntries(
  Object.entries(OPERATIONS).map(([kind, { fields }], code) => [kind, { code, fields: Object.entries(fields) }]),
);

export interface Encoded {
  /** Valid until the next call of `encode`. */
  readonly words: Float64Array;
  readonly operands: readonly Operand[];
}

export class Encoder {
  readonly #operandOf: (memory: Memory) => Operand;
  readonly #indices = new Map<Memory, number>();
  #operands: Operand[] = [];
  #words = new Float64Array(1024);
  #length = 0;

  constructor(operandOf: (memory: Memory) => Operand) {
    this.#operandOf = operandOf;
  }

  /** Throws as `checkOp` does. */
  encode(ops: readonly Op[]): Encoded {
    this.#length = 0;
    try {
      for (const op of ops) {
        const sizes = checkOp(op);
        const { code, fields } = LAYOUTS[op.kind];
        this.#number(code);
        for (const size of sizes) this.#number(size);
        this.#fields(fields, op);
      }
      return { words: this.#words.subarray(0, this.#length), operands: this.#operands };
    } finally {
      this.#indices.clear();
      this.#operands = [];
    }
  }

  #fields(fields: Entries, values: object): this {
    for (const [key, field] of fields) this.#field(field, values[key as never] ?? field.fallback);
    return this;
  }

  #field(field: Field, value: unknown): this {
    switch (field.type) {
      case "tensor":
        if (field.optional) this.#number(value ? 1 : 0);
        return value ? this.#number((value as Tensor).stride).#address(value as Tensor) : this;
      case "weights": {
        const { format, values, scales } = value as Weights;
        this.#number(FORMAT_NAMES.indexOf(format)).#address(values);
        return FORMATS[format].scales ? this.#address(scales as Address) : this;
      }
      case "array":
        return this.#number(this.#operands.push(value as Float32Array) - 1).#number(0);
      case "indices":
        this.#number((value as Uint32Array).length);
        for (const index of value as Uint32Array) this.#number(index);
        return this;
      case "size":
        return this;
      case "number":
        return this.#number(value as number);
      case "flag":
        return this.#number(value ? 1 : 0);
      case "choice":
        return this.#number(field.choices.indexOf(value as string));
      case "group":
        return this.#fields(Object.entries(field.fields), value as object);
    }
  }

  #address({ memory, byteOffset }: Address): this {
    let index = this.#indices.get(memory);
    if (index === undefined) {
      index = this.#operands.push(this.#operandOf(memory)) - 1;
      this.#indices.set(memory, index);
    }
    return this.#number(index).#number(byteOffset);
  }

  #number(value: number): this {
    if (this.#length === this.#words.length) {
      const longer = new Float64Array(2 * this.#length);
      longer.set(this.#words);
      this.#words = longer;
    }
    this.#words[this.#length++] = value;
    return this;
  }
}
