// Operations as a flat list of numbers, so that a whole batch crosses into native code in one call.
// native/decode.cc reads the fields in the same order. Both are built together, and nothing is stored.
import type { Address, Memory, Op, Tensor, WeightFormat, Weights } from "@k3-engine/kernels";
import type { Operand } from "./addon.ts";

const FORMATS: Record<WeightFormat, number> = { f32: 0, bf16: 1, int8: 2, mxfp4: 3 };

const CODES: Record<Op["kind"], number> = {
  write: 0,
  read: 0,
  copy: 0,
  zero: 1,
  add: 2,
  sigmoidGate: 3,
  glu: 4,
  rmsNorm: 5,
  mix: 6,
  quantize: 7,
  linear: 8,
  route: 9,
  expert: 10,
  combine: 11,
  convolve: 12,
  deltaRule: 13,
  absorbKeys: 14,
  expandValues: 15,
  attend: 16,
  rotate: 17,
};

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

  /** The operations have passed `checkOp`. */
  encode(ops: readonly Op[]): Encoded {
    this.#length = 0;
    try {
      for (const op of ops) this.#number(CODES[op.kind]).#fields(op);
      return { words: this.#words.subarray(0, this.#length), operands: this.#operands };
    } finally {
      this.#indices.clear();
      this.#operands = [];
    }
  }

  #fields(op: Op): this {
    switch (op.kind) {
      case "write":
        return this.#host(op.values, op.out).#tensors(op.out);
      case "read":
        return this.#tensors(op.x).#host(op.into, op.x);
      case "copy":
        return this.#tensors(op.x, op.out);
      case "zero":
        return this.#tensors(op.out);
      case "add":
        return this.#tensors(op.x, op.y, op.out).#number(op.scale);
      case "sigmoidGate":
        return this.#tensors(op.x, op.gate, op.out);
      case "glu":
        return this.#tensors(op.gate, op.up, op.out).#number(op.activation.gateCap).#number(op.activation.upCap);
      case "rmsNorm":
        return this.#tensors(op.x, op.weight, op.out).#number(op.eps);
      case "rotate":
        return this.#tensors(op.x, op.turns, op.out);
      case "mix":
        return this.#tensors(op.x, op.norm, op.projection, op.out).#number(op.eps);
      case "quantize":
        return this.#weights(op.weights).#weights(op.out);
      case "linear":
        return this.#tensors(op.x, op.out).#weights(op.weights).#flag(op.exact);
      case "route":
        this.#tensors(op.logits, op.ids, op.weights).#flag(op.scoring === "softmax");
        this.#flag(op.renormalize).#number(op.scale);
        return op.bias ? this.#flag(true).#tensors(op.bias) : this.#flag(false);
      case "expert":
        this.#tensors(op.x, op.out).#weights(op.gate).#weights(op.up).#weights(op.down);
        this.#number(op.activation.gateCap).#number(op.activation.upCap).#flag(op.exact).#number(op.slots.length);
        for (const slot of op.slots) this.#number(slot);
        return this;
      case "combine":
        return this.#tensors(op.slots, op.weights, op.out);
      case "convolve":
        return this.#tensors(op.x, op.taps, op.history, op.out).#number(op.commitRows);
      case "deltaRule":
        this.#tensors(op.q, op.k, op.v, op.forget, op.forgetBias, op.beta, op.aLog, op.state, op.out);
        return this.#number(op.lowerBound).#number(op.commitRows);
      case "absorbKeys":
      case "expandValues":
        return this.#tensors(op.x, op.out).#weights(op.weights).#number(op.heads).#number(op.keyRows);
      case "attend":
        this.#tensors(op.q, op.keys, op.values, op.out);
        return this.#number(op.heads).#number(op.kvHeads).#number(op.scale);
    }
  }

  #tensors(...tensors: Tensor[]): this {
    for (const tensor of tensors) {
      this.#number(tensor.rows).#number(tensor.columns).#number(tensor.stride).#address(tensor);
    }
    return this;
  }

  /** A host array, as a tensor without gaps. */
  #host(array: Float32Array, { rows, columns }: Tensor): this {
    const index = this.#operands.push(array) - 1;
    return this.#number(rows).#number(columns).#number(columns).#number(index).#number(0);
  }

  #weights({ format, rows, columns, values, scales }: Weights): this {
    this.#number(FORMATS[format]).#number(rows).#number(columns).#address(values);
    return scales && (format === "int8" || format === "mxfp4") ? this.#address(scales) : this;
  }

  #address({ memory, byteOffset }: Address): this {
    let index = this.#indices.get(memory);
    if (index === undefined) {
      index = this.#operands.push(this.#operandOf(memory)) - 1;
      this.#indices.set(memory, index);
    }
    return this.#number(index).#number(byteOffset);
  }

  #flag(value: boolean): this {
    return this.#number(value ? 1 : 0);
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
