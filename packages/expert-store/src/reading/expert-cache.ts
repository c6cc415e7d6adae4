/** What a cache holds for an expert, such as its lease. */
export interface Cached {
  /** What it takes of the capacity. Without it, the capacity counts experts. */
  readonly byteLength?: number;
  /** It lies elsewhere than in a read buffer, such as on a GPU. */
  readonly isCopy?: boolean;
  release(): void;
}

/** Keeps the experts that are most likely to be used again. */
export interface ExpertCache<T extends Cached> {
  /** In experts. */
  readonly size: number;
  /** In the unit of `Cached.byteLength`. Lowering it releases the lowest scores, and their memory goes back to the system. */
  capacity: number;
  /** Tells of a pass's choice in one layer: `rows` runs of equally many expert ids, best first. Call it before `offer`. */
  note(layer: number, ids: ArrayLike<number>, rows: number): void;
  has(layer: number, expert: number): boolean;
  /** The expert, where it lies. It stays valid until the next `offer` or change of capacity. */
  get(layer: number, expert: number): T | undefined;
  /** Takes an expert that is not in the cache, and releases it or another unless there is room and it may grow. */
  offer(layer: number, expert: number, value: T, mayGrow?: boolean): void;
  /** Releases the copies, or else the others, with the lowest scores, until at most `count` of those are left. */
  limit(count: number, areCopies: boolean): void;
  /**
   * Whether a held expert should become a copy, and give its read buffer back. If the copies are full, it has to score
   * far above the lowest one of any other layer, which is then released.
   */
  promote(layer: number, expert: number, areCopiesFull: boolean): boolean;
}

/** What the cache asks of the memory that it holds. */
export interface CacheHooks {
  /** One more read buffer is kept, and none has left. `roomForMore` counts experts of its size. */
  onGrow(roomForMore: number): void;
  onHit(layer: number, expert: number): void;
  onShrink(): void;
}

/**
 * An expert's score is the weighted sum of its uses, decayed at these rates. The last use counts most. A use as the
 * router's nth choice counts n to the power of `rankExponent`, since the first choices are the likeliest to come again.
 */
const DECAYS = [
  { halfLifePasses: 0.75, weight: 1, rankExponent: -0.1 },
  { halfLifePasses: 6, weight: 0.12, rankExponent: -0.3 },
  { halfLifePasses: 64, weight: 0.015, rankExponent: -0.3 },
];
/** In a wide pass a row counts half as much as one this many rows later, since the reply continues from the end. */
const HALF_LIFE_ROWS = 8;
/** But no row counts for nothing, so that an empty cache fills with a prompt's popular experts. */
const LEAST_ROW_WEIGHT = 0.002;

/** A promotion drops a copy that was worth keeping. At this ratio K3 has 2% more reads and 13% fewer uploads. */
const PROMOTION_RATIO = 5;

interface Lowest {
  readonly expert: number;
  readonly score: number;
}

interface Layer<T> {
  readonly held: Map<number, T>;
  /** By decay, then by expert. */
  readonly uses: Float64Array[];
  /** Undefined where it has to be looked for again. */
  lowest?: Lowest;
  lowestCopy?: Lowest;
}

/**
 * Keeps the experts with the highest decayed use. A token sweeps through all layers, so a cache smaller than one
 * token's experts would never hit under LRU. Here each layer's clock ticks once a pass instead, and a newcomer must
 * score higher than what it evicts. A whole prompt counts as one tick and one token's score of use, so it flushes nothing.
 */
export class RankedCache<T extends Cached> implements ExpertCache<T> {
  readonly #layers = new Map<number, Layer<T>>();
  #capacity: number;
  #size = 0;
  #heldBytes = 0;
  /** Read buffers that promotions have given back, and that growth takes first. */
  #freedBuffers = 0;

  constructor(
    private readonly expertsPerLayer: number,
    capacity: number,
    private readonly hooks?: CacheHooks,
  ) {
    this.#capacity = capacity;
  }

  get size(): number {
    return this.#size;
  }

  get capacity(): number {
    return this.#capacity;
  }

