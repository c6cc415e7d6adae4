/** What a cache holds for an expert, such as its lease. */
export interface Cached {
  /** It lies elsewhere than in a read buffer, such as on a GPU. */
  readonly isCopy?: boolean;
  release(): void;
}

/** Keeps the experts that are most likely to be used again. */
export interface ExpertCache<T extends Cached> {
  readonly size: number;
  /** In experts. Lowering it releases the least worthy. */
  capacity: number;
  /** Tells of a pass's choice in one layer: `rows` runs of equally many expert ids. Call it before `offer`. */
  note(layer: number, ids: ArrayLike<number>, rows: number): void;
  has(layer: number, expert: number): boolean;
  /** The expert, where it lies. It stays valid until the next `offer` or change of capacity. */
  get(layer: number, expert: number): T | undefined;
  /** Takes an expert that is not in the cache, and releases it or another unless there is room. */
  offer(layer: number, expert: number, value: T): void;
  /** Releases the least worthy of the copies, until at most `count` are left. */
  limitCopies(count: number): void;
}

/** What the cache asks of the memory that it holds. */
export interface CacheHooks {
  /** One more read buffer is kept, and none has left. */
  onGrow(): void;
  onHit(layer: number, expert: number): void;
  onShrink(): void;
}

/** An expert's worth is its uses, summed over memories of these lengths. The last use counts most. */
const MEMORIES = [
  { halfLifePasses: 0.75, weight: 1 },
  { halfLifePasses: 6, weight: 0.12 },
  { halfLifePasses: 64, weight: 0.015 },
];
/** In a wide pass a row counts half as much as one this many rows later, since the reply continues from the end. */
const HALF_LIFE_ROWS = 8;
/** But no row counts for nothing, so that an empty cache fills with a prompt's popular experts. */
const LEAST_ROW_WEIGHT = 0.002;

interface Layer<T> {
  readonly held: Map<number, T>;
  /** By memory, then by expert. */
  readonly uses: Float64Array[];
  /** The held expert that is worth least; undefined where it has to be looked for again. */
  weakest?: { expert: number; worth: number };
}

/**
 * Keeps the experts with the highest decayed use. A token sweeps through all layers, so a cache smaller than one
 * token's experts would never hit under LRU. Here each layer's clock ticks once a pass instead, and a newcomer must be
 * worth more than what it evicts. A whole prompt counts as one tick and one token's worth of use, so it flushes nothing.
 */
export class RankedCache<T extends Cached> implements ExpertCache<T> {
  readonly #layers = new Map<number, Layer<T>>();
  #capacity: number;
  #size = 0;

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

  set capacity(experts: number) {
    this.#capacity = experts;
    if (this.#size <= experts) return;
    while (this.#size > experts) this.#evictBelow(Number.POSITIVE_INFINITY);
    this.hooks?.onShrink();
  }

  limitCopies(count: number): void {
    const copies = [...this.#layers.values()].flatMap((state) =>
      [...state.held].flatMap(([expert, { isCopy }]) =>
        isCopy ? { state, expert, worth: worthOf(state, expert) } : [],
      ),
    );
    for (const { state, expert } of copies.sort((a, b) => b.worth - a.worth).slice(count)) this.#evict(state, expert);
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
    for (const [memory, uses] of state.uses.entries()) {
      const kept = 2 ** (-1 / MEMORIES[memory].halfLifePasses);
      for (let expert = 0; expert < uses.length; expert++) uses[expert] *= kept;
      for (let slot = 0; slot < ids.length; slot++) uses[ids[slot]] += weights[Math.floor(slot / perRow)] / total;
    }
    state.weakest = undefined;
  }

  has(layer: number, expert: number): boolean {
    return this.#layers.get(layer)?.held.has(expert) ?? false;
  }

  get(layer: number, expert: number): T | undefined {
    const value = this.#layers.get(layer)?.held.get(expert);
    if (value) this.hooks?.onHit(layer, expert);
    return value;
  }

  offer(layer: number, expert: number, value: T): void {
    const state = this.#capacity > 0 ? this.#layer(layer) : undefined;
    const hasRoom = this.#size < this.#capacity;
    if (!state || !(hasRoom || this.#evictBelow(worthOf(state, expert)))) {
      value.release();
      return;
    }
    state.held.set(expert, value);
    state.weakest = undefined;
    this.#size++;
    if (hasRoom && !value.isCopy) this.hooks?.onGrow();
  }

  #layer(layer: number): Layer<T> {
    let state = this.#layers.get(layer);
    if (!state) {
      state = { held: new Map(), uses: MEMORIES.map(() => new Float64Array(this.expertsPerLayer)) };
      this.#layers.set(layer, state);
    }
    return state;
  }

  /** Releases the least worthy expert of all layers, if it is worth less than `worth`. */
  #evictBelow(worth: number): boolean {
    let victim: Layer<T> | undefined;
    let least = worth;
    for (const state of this.#layers.values()) {
      state.weakest ??= weakestOf(state);
      if (state.weakest.worth < least) [victim, least] = [state, state.weakest.worth];
    }
    if (!victim?.weakest) return false;
    this.#evict(victim, victim.weakest.expert);
    return true;
  }

  #evict(state: Layer<T>, expert: number): void {
    state.held.get(expert)?.release();
    state.held.delete(expert);
    state.weakest = undefined;
    this.#size--;
  }
}

function worthOf({ uses }: Layer<unknown>, expert: number): number {
  let worth = 0;
  for (let memory = 0; memory < uses.length; memory++) worth += MEMORIES[memory].weight * uses[memory][expert];
  return worth;
}

function weakestOf(state: Layer<unknown>): { expert: number; worth: number } {
  let weakest = { expert: -1, worth: Number.POSITIVE_INFINITY };
  for (const expert of state.held.keys()) {
    const worth = worthOf(state, expert);
    if (worth < weakest.worth) weakest = { expert, worth };
  }
  return weakest;
}
