import type { Tensor } from "@k3-engine/kernels";
import type { Value } from "./queue.ts";
import { columnsOf } from "./views.ts";

export interface MixWeights {
  readonly norm: Tensor;
  readonly proj: Tensor;
}

/** Attention residuals. Each row holds its finished blocks side by side, and after them the running sum. */
export class Residuals {
  constructor(
    private readonly slots: Value,
    private readonly width: number,
    private blocks: number,
  ) {}

  get sum(): Value {
    return columnsOf(this.slots, this.blocks * this.width, this.width);
  }

  /** The running sum becomes a block, and a new sum starts from zero. */
  startBlock(): void {
    this.blocks++;
    this.slots.queue.record({ kind: "zero", out: this.sum });
  }

  /** A softmax-weighted blend of the blocks and the running sum. Without weights it is a plain residual stream. */
  mix(weights: MixWeights | undefined, eps: number): Value {
    if (!weights) return this.sum;
    const x = columnsOf(this.slots, 0, (this.blocks + 1) * this.width);
    const out = x.queue.value(x.rows, this.width);
    x.queue.record({ kind: "mix", x, norm: weights.norm, projection: weights.proj, eps, out });
    return out;
  }
}
