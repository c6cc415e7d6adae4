// How likely a source's drafts are to be right. Drafts are scored against the text that follows, whether or not a pass
// checked them, so learning this costs no reads.

/** A source that has just been right many times is likely to go on. Streaks from each of these lengths are one class. */
const STREAKS = [0, 1, 2, 3, 4, 6, 9, 16, 32, 64, 128];
const PRIORS = [0.4, 0.55, 0.7, 0.8, 0.85, 0.9, 0.94, 0.97, 0.97, 0.97, 0.98];
/** A prior counts as so many drafts. */
const PRIOR_WEIGHT = 5;
/** What is left of a class's counts after each further draft in it, and of every class's after each token. */
const KEPT_A_DRAFT = 0.98;
const KEPT_A_TOKEN = 0.998;

const classOf = (streak: number): number => STREAKS.findLastIndex((least) => streak >= least);

/** Decaying counts of drafts by the streak that they followed. */
export class Rates {
  readonly #classes = STREAKS.map(() => ({ right: 0, scored: 0 }));

  /** A generation's rates start from those of all generations, and those from an expectation. */
  constructor(private readonly prior: Rates | number | undefined) {}

  after(streak: number): number {
    const index = classOf(streak);
    const { right, scored } = this.#classes[index];
    const prior = this.prior instanceof Rates ? this.prior.after(streak) : (this.prior ?? PRIORS[index]);
    return (right + PRIOR_WEIGHT * prior) / (scored + PRIOR_WEIGHT);
  }

  record(streak: number, isRight: boolean): void {
    const counts = this.#classes[classOf(streak)];
    counts.right = KEPT_A_DRAFT * counts.right + Number(isRight);
    counts.scored = KEPT_A_DRAFT * counts.scored + 1;
    if (this.prior instanceof Rates) this.prior.record(streak, isRight);
  }

  age(): void {
    for (const counts of this.#classes) {
      counts.right *= KEPT_A_TOKEN;
      counts.scored *= KEPT_A_TOKEN;
    }
    if (this.prior instanceof Rates) this.prior.age();
  }
}

/** One source's record in one generation. */
export class Acceptance {
  /** How many of its drafts in a row have been right. */
  streak = 0;
  /** What is left of its last proposal, all of which has been right so far. */
  pending: readonly number[] = [];
  readonly #rates: Rates;

  constructor(shared: Rates) {
    this.#rates = new Rates(shared);
  }

  expect(drafts: readonly number[]): void {
    this.pending = drafts;
    if (drafts.length === 0) this.streak = 0;
  }

  score(token: number): void {
    this.#rates.age();
    if (this.pending.length === 0) return;
    const isRight = token === this.pending[0];
    this.#rates.record(this.streak, isRight);
    this.streak = isRight ? this.streak + 1 : 0;
    this.pending = isRight ? this.pending.slice(1) : [];
  }

  /** The chance that a draft is right if the `before` drafts in front of it are. */
  chance(before: number): number {
    return this.#rates.after(this.streak + before);
  }
}
