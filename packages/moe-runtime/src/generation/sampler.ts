import { createHash } from "node:crypto";
import { ModelError, RequestError } from "../errors.ts";
import type { SamplingOptions } from "../sampling.ts";
import type { TokenMask } from "./constraint.ts";

/** Tokens are banded by how far their log-probability lies below the best. */
const BANDS = 1024;
const BANDS_PER_NAT = 32;

export interface Sampling extends SamplingOptions {
  readonly temperature: number;
  readonly topP: number;
  readonly seed: number;
}

/**
 * Picks the token at `position`. The random number depends on the seed and the position alone, so a seed gives the same
 * text however the tokens were grouped into passes. The mask applies first, so the cuts count only what it allows.
 */
export function sample(raw: Float32Array, sampling: Sampling, position: number, mask?: TokenMask): number {
  const { temperature, topK = 0, topP, minP = 0, seed } = sampling;
  checkFinite(raw);
  const logits = mask ? masked(raw, mask) : raw;
  const best = argmax(logits);
  if (temperature === 0) return best;

  const weights = new Float64Array(logits.length);
  const bands = new Uint16Array(logits.length);
  for (let id = 0; id < logits.length; id++) {
    const depth = (logits[best] - logits[id]) / temperature;
    weights[id] = Math.exp(-depth);
    bands[id] = Math.min(BANDS - 1, depth * BANDS_PER_NAT);
  }
  if (topK > 0)
    keepLikeliest(
      weights,
      bands,
      () => 1,
      () => topK,
    );
  if (topP < 1)
    keepLikeliest(
      weights,
      bands,
      (id) => weights[id],
      (total) => topP * total,
    );
  let total = 0;
  for (let id = 0; id < weights.length; id++) {
    if (weights[id] < minP) weights[id] = 0;
    total += weights[id];
  }
  let remaining = uniform(seed, position) * total;
  for (let id = 0; id < weights.length; id++) {
    remaining -= weights[id];
    if (remaining < 0) return id;
  }
  return best;
}

function checkFinite(logits: Float32Array): void {
  for (let id = 0; id < logits.length; id++) {
    if (Number.isFinite(logits[id])) continue;
    throw new ModelError(
      `The model computed ${logits[id]} as the logit of token ${id}, so some of its weights are corrupt. ` +
        "Download the checkpoint's shards again.",
    );
  }
}

function masked(raw: Float32Array, mask: TokenMask): Float32Array {
  const logits = raw.slice();
  for (let id = 0; id < logits.length; id++) if (!((mask[id >> 5] >>> id) & 1)) logits[id] = -Infinity;
  if (logits.some(Number.isFinite)) return logits;
  throw new RequestError("The `constraint` allows no token here. Where a reply is complete, allow a stop token.");
}

/** The lowest id on a tie. */
export function argmax(logits: Float32Array): number {
  let best = 0;
  for (let id = 1; id < logits.length; id++) if (logits[id] > logits[best]) best = id;
  return best;
}

/** A logit less this is its token's log-probability. */
export function logSumExp(logits: Float32Array): number {
  const top = logits[argmax(logits)];
  let sum = 0;
  for (let id = 0; id < logits.length; id++) sum += Math.exp(logits[id] - top);
  return top + Math.log(sum);
}

/**
 * Keeps the fewest likeliest tokens whose sizes add up to what is wanted of their total, and zeroes the other weights.
 * Only the band in which the cut falls is sorted: sorting K3's vocabulary would take a tenth of a second.
 */
function keepLikeliest(
  weights: Float64Array,
  bands: Uint16Array,
  sizeOf: (id: number) => number,
  wantedOf: (total: number) => number,
): void {
  const bandSizes = new Float64Array(BANDS);
  for (let id = 0; id < weights.length; id++) bandSizes[bands[id]] += sizeOf(id);
  const wanted = wantedOf(bandSizes.reduce((a, b) => a + b));
  let [cutBand, held] = [0, 0];
  // The last band can hold nearly all tokens, each under 1e-13 of the likeliest. A cut that falls there drops them.
  while (cutBand < BANDS - 2 && held + bandSizes[cutBand] < wanted) held += bandSizes[cutBand++];
  const atCut: number[] = [];
  for (let id = 0; id < weights.length; id++) {
    if (bands[id] === cutBand) atCut.push(id);
    else if (bands[id] > cutBand) weights[id] = 0;
  }
  for (const id of atCut.sort((a, b) => weights[b] - weights[a] || a - b)) {
    if (held === 0 || held < wanted) held += sizeOf(id);
    else weights[id] = 0;
  }
}

/** A number in [0, 1). */
function uniform(seed: number, position: number): number {
  return createHash("sha256").update(`${seed}:${position}`).digest().readUIntBE(0, 6) / 2 ** 48;
}
