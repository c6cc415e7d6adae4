// What the sampler asks of a grammar, or of anything else that limits the tokens of a reply.

/** One bit for each token: `id` is allowed if bit `id % 32` of word `id >> 5` is set. Ids beyond its end are not. */
export type TokenMask = Int32Array | Uint32Array;

/** Limits which tokens may be sampled. It may serve many generations at once. */
export interface Constraint {
  /** Called once for each generation, before any work. */
  begin(): TokenMatcher | Promise<TokenMatcher>;
}

/** A constraint's state in one reply. If a method throws, the generation fails with that error. */
export interface TokenMatcher extends Partial<Disposable> {
  /** The tokens that may come next, stop tokens included, or undefined for any. It is read before `accept` is called. */
  mask(): TokenMask | undefined;
  /** Gets each token of the reply in order, those of `continueFrom` too. A wrong draft never comes here. */
  accept(token: number): void;
}
