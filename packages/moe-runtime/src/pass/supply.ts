import type { ExpertCache, ExpertLease, ExpertPrefetch } from "@k3-engine/expert-store";
import type { Trace } from "@k3-engine/io-scheduler";
import type { Weights } from "@k3-engine/kernels";
import type { HostMemory } from "../compute/host-memory.ts";
import { forEachLimited } from "../concurrency.ts";
import { ModelError } from "../errors.ts";
import type { MemoryPlan } from "../memory/plan.ts";
import type { ExpertsSpec, HostWeights } from "../models/architecture.ts";
import type { Store } from "../weights/store.ts";
import type { ExpertWeights, Supply } from "./barrier.ts";
import { LookAhead } from "./look-ahead.ts";

/** MXFP4's code for "not a number". No released expert has it. */
const NAN_SCALE = 255;

interface Held {
  readonly weights: ExpertWeights;
  release(): void;
}

/** Gets each layer's experts to the barrier: from the cache, from reads begun on a guess, or from the drives. */
export class ExpertSupply implements Supply, Disposable {
  readonly cache: ExpertCache<Held>;
  readonly stats = { cacheHits: 0, lookAhead: { guessed: 0, right: 0 } };
  readonly #lookAhead: LookAhead;
  readonly #prefetches = new Map<number, ExpertPrefetch>();
  /** Numbers the barriers, for traces. */
  #barrier = 0;

  constructor(
    private readonly spec: ExpertsSpec,
    private readonly plan: Pick<MemoryPlan, "bufferedExperts" | "cachedExperts">,
    private readonly store: Store,
    private readonly host: HostMemory,
    private readonly trace?: Trace,
  ) {
    this.cache = store.createCache(plan.cachedExperts);
    this.#lookAhead = new LookAhead(spec);
  }

  wantsGuess(layer: number, rows: number): boolean {
    return this.#lookAhead.wantsGuess(layer, rows);
  }

  guess(layer: number, ids: Float32Array): void {
    const isCached = (expert: number): boolean => this.cache.has(layer, expert);
    for (const expert of this.#lookAhead.choose(layer, ids, this.plan.bufferedExperts, isCached)) {
      this.#prefetches.set(expert, this.store.prefetchExpert(layer, expert, { barrier: this.#barrier }));
      this.stats.lookAhead.guessed++;
    }
  }

  async deliver(
    layer: number,
    ids: Float32Array,
    { signal, apply, finish }: Parameters<Supply["deliver"]>[2],
  ): Promise<void> {
    const barrier = this.#barrier++;
    const startMs = performance.now();
    const rows = ids.length / this.spec.perToken;
    const needed = slotsByExpert(ids);
    this.#lookAhead.score(layer, needed);
    this.cancelGuesses(needed);
    this.cache.note(layer, ids, rows);

    // Hits are recorded before any read lands, and the backend works in order. So by the time that a landed expert
    // has been computed and evicts one, that one's work is done.
    const misses: [expert: number, slots: number[]][] = [];
    for (const [expert, slots] of needed) {
      const hit = this.cache.get(layer, expert);
      if (hit) apply(hit.weights, slots);
      else misses.push([expert, slots]);
    }
    this.stats.cacheHits += needed.size - misses.length;
    this.stats.lookAhead.right += this.#prefetches.size;

    // Guesses hold buffers already. Then the busiest experts, so that little compute is left when the last one lands.
    const isGuessed = (expert: number): number => Number(this.#prefetches.has(expert));
    misses.sort((a, b) => isGuessed(b[0]) - isGuessed(a[0]) || b[1].length - a[1].length);
    await forEachLimited(misses, { limit: this.plan.bufferedExperts, signal }, async ([expert, slots], signal) => {
      const prefetch = this.#prefetches.get(expert);
      this.#prefetches.delete(expert);
      const lease = await (prefetch?.demand({ signal }) ?? this.store.readExpert(layer, expert, { signal, barrier }));
      let held: Held;
      try {
        held = this.#hold(lease, layer, expert);
        apply(held.weights, slots);
        await finish();
      } catch (error) {
        lease.release();
        throw error;
      }
      this.cache.offer(layer, expert, held);
    });
    this.trace?.span("barrier", startMs, performance.now(), { barrier, layer, rows });
  }

  /** Drops the reads begun on a guess, but for those in `needed`. */
  cancelGuesses(needed?: ReadonlyMap<number, unknown>): void {
    for (const [expert, prefetch] of this.#prefetches) {
      if (needed?.has(expert)) continue;
      prefetch.cancel();
      this.#prefetches.delete(expert);
    }
  }

  #hold(lease: ExpertLease, layer: number, expert: number): Held {
    const onBackend = ({ values, scales, ...shape }: HostWeights): Weights => {
      if (scales && Buffer.from(scales.buffer, scales.byteOffset, scales.byteLength).includes(NAN_SCALE)) {
        throw new ModelError(
          `Expert ${expert} of layer ${layer} in ${this.store.locateExpert(layer, expert)} is corrupt: ` +
            `it has the scale byte ${NAN_SCALE}, which is not a number. Download that file again.`,
        );
      }
      return { ...shape, values: this.host.address(values), scales: scales && this.host.address(scales) };
    };
    const { gate, up, down } = this.spec.assemble(lease.parts);
    return { weights: { gate: onBackend(gate), up: onBackend(up), down: onBackend(down) }, release: lease.release };
  }

  [Symbol.dispose](): void {
    this.cache.capacity = 0;
  }
}

function slotsByExpert(ids: Float32Array): Map<number, number[]> {
  const slots = new Map<number, number[]>();
  ids.forEach((expert, slot) => {
    if (!slots.get(expert)?.push(slot)) slots.set(expert, [slot]);
  });
  return slots;
}
