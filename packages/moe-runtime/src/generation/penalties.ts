import type { SamplingOptions } from "../sampling.ts";

/** Lowers the logits of the tokens that one text has already. */
export class Penalties {
  /** How often the reply has each token: 0 for one that only the prompt has. */
  readonly #counts = new Map<number, number>();
  #counted = 0;

  constructor(
    private readonly options: SamplingOptions,
    private readonly promptLength: number,
  ) {}

  /** `tokens` are the prompt and the reply so far, and only grow from call to call. `raw` is left as it is. */
  apply(raw: Float32Array, tokens: readonly number[]): Float32Array {
    const { repetitionPenalty = 1, frequencyPenalty = 0, presencePenalty = 0 } = this.options;
    if (repetitionPenalty === 1 && frequencyPenalty === 0 && presencePenalty === 0) return raw;
    for (; this.#counted < tokens.length; this.#counted++) {
      const id = tokens[this.#counted];
      this.#counts.set(id, (this.#counts.get(id) ?? 0) + Number(this.#counted >= this.promptLength));
    }
    const logits = raw.slice();
    for (const [id, count] of this.#counts) {
      const scaled = raw[id] > 0 ? raw[id] / repetitionPenalty : raw[id] * repetitionPenalty;
      logits[id] = scaled - count * frequencyPenalty - Math.min(count, 1) * presencePenalty;
    }
    return logits;
  }
}
