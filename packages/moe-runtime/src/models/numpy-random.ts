// NumPy's default generator, for constants that a model derives from a seed: SeedSequence, PCG64 and Lemire's method.

const PCG_MULTIPLIER = 0x2360ed051fc65da44385df649fccf645n;

/** Hashes 32-bit words, each with the next of a run of constants. */
function hasher(constant: number, step: number): (word: number) => number {
  return (word) => {
    const mixed = word ^ constant;
    constant = Math.imul(constant, step);
    return fold(Math.imul(mixed, constant));
  };
}

function fold(word: number): number {
  return (word ^ (word >>> 16)) >>> 0;
}

/** Spreads a seed of 32 bits over PCG64's state and increment. */
function expand(seed: number): bigint[] {
  const hash = hasher(0x43b0d7e5, 0x931e8875);
  const pool = [seed, 0, 0, 0].map(hash);
  for (const from of pool.keys()) {
    for (const to of pool.keys()) {
      if (from !== to) pool[to] = fold(Math.imul(0xca01f9dd, pool[to]) - Math.imul(0x4973f715, hash(pool[from])));
    }
  }
  const words = new BigUint64Array(Uint32Array.from([...pool, ...pool], hasher(0x8b51f9dd, 0x58f38ded)).buffer);
  return [(words[0] << 64n) | words[1], (words[2] << 65n) | (words[3] << 1n) | 1n];
}

/** `default_rng(seed).integers(0, bound, count)`, for a bound above 2^32. */
export function numpyIntegers(seed: number, bound: bigint, count: number): bigint[] {
  const [start, increment] = expand(seed);
  const step = (state: bigint): bigint => BigInt.asUintN(128, state * PCG_MULTIPLIER + increment);
  const values: bigint[] = [];
  for (let state = step(step(0n) + start); values.length < count; ) {
    state = step(state);
    const [folded, turn] = [BigInt.asUintN(64, (state >> 64n) ^ state), state >> 122n];
    const product = BigInt.asUintN(64, (folded >> turn) | (folded << (64n - turn))) * bound;
    if (BigInt.asUintN(64, product) >= 2n ** 64n % bound) values.push(product >> 64n);
  }
  return values;
}
