// How many sequences generate in one pass. More of them share the fixed cost and some experts, but thin out the cache's
// hits, so the cost of a token is not monotonic in their number. A trial of a bad size can cost more than a short reply
// may lose. So a model of the reads predicts every size, and measurements replace its parts as they come.

import { median, sum } from "../numbers.ts";

export interface ExpertCounts {
  readonly layers: readonly number[];
  readonly count: number;
  readonly perToken: number;
}

export interface ReadCounts {
  /** The time spent waiting for experts. */
  readonly readSeconds: number;
  readonly expertReads: number;
  readonly cacheHits: number;
}

/** A pass that only generated. */
interface PassOutcome extends ReadCounts {
  readonly sequences: number;
  /** Those that it generated: one for each sequence, and the drafts that were right. */
  readonly tokens: number;
  /** Drafting and sampling included. */
  readonly seconds: number;
}

/** The gamma shape of experts' popularity that gives K3's unions for 2 to 64 conversations, within 1%. */
const POPULARITY_SHAPE = 1.2;
/** A cache of this many tokens' experts hits half the time for one sequence of K3. */
const HALF_HIT_TOKENS = 2.2;
/** Until it is measured: what a further row adds to a pass's time outside its reads. */
const ROW_SHARE = 0.15;
/** The model's reads count as much as this many measured passes. */
const MODEL_PASSES = 4;
/** After a change of size, the cache's hits mean little for this long. */
const SETTLING_PASSES = 2;
/** Times are medians, of at least this many passes: the first is often slow. */
const TIMED_PASSES = 3;
const RECENT_PASSES = 32;
/** One sequence's hits come and go with its text, so reads are means over longer. */
const KEPT_PASSES = 128;
/** Sizes share the drives, so a read is taken to cost them all the same unless it differs by more than this share. */
const READ_NOISE = 0.25;
/** A size must promise this much more than the present one, since a change disturbs the cache. */
const MARGIN = 0.03;
/** One sequence is cheap to measure. Until it has had this many passes, it is left only for a clear gain. */
const OPENING = { passes: 16, margin: 0.12 };
/** A probe is priced at no greater loss than this, so that a bad measurement cannot price its own correction out. */
const MOST_PRICED_LOSS = 0.5;
const PROBE_PASSES = SETTLING_PASSES + 3;
/** The share of the time that probes may waste. */
const PROBE_SHARE = 0.005;

interface Sample extends PassOutcome {
  readonly isSettled: boolean;
  /** Counts the passes. */
  readonly pass: number;
}

/** Sizes near one power of two share their measurements. */
const classOf = (size: number): number => Math.round(Math.log2(size));

/** Chooses how many sequences generate in one pass. The oldest ones get the places. */
export class BatchSize {
  /** The latest passes, by class. */
  readonly #samples = new Map<number, Sample[]>();
  #cacheCapacity = 0;
  #passes = 0;
  #lastSize = 1;
  /** The batch size of the last pass that was not a probe. */
  #presentSize = 1;
  #passesInClass = 0;
  /** What probes may still waste. */
  #creditSeconds = 0;
  #probe?: { readonly size: number; readonly bestTokenSeconds: number; passesLeft: number };

  constructor(private readonly experts: ExpertCounts) {}

