// From the work that a batch has left, and a machine's pace, to a range of seconds.
import type { Lengths, ReplyLengths } from "./reply-lengths.ts";

export interface Range {
  readonly low: number;
  readonly high: number;
}

/** How fast a machine runs a model. */
export interface Pace {
  readonly loadSeconds: number;
  /** For one token of one sequence. */
  readonly tokenSeconds: number;
  /** It took `promptSeconds` to read prompts of `promptTokens`. */
  readonly promptTokens: number;
  readonly promptSeconds: number;
}

/** Jobs whose replies have `tokens` so far, and may have `limit`. */
export interface OpenJobs extends Lengths {
  readonly limit: number;
}

/** Sequences that share a pass share some of its experts: 16 of K3's need 7.4 times as many as one. */
const WIDTH_EXPONENT = 0.7;
/** Where the drives decide, a prompt of ten times the length takes about twice as long. Where compute does, ten times. */
const SWEEP_EXPONENT = 0.3;
/** Passes are planned for the prompts of many jobs together, so that they share each sweep over the experts. */
export const SHARED_PROMPT_TOKENS = 16_384;
/** What replies are taken to have while nothing is known of them. */
export const USUAL_REPLY: Range = { low: 8, high: 4096 };
const QUANTILES = [1, 3, 5, 7, 9, 11, 13, 15].map((sixteenths) => sixteenths / 16);

/** What a token costs in a pass of `width` sequences, if it costs 1 alone. */
export function tokenCost(width: number): number {
  return Math.max(1, width) ** (WIDTH_EXPONENT - 1);
}

/** The tokens still to generate, and what they cost in tokens of one sequence alone. */
export interface ReplyWork {
  readonly tokens: number;
  readonly cost: number;
}

function workOf(
  open: readonly OpenJobs[],
  concurrency: number,
  lengthAt: (share: number, tokens: number) => number,
): ReplyWork {
  const jobs = open.reduce((sum, { count }) => sum + count, 0);
  let [total, longest] = [0, 1];
  for (const { tokens, limit, count } of open) {
    const left = (share: number): number => Math.max(1, Math.min(limit, lengthAt(share, tokens)) - tokens);
    total += (count * QUANTILES.reduce((sum, share) => sum + left(share), 0)) / QUANTILES.length;
    longest = Math.max(longest, left(1 / (jobs + 1)));
  }
  // Passes grow narrow while the longest replies end.
  return { tokens: total, cost: total * tokenCost(Math.min(concurrency, total / longest)) };
}

/** If the replies are of this length, or as far beyond their present one as `factor` says. */
export function workAt(open: readonly OpenJobs[], concurrency: number, length: number, factor = 1): ReplyWork {
  return workOf(open, concurrency, (_, tokens) => Math.max(length, factor * tokens));
}

/** If the replies go on like those that have ended, of which there must be one. */
export function likelyWork(open: readonly OpenJobs[], concurrency: number, lengths: ReplyLengths): ReplyWork {
  let [tokens, cost] = [1, 1];
  for (const { weight, lengthAt } of lengths.fit(open)) {
    const work = workOf(open, concurrency, lengthAt);
    tokens *= work.tokens ** weight;
    cost *= work.cost ** weight;
  }
  return { tokens, cost };
}

/** Prompts of another length than the pace's may take from a little longer to proportionally longer. */
export function promptSecondsAt({ promptTokens, promptSeconds }: Pace, tokens: number): Range {
  if (tokens <= 0 || promptTokens <= 0) return { low: 0, high: 0 };
  const sweepOf = (count: number): number => Math.min(count, SHARED_PROMPT_TOKENS);
  const linear = (promptSeconds * tokens) / promptTokens;
  const shared = linear * (sweepOf(tokens) / sweepOf(promptTokens)) ** (SWEEP_EXPONENT - 1);
  return { low: Math.min(linear, shared), high: Math.max(linear, shared) };
}

/** Counts jobs by their tokens and limit, each to two digits. */
export class JobGroups {
  readonly #groups = new Map<string, OpenJobs>();

  add(tokens: number, limit: number, change: 1 | -1 = 1): void {
    const key = `${tokens.toPrecision(2)} ${limit.toPrecision(2)}`;
    const group = this.#groups.get(key) ?? { tokens, limit, count: 0 };
    if (group.count + change === 0) this.#groups.delete(key);
    else this.#groups.set(key, { ...group, count: group.count + change });
  }

  get all(): OpenJobs[] {
    return [...this.#groups.values()];
  }
}
