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
  /** Tells of a pass's choice in one layer: `rows` runs of equally many expert ids. Call it before `offer`. */
  note(layer: number, ids: ArrayLike<number>, rows: number): void;
  has(layer: number, expert: number): boolean;
  /** The expert, where it lies. It stays valid until the next `offer` or change of capacity. */
  get(layer: number, expert: number): T | undefined;
  /** Takes an expert that is not in the cache, and releases it or another unless there is room and it may grow. */
  offer(layer: number, expert: number, value: T, mayGrow?: boolean): void;
  /** Releases the copies, or else the others, with the lowest scores, until at most `count` of those are left. */
  limit(count: number, areCopies: boolean): void;
  /**
   * The copy with the lowest score, if that is well below the score of this expert, which is in the cache and is no copy.
   * The caller may then let the two trade places, and flip their `isCopy`.
   */
  outranked(layer: number, expert: number): { layer: number; expert: number; value: T } | undefined;
  /** Releases the expert, if it is in the cache. */
  delete(layer: number, expert: number): void;
}

/** What the cache asks of the memory that it holds. */
export interface CacheHooks {
  /** One more read buffer is kept, and none has left. `roomForMore` counts experts of its size. */
  onGrow(roomForMore: number): void;
  onHit(layer: number, expert: number): void;
  onShrink(): void;
}

/** An expert's score is the weighted sum of its uses, decayed at these rates. The last use counts most. */
const DECAYS = [
  { halfLifePasses: 0.75, weight: 1 },
  { halfLifePasses: 6, weight: 0.12 },
  { halfLifePasses: 64, weight: 0.015 },
];
/** In a wide pass a row counts half as much as one this many rows later, since the reply continues from the end. */
const HALF_LIFE_ROWS = 8;
/** But no row counts for nothing, so that an empty cache fills with a prompt's popular experts. */
const LEAST_ROW_WEIGHT = 0.002;

/** Experts trade places only if one scores this many times the other, without the first decay: else every hit would. */
const TRADE_MARGIN = 2;

interface Lowest {
  readonly expert: number;
  readonly score: number;
}

interface Layer<T> {
  readonly held: Map<number, T>;
  /** By decay, then by expert. */
  readonly uses: Float64Array[];
  /** Among the held experts and among the copies; undefined where it has to be looked for again. */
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

  outranked(layer: number, expert: number): { layer: number; expert: number; value: T } | undefined {
    const own = this.#layer(layer);
    let found: { layer: number; expert: number; value: T } | undefined;
    let least = scoreOf(own, expert, 1) / TRADE_MARGIN;
    for (const [layer, state] of this.#layers) {
      state.lowestCopy ??= lowestOf(state, true);
      const { expert, score } = state.lowestCopy;
      if (score < least) [found, least] = [{ layer, expert, value: state.held.get(expert) as T }, score];
    }
    if (found) for (const state of [own, this.#layer(found.layer)]) state.lowestCopy = undefined;
    return found;
  }

  delete(layer: number, expert: number): void {
    if (this.has(layer, expert)) this.#evict(this.#layer(layer), expert);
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
      const kept = 2 ** (-1 / DECAYS[decay].halfLifePasses);
      for (let expert = 0; expert < uses.length; expert++) uses[expert] *= kept;
      for (let slot = 0; slot < ids.length; slot++) uses[ids[slot]] += weights[Math.floor(slot / perRow)] / total;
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
    if (hasRoom && !value.isCopy) this.hooks?.onGrow(Math.floor((this.#capacity - this.#heldBytes) / byteLength));
  }

  #layer(layer: number): Layer<T> {
    let state = this.#layers.get(layer);
    if (!state) {
      state = { held: new Map(), uses: DECAYS.map(() => new Float64Array(this.expertsPerLayer)) };
      this.#layers.set(layer, state);
    }
    return state;
  }

  /** Releases experts of any layer that score below `score`, the lowest first, until at most `bytes` are held. */
  #makeRoom(bytes: number, score: number): boolean {
    while (this.#heldBytes > bytes) {
      let victim: Layer<T> | undefined;
      let least = score;
      for (const state of this.#layers.values()) {
        state.lowest ??= lowestOf(state);
        if (state.lowest.score < least) [victim, least] = [state, state.lowest.score];
      }
      if (!victim?.lowest) return false;
      this.#evict(victim, victim.lowest.expert);
    }
    return true;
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

function scoreOf({ uses }: Layer<unknown>, expert: number, firstDecay = 0): number {
  let score = 0;
  for (let decay = firstDecay; decay < uses.length; decay++) score += DECAYS[decay].weight * uses[decay][expert];
  return score;
}

function lowestOf(state: Layer<Cached>, amongCopies = false): Lowest {
  let lowest = { expert: -1, score: Number.POSITIVE_INFINITY };
  for (const [expert, { isCopy }] of state.held) {
    if (amongCopies && !isCopy) continue;
    const score = scoreOf(state, expert, amongCopies ? 1 : 0);
    if (score < lowest.score) lowest = { expert, score };
  }
  return lowest;
}