  set capacity(bytes: number) {
    this.#capacity = bytes;
    if (this.#heldBytes <= bytes) return;
    this.#makeRoom(bytes, Number.POSITIVE_INFINITY);
    this.#freedBuffers = 0;
    this.hooks?.onShrink();
  }

  limit(count: number, areCopies: boolean): void {
    const held = [...this.#layers.values()].flatMap((state) =>
      [...state.held].flatMap(([expert, { isCopy = false }]) =>
        isCopy === areCopies ? { state, expert, score: scoreOf(state, expert) } : [],
      ),
    );
    for (const { state, expert } of held.sort((a, b) => b.score - a.score).slice(count)) this.#evict(state, expert);
  }

  promote(layer: number, expert: number, areCopiesFull: boolean): boolean {
    const state = this.#layer(layer);
    if (areCopiesFull && !this.#evictLowest("copies", scoreOf(state, expert) / PROMOTION_RATIO, state)) return false;
    this.#freedBuffers++;
    return true;
  }

  note(layer: number, ids: ArrayLike<number>, rows: number): void {
    if (this.#capacity === 0) return;
    const state = this.#layer(layer);
    const perRow = ids.length / rows;
    const weights = Array.from(
      { length: rows },
      (_, row) => 2 ** ((row + 1 - rows) / HALF_LIFE_ROWS) + LEAST_ROW_WEIGHT,
    );
    const total = weights.reduce((a, b) => a + b);
    for (const [decay, uses] of state.uses.entries()) {
      const { halfLifePasses, rankExponent } = DECAYS[decay];
      const kept = 2 ** (-1 / halfLifePasses);
      for (let expert = 0; expert < uses.length; expert++) uses[expert] *= kept;
      for (let rank = 0; rank < perRow; rank++) {
        const share = (rank + 1) ** rankExponent / total;
        for (let row = 0; row < rows; row++) uses[ids[row * perRow + rank]] += share * weights[row];
      }
    }
    state.lowest = state.lowestCopy = undefined;
  }

  has(layer: number, expert: number): boolean {
    return this.#layers.get(layer)?.held.has(expert) ?? false;
  }

  get(layer: number, expert: number): T | undefined {
    const value = this.#layers.get(layer)?.held.get(expert);
    if (value) this.hooks?.onHit(layer, expert);
    return value;
  }

  offer(layer: number, expert: number, value: T, mayGrow = true): void {
    const { byteLength = 1 } = value;
    const state = this.#layer(layer);
    const limit = mayGrow ? this.#capacity : this.#heldBytes;
    const hasRoom = this.#heldBytes + byteLength <= limit;
    if (byteLength > limit || !this.#makeRoom(limit - byteLength, scoreOf(state, expert))) {
      value.release();
      return;
    }
    state.held.set(expert, value);
    state.lowest = state.lowestCopy = undefined;
    this.#size++;
    this.#heldBytes += byteLength;
    if (!hasRoom || value.isCopy) return;
    if (this.#freedBuffers > 0) this.#freedBuffers--;
    else this.hooks?.onGrow(Math.floor((this.#capacity - this.#heldBytes) / byteLength));
  }

  #layer(layer: number): Layer<T> {
    let state = this.#layers.get(layer);
    if (!state) {
      state = {
        held: new Map(),
        uses: DECAYS.map(() => new Float64Array(this.expertsPerLayer)),
        lowest: undefined,
        lowestCopy: undefined,
      };
      this.#layers.set(layer, state);
    }
    return state;
  }

  /** Releases experts of any layer that score below `score`, the lowest first, until at most `bytes` are held. */
  #makeRoom(bytes: number, score: number): boolean {
    while (this.#heldBytes > bytes) if (!this.#evictLowest("all", score)) return false;
    return true;
  }

  #evictLowest(among: "all" | "copies", below: number, except?: Layer<T>): boolean {
    let victim: Layer<T> | undefined;
    let least = { expert: -1, score: below };
    for (const state of this.#layers.values()) {
      if (state === except) continue;
      const lowest = among === "all" ? lowestOf(state) : lowestCopyOf(state);
      if (lowest.score >= least.score) continue;
      victim = state;
      least = lowest;
    }
    if (victim) this.#evict(victim, least.expert);
    return victim !== undefined;
  }

  #evict(state: Layer<T>, expert: number): void {
    const value = state.held.get(expert) as T;
    value.release();
    this.#heldBytes -= value.byteLength ?? 1;
    state.held.delete(expert);
    state.lowest = state.lowestCopy = undefined;
    this.#size--;
  }
}

function scoreOf({ uses }: Layer<unknown>, expert: number): number {
  let score = 0;
  for (let decay = 0; decay < uses.length; decay++) score += DECAYS[decay].weight * uses[decay][expert];
  return score;
}

function lowestOf(state: Layer<Cached>): Lowest {
  state.lowest ??= findLowest(state, false);
  return state.lowest;
}

function lowestCopyOf(state: Layer<Cached>): Lowest {
  state.lowestCopy ??= findLowest(state, true);
  return state.lowestCopy;
}

function findLowest(state: Layer<Cached>, onlyCopies: boolean): Lowest {
  let lowest = { expert: -1, score: Number.POSITIVE_INFINITY };
  state.held.forEach(({ isCopy }, expert) => {
    const score = scoreOf(state, expert);
    if (score < lowest.score && (isCopy || !onlyCopies)) lowest = { expert, score };
  });
  return lowest;
}
