// How long the replies of a batch will be. Jobs run side by side, so the first to finish are the shortest, and their
// mean would be far too low. A log-logistic distribution is therefore fitted to the finished replies together with what
// is known of the others: that they are longer than they are now.

/** Replies of about one length, of which `count` have been seen. */
export interface Lengths {
  readonly tokens: number;
  readonly count: number;
}

/** One explanation of the lengths seen. */
export interface LengthModel {
  /** Those of all models add up to 1. */
  readonly weight: number;
  /** The length that `share` of the replies exceed, of those that have reached `tokens`. */
  lengthAt(share: number, tokens: number): number;
}

/** The scales of the logarithm of a length: from forms that are filled in, to reasoning that ends when it ends. */
const SCALES = [0.03, 0.06, 0.1, 0.16, 0.25, 0.4, 0.6];
const LONGEST_MEDIAN = 2 ** 20;
const SEARCH_STEPS = 20;

/** The lengths are kept to two digits, so that a million replies cost no more than a thousand. */
export class ReplyLengths {
  count = 0;
  totalTokens = 0;
  readonly #whole = new Map<number, number>();
  readonly #cut = new Map<number, number>();

  add(tokens: number, isCut: boolean): void {
    const [counts, key] = [isCut ? this.#cut : this.#whole, Number(Math.max(1, tokens).toPrecision(2))];
    counts.set(key, (counts.get(key) ?? 0) + 1);
    this.count++;
    this.totalTokens += tokens;
  }

  /** Needs at least one reply. `open` are the replies under way. */
  fit(open: readonly Lengths[]): LengthModel[] {
    const listOf = (counts: Map<number, number>): Lengths[] =>
      Array.from(counts, ([tokens, count]) => ({ tokens, count }));
    const seen = [
      ...listOf(this.#whole).map((some) => ({ ...some, ends: 1 })),
      ...[...listOf(this.#cut), ...open].map((some) => ({ ...some, ends: 0 })),
    ].flatMap(({ tokens, count, ends }) => (tokens > 0 ? { log: Math.log(tokens), count, ends } : []));

    const fits = SCALES.map((scale) => {
      const sumOf = (center: number, term: (z: number, ends: number) => number): number =>
        seen.reduce((sum, { log, count, ends }) => sum + count * term((log - center) / scale, ends), 0);
      // The likelihood has one peak, so the sign of its slope finds it.
      let [low, center] = [0, Math.log(LONGEST_MEDIAN)];
      for (let step = 0; step < SEARCH_STEPS; step++) {
        const middle = (low + center) / 2;
        if (sumOf(middle, (z, ends) => (1 + ends) / (1 + Math.exp(-z)) - ends) > 0) low = middle;
        else center = middle;
      }
      const likelihood = sumOf(center, (z, ends) => ends * (z - Math.log(scale)) - (1 + ends) * softplus(z));
      // A wide distribution fits at more medians than a narrow one.
      return { scale, center, evidence: likelihood + Math.log(scale) };
    });
    const best = Math.max(...fits.map(({ evidence }) => evidence));
    const total = fits.reduce((sum, { evidence }) => sum + Math.exp(evidence - best), 0);
    return fits.map(({ scale, center, evidence }) => ({
      weight: Math.exp(evidence - best) / total,
      lengthAt(share, tokens): number {
        const survival = -softplus((Math.log(tokens) - center) / scale) + Math.log(share);
        return Math.exp(center + scale * (Math.log1p(-Math.exp(survival)) - survival));
      },
    }));
  }
}

function softplus(z: number): number {
  return Math.max(z, 0) + Math.log1p(Math.exp(-Math.abs(z)));
}
