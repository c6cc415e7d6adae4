// What `scoreQuality` computes from rows of logits. Sums are in float64, and logarithms are natural.

import { argmax, logSumExp } from "@k3-engine/moe-runtime/internal";

/** Consecutive windows. A last one of a single token is dropped, since it has nothing to score. */
export function windowsOf(tokens: readonly number[], windowTokens: number): number[][] {
  return Array.from({ length: Math.ceil((tokens.length - 1) / windowTokens) }, (_, i) =>
    tokens.slice(i * windowTokens, (i + 1) * windowTokens),
  );
}

export class Distribution {
  readonly likeliest: number;
  readonly #logSum: number;

  constructor(private readonly logits: Float32Array) {
    this.likeliest = argmax(logits);
    this.#logSum = logSumExp(logits);
    if (!Number.isFinite(this.#logSum)) {
      throw new Error(`Expected finite logits, found ${this.#logSum}. Check the weights with k3 verify.`);
    }
  }

  logProbability(id: number): number {
    return this.logits[id] - this.#logSum;
  }

  /** KL(this ‖ other) */
  divergence(other: Distribution): number {
    let sum = 0;
    for (let id = 0; id < this.logits.length; id++) {
      const own = this.logProbability(id);
      sum += Math.exp(own) * (own - other.logProbability(id));
    }
    return sum;
  }
}
