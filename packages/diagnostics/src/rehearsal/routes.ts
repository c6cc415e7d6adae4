// Routes with the statistics that are published for K3. Random weights would route with none of them.

export interface RouteShape {
  /** Those that have experts. */
  readonly layers: number;
  readonly experts: number;
  readonly perToken: number;
}

/** An expert's score is its popularity, plus drifts that fade over so many tokens, plus noise. The best scores win. */
const POPULARITY_VARIANCE = 0.122;
const DRIFTS = [
  { variance: 0.236, tokens: 1.5 },
  { variance: 0.329, tokens: 8 },
  { variance: 0.052, tokens: 60 },
  { variance: 0.154, tokens: 1000 },
];
const NOISE_VARIANCE = 0.107;
/** A long prompt needs billions of normal numbers. Taking runs of them from a table makes that seconds, not minutes. */
const TABLE_LENGTH = 2 ** 16;

/**
 * Expert ids by token, layer and rank. Each seed is another conversation with one model, and a longer conversation
 * begins as the shorter one does.
 */
export function generateRoutes({ layers, experts, perToken }: RouteShape, tokens: number, seed: number): Uint16Array {
  const ids = new Uint16Array(tokens * layers * perToken);
  const model = uniform(0);
  const normals = Float64Array.from({ length: TABLE_LENGTH + experts }, () => normal(model));
  const sample = (random: () => number, variance: number): Float64Array =>
    Float64Array.from({ length: experts }, () => normal(random) * Math.sqrt(variance));
  const scores = new Float64Array(experts);

  for (let layer = 0; layer < layers; layer++) {
    const random = uniform((seed + 1) * layers + layer);
    const popularity = sample(model, POPULARITY_VARIANCE);
    const drifts = DRIFTS.map(({ variance }) => sample(random, variance));
    for (let token = 0; token < tokens; token++) {
      score(popularity, drifts, normals, random, scores);
      chooseBest(scores, ids, (token * layers + layer) * perToken, perToken);
    }
  }
  return ids;
}

const KEPT = DRIFTS.map(({ tokens }) => Math.exp(-1 / tokens));
const STEPS = DRIFTS.map(({ variance }, i) => Math.sqrt((1 - KEPT[i] ** 2) * variance));

/** Moves the drifts on by a token. They are spelt out, so that one loop serves them all. */
function score(
  popularity: Float64Array,
  [a, b, c, d]: Float64Array[],
  normals: Float64Array,
  random: () => number,
  scores: Float64Array,
): void {
  const run = (): number => Math.floor(random() * TABLE_LENGTH) | 0;
  const [runA, runB, runC, runD, runNoise] = [run(), run(), run(), run(), run()];
  const [keptA, keptB, keptC, keptD] = KEPT;
  const [stepA, stepB, stepC, stepD] = STEPS;
  const noise = Math.sqrt(NOISE_VARIANCE);
  for (let i = 0; i < scores.length; i++) {
    a[i] = keptA * a[i] + stepA * normals[runA + i];
    b[i] = keptB * b[i] + stepB * normals[runB + i];
    c[i] = keptC * c[i] + stepC * normals[runC + i];
    d[i] = keptD * d[i] + stepD * normals[runD + i];
    scores[i] = popularity[i] + a[i] + b[i] + c[i] + d[i] + noise * normals[runNoise + i];
  }
}

/** Writes the `count` best experts from `first` on, best first. */
function chooseBest(scores: Float64Array, ids: Uint16Array, first: number, count: number): void {
  let least = Number.NEGATIVE_INFINITY;
  for (let expert = 0; expert < scores.length; expert++) {
    const value = scores[expert];
    if (value <= least) continue;
    let place = first + Math.min(expert, count - 1);
    for (; place > first && scores[ids[place - 1]] < value; place--) ids[place] = ids[place - 1];
    ids[place] = expert;
    if (expert >= count - 1) least = scores[ids[first + count - 1]];
  }
}

/** Between 0 and 1, and never either. */
function uniform(seed: number): () => number {
  let state = Math.imul(seed, 0x9e3779b9) ^ 0x2545f491 || 1;
  const next = (): number => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  // Neighbouring seeds begin alike.
  for (let i = 0; i < 32; i++) next();
  return next;
}

function normal(random: () => number): number {
  return Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
}