  /** Up to `ready`, for a cache of `capacity` experts in all. It may be asked several times between passes. */
  choose(ready: number, capacity: number): number {
    this.#cacheCapacity = capacity;
    // Only a cache that has to choose can make a larger batch cost anything.
    if (ready <= 1 || capacity === 0 || capacity >= this.experts.layers.length * this.experts.count) return ready;
    if (this.#probe) return Math.min(this.#probe.size, ready);

    const sizes = [ready];
    for (let size = 1; classOf(size) < classOf(ready); size *= 2) sizes.push(size);
    const present = classOf(Math.min(this.#presentSize, ready));
    const options = sizes.map((size) => ({ size, cost: this.#tokenCost(size) }));
    const margin = present === 0 && this.#settled(1).length < OPENING.passes ? OPENING.margin : MARGIN;
    const best = least(options, ({ size, cost }) => cost * (classOf(size) === present ? 1 - margin : 1));

    const others = options.filter((option) => option !== best);
    const stalest = least(others, ({ size }) => this.#samples.get(classOf(size))?.at(-1)?.pass ?? 0);
    // The cache's recovery counts as one more token.
    const tokenLoss = Math.min(MOST_PRICED_LOSS * best.cost, Math.max(stalest.cost - best.cost, MARGIN * best.cost));
    const priceSeconds = PROBE_PASSES * stalest.size * tokenLoss + best.cost;
    if (!this.#timedNear(best.size) || this.#creditSeconds < priceSeconds) return best.size;
    this.#creditSeconds = 0;
    this.#probe = { size: stalest.size, bestTokenSeconds: best.cost, passesLeft: PROBE_PASSES };
    this.#samples.delete(classOf(stalest.size));
    return stalest.size;
  }

  record(outcome: PassOutcome): void {
    const { sequences, tokens, seconds } = outcome;
    if (tokens === 0) return;
    const sizeClass = classOf(sequences);
    this.#passesInClass = sizeClass === classOf(this.#lastSize) ? this.#passesInClass + 1 : 1;
    this.#lastSize = sequences;
    const sample = { ...outcome, pass: ++this.#passes, isSettled: this.#passesInClass > SETTLING_PASSES };
    this.#samples.set(sizeClass, [...(this.#samples.get(sizeClass) ?? []), sample].slice(-KEPT_PASSES));

    const probe = this.#probe;
    if (!probe) {
      this.#presentSize = sequences;
      this.#creditSeconds += PROBE_SHARE * seconds;
      return;
    }
    // Time that a probe loses beyond the most that it was priced at is charged to later probes.
    this.#creditSeconds -= Math.max(0, seconds - (1 + MOST_PRICED_LOSS) * tokens * probe.bestTokenSeconds);
    if (--probe.passesLeft === 0) this.#probe = undefined;
  }

  /** In seconds, or in reads until some size has been timed. */
  #tokenCost(size: number): number {
    const reads = this.#tokenReads(size);
    const timed = this.#timedNear(size);
    if (!timed) return reads;
    const work = (sequences: number): number => (1 + ROW_SHARE * (sequences - 1)) / sequences;
    const own = secondsPerRead(timed);
    const common = secondsPerRead([...this.#samples.values()].flatMap((samples) => samples.slice(-RECENT_PASSES)));
    const readSeconds = Math.abs(own - common) > READ_NOISE * common ? own : common;
    const otherSeconds = median(
      timed.map((pass) => (pass.seconds - pass.readSeconds) / pass.tokens / work(pass.sequences)),
    );
    return reads * readSeconds + otherSeconds * work(size);
  }

  /** The recent passes of the nearest class that has enough of them. */
  #timedNear(size: number): Sample[] | undefined {
    const timed = [...this.#samples].filter(([, samples]) => samples.length >= TIMED_PASSES);
    return timed.length > 0
      ? least(timed, ([sizeClass]) => Math.abs(sizeClass - classOf(size)))[1].slice(-RECENT_PASSES)
      : undefined;
  }

  #settled(size: number): Sample[] {
    return this.#samples.get(classOf(size))?.filter(({ isSettled }) => isSettled) ?? [];
  }

  /** The experts read for a token: by the model, moved by its mean error on the measured passes of that class. */
  #tokenReads(size: number): number {
    const { layers, count, perToken } = this.experts;
    const held = this.#cacheCapacity / layers.length;
    const alone = this.#settled(1);
    const likelyHitRate = Math.max(held / count, held / (held + HALF_HIT_TOKENS * perToken));
    const hitRates = sum(alone.map(({ cacheHits, expertReads }) => cacheHits / (cacheHits + expertReads || 1)));
    // Hits that stay far below K3's are no matter of chance, so the guess is dropped.
    const isUnlike = alone.length >= SETTLING_PASSES && hitRates < (alone.length * likelyHitRate) / 4;
    const guessedPasses = isUnlike ? 0 : MODEL_PASSES;
    const hitRate = (guessedPasses * likelyHitRate + hitRates) / (guessedPasses + alone.length);
    const hits = Math.min(held, perToken * hitRate);
    const alwaysHits = alone.length >= SETTLING_PASSES && hitRates === alone.length;
    const modelled = (sequences: number): number =>
      alwaysHits
        ? 0
        : (layers.length * Math.max(0, union(count, perToken, sequences) - union(held, hits, sequences))) / sequences;

    const passes = this.#settled(size);
    const errors = passes.map((pass) => pass.expertReads / pass.tokens - modelled(pass.sequences));
    // A wide pass is a mean of many rows already.
    return Math.max(0, modelled(size) + sum(errors) / (MODEL_PASSES / size + passes.length));
  }
}

/** How many of `experts` are needed by so many unrelated `sequences`, if one needs `each`. */
function union(experts: number, each: number, sequences: number): number {
  const share = each / experts;
  return experts * (1 - (1 - share) * (1 + ((sequences - 1) * share) / POPULARITY_SHAPE) ** -POPULARITY_SHAPE);
}

function secondsPerRead(passes: readonly Sample[]): number {
  return median(passes.flatMap(({ expertReads, readSeconds }) => (expertReads > 0 ? readSeconds / expertReads : [])));
}

function least<T>(items: readonly T[], measure: (item: T) => number): T {
  return items.reduce((best, item) => (measure(item) < measure(best) ? item : best));
}
