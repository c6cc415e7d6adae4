/** How one place in a layer's ranked guesses has fared lately. */
interface Tally {
  right: number;
  made: number;
}

const MEMORY = 0.97;
/** A guess is read only if its place has been right this often. */
const MIN_PRECISION = 0.6;
/** The wrong guesses to expect, as a share of the experts that the layer will have to read. */
const MAX_WASTE = 0.07;
/** A layer whose guesses have led to no read for this many passes only guesses now and then, to notice a change. */
const PATIENCE_PASSES = 6;
const IDLE_EVERY_PASSES = 32;

/**
 * Decides which guesses of a layer's experts are worth reading early. It measures the precision of each rank in each
 * layer, among the experts that are not in the cache, and stops asking for guesses where none pays.
 */
export class LookAhead {
  readonly #tallies = new Map<string, Tally[]>();
  readonly #fruitlessPasses = new Map<string, number>();
  #open?: { layer: number; guesses: { expert: number; tally: Tally }[] };

  constructor(private readonly experts: { count: number; perToken: number }) {}

  wantsGuess(layer: number, rows: number): boolean {
    const key = this.#key(layer, rows);
    const passes = this.#fruitlessPasses.get(key) ?? 0;
    this.#fruitlessPasses.set(key, passes + 1);
    return passes < PATIENCE_PASSES || (passes + layer) % IDLE_EVERY_PASSES === 0;
  }

  /** From the guessed `ids`, best first in each row, picks up to `limit` experts to read, likeliest first. */
  choose(layer: number, ids: Float32Array, limit: number, isCached: (expert: number) => boolean): number[] {
    const { count, perToken } = this.experts;
    const key = this.#key(layer, ids.length / perToken);
    const votes = new Map<number, number>();
    ids.forEach((expert, slot) => void votes.set(expert, (votes.get(expert) ?? 0) + perToken - (slot % perToken)));
    const ranked = [...votes].sort((a, b) => b[1] - a[1]);

    // A pass with a slot for every expert needs most of them, so its guesses start out trusted.
    const prior = ids.length >= count ? 1 : 0.4;
    const tallies = this.#tallies.get(key) ?? Array.from({ length: perToken }, () => ({ right: 2 * prior, made: 2 }));
    this.#tallies.set(key, tallies);
    const guesses = ranked
      .map(([expert], place) => ({ expert, tally: tallies[Math.floor((place * perToken) / ranked.length)] }))
      .filter(({ expert }) => !isCached(expert));
    this.#open = { layer, guesses };

    const chosen: number[] = [];
    let wasteLeft = MAX_WASTE * guesses.length;
    for (const { expert, tally } of guesses) {
      const precision = tally.right / tally.made;
      wasteLeft -= 1 - precision;
      if (precision < MIN_PRECISION || wasteLeft < 0 || chosen.length === limit) break;
      chosen.push(expert);
    }
    // Guesses that are mostly right are still being measured, even if none is good enough to read yet.
    const [best] = guesses;
    if (best && best.tally.right / best.tally.made >= MIN_PRECISION) this.#fruitlessPasses.set(key, 0);
    return chosen;
  }

  /** Scores all of the last guesses, read or not, against the router's choice. */
  score(layer: number, needed: { has(expert: number): boolean }): void {
    for (const { expert, tally } of this.#open?.layer === layer ? this.#open.guesses : []) {
      tally.right = tally.right * MEMORY + Number(needed.has(expert));
      tally.made = tally.made * MEMORY + 1;
    }
    this.#open = undefined;
  }

  /** A prompt visits each layer once, so wide passes learn across layers instead. */
  #key(layer: number, rows: number): string {
    return rows === 1 ? `layer ${layer}` : `width ${Math.ceil(Math.log2(rows) / 2)}`;
  }
}
