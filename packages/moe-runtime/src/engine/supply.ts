import { setImmediate } from "node:timers/promises";
import type { ExpertLease, ExpertPrefetch } from "@k3-engine/expert-store";
import type { Trace } from "@k3-engine/io-scheduler/instruments";
import { FORMATS } from "@k3-engine/kernels";
import type { HostMemory } from "../compute/host-memory.ts";
import type { Queue } from "../compute/queue.ts";
import { forEachLimited } from "../concurrency.ts";
import { ModelError } from "../errors.ts";
import { readAheadExperts } from "../memory/plan.ts";
import type { Apply, Fail, Supply } from "../pass/barrier.ts";
import type { ExpertsSpec, HostExpert } from "../weights/model-weights.ts";
import type { Store } from "../weights/store.ts";
import { LookAhead } from "./look-ahead.ts";
import { type CachePlan, TieredCache } from "./tiered-cache.ts";

/** A long prompt that needs this share of one layer's experts is taken to need all of the next layer's. */
const NEARLY_ALL = 0.9;

/** Gets each layer's experts to the barrier: from the cache, from reads begun ahead, or from the drives. */
export class ExpertSupply implements Supply, Disposable {
  readonly cache: TieredCache;
  readonly stats = { cacheHits: 0, lookAhead: { guessed: 0, right: 0 } };
  /** From each barrier's first read until its last expert has landed, in all. */
  readSeconds = 0;
  idle: Promise<void> = Promise.resolve();
  readonly #lookAhead: LookAhead;
  readonly #prefetches = new Map<number, ExpertPrefetch>();
  /** The layer that is being read ahead without a guess. */
  #aheadLayer?: number;
  /** Numbers the barriers, for traces. */
  #barrier = 0;

  constructor(
    private readonly spec: ExpertsSpec,
    private readonly plan: CachePlan,
    private readonly store: Store,
    host: HostMemory,
    private readonly trace?: Trace,
  ) {
    this.cache = new TieredCache(plan, store, host);
    this.#lookAhead = new LookAhead(spec);
  }

  wantsGuess(layer: number, rows: number): boolean {
    return layer !== this.#aheadLayer && this.#lookAhead.wantsGuess(layer, rows);
  }

  guess(layer: number, ids: Float32Array): void {
    const isCached = (expert: number): boolean => this.cache.has(layer, expert);
    this.#prefetch(layer, this.#lookAhead.choose(layer, ids, this.plan.bufferedExperts, isCached));
  }

  async deliver(layer: number, ids: Float32Array, queue: Queue, apply: Apply, fail: Fail): Promise<void> {
    const { cache, spec, plan } = this;
    const { signal } = queue;
    const barrier = this.#barrier++;
    const startMs = performance.now();
    const rows = ids.length / spec.perToken;
    const needed = slotsByExpert(ids);
    this.#lookAhead.score(layer, needed);
    this.#cancelPrefetches(needed);
    cache.endHits();
    const limit = plan.bufferedExperts + cache.borrow(readAheadExperts(spec.count, rows) - plan.bufferedExperts);
    cache.note(layer, ids, rows, rows > 1 ? needed.size * spec.layers.length : 1);

    // Hits are recorded before any read lands, and the backend works in order. So by the time that a landed expert
    // has been computed and evicts one, that one's work is done.
    const misses: [expert: number, slots: number[]][] = [];
    for (const [expert, slots] of needed) {
      const weights = cache.get(layer, expert);
      if (weights) apply(weights, slots);
      else misses.push([expert, slots]);
    }
    this.stats.cacheHits += needed.size - misses.length;
    this.stats.lookAhead.right += this.#prefetches.size;

    // Prefetches hold buffers already. Then the busiest experts, so that little compute is left when the last one lands.
    const isPrefetched = (expert: number): number => Number(this.#prefetches.has(expert));
    misses.sort((a, b) => isPrefetched(b[0]) - isPrefetched(a[0]) || b[1].length - a[1].length);
    const readAhead = this.#planReadAhead(layer, needed.size, rows);
    let onAllRecorded: () => void;
    const allRecorded = new Promise<void>((resolve) => {
      onAllRecorded = resolve;
    });
    let [unstarted, unrecorded] = [misses.length, misses.length];
    const readStartMs = performance.now();
    const onRecorded = (): void => {
      if (--unrecorded > 0) return;
      this.readSeconds += (performance.now() - readStartMs) / 1000;
      onAllRecorded();
    };
    const allComputed = forEachLimited(misses, { limit, signal }, async ([expert, slots], signal) => {
      unstarted--;
      const prefetch = this.#prefetches.get(expert);
      this.#prefetches.delete(expert);
      const read = prefetch?.demand({ signal }) ?? this.store.readExpert(layer, expert, { signal, barrier });
      const failure = await read.then(
        (lease) => this.#compute({ layer, expert, slots, lease }, queue, apply, fail, onRecorded),
        (error) => {
          signal.throwIfAborted();
          const zeroed = queue.runAhead(() => fail(error, slots));
          onRecorded();
          return zeroed;
        },
      );
      if (failure) throw failure.error;
      if (this.#barrier === barrier + 1) cache.endHits();
      if (unstarted === 0) readAhead(1);
    });
    if (unstarted === 0) readAhead(limit - misses.length);
    this.idle = allComputed.then(() =>
      this.trace?.span("barrier", startMs, performance.now(), { barrier, layer, rows }),
    );
    this.idle.catch(() => {});
    // The reads go out first, and the model records what needs none of them.
    if (misses.length > 0) await setImmediate();
    if (unrecorded > 0) queue.hold(Promise.race([allRecorded, allComputed]));
  }

  /** Applies an expert that has landed, and then offers it to the cache. */
  async #compute(
    { layer, expert, slots, lease }: { layer: number; expert: number; slots: number[]; lease: ExpertLease },
    queue: Queue,
    apply: Apply,
    fail: Fail,
    onRecorded: () => void,
  ): Promise<{ error: unknown } | undefined> {
    let settle = (_isSound: boolean): void => lease.release();
    let matrices: HostExpert | undefined;
    let computed = queue.runAhead(() => {
      matrices = this.spec.assemble(lease.parts, lease.dtypes);
      const held = this.cache.hold(layer, expert, lease, matrices, queue);
      settle = held.settle;
      apply(held.weights, slots);
    });
    // The scan takes half as long as an upload to a GPU, so it runs beside that.
    const damage = matrices && this.#damageOf(matrices, layer, expert);
    if (damage) computed = queue.runAhead(() => fail(damage, slots));
    onRecorded();
    const failure = await computed;
    settle(!failure && !damage);
    return failure;
  }

  /** Waits for the pass's last delivery, whether or not it fails. */
  async endPass(): Promise<void> {
    await this.idle.catch(() => {});
    this.idle = Promise.resolve();
    this.#aheadLayer = undefined;
    this.#cancelPrefetches();
    this.cache.endHits();
    this.cache.borrow(0);
  }

  /** Returns a function that gives buffers, which this layer no longer needs, to reads of the next layer's experts. */
  #planReadAhead(layer: number, neededCount: number, rows: number): (buffers: number) => void {
    const { count, layers } = this.spec;
    const isWorthIt = readAheadExperts(count, rows) > 0 && neededCount >= NEARLY_ALL * count;
    const next = isWorthIt ? layers[layers.indexOf(layer) + 1] : undefined;
    this.#aheadLayer = next;
    if (next === undefined) return () => {};
    const uncached = [...Array(count).keys()].filter((expert) => !this.cache.has(next, expert));
    return (buffers) => this.#prefetch(next, uncached.splice(0, buffers));
  }

  #prefetch(layer: number, experts: readonly number[]): void {
    for (const expert of experts) {
      this.#prefetches.set(expert, this.store.prefetchExpert(layer, expert, { barrier: this.#barrier }));
      this.stats.lookAhead.guessed++;
    }
  }

  /** Drops the reads begun ahead, but for those in `needed`. */
  #cancelPrefetches(needed?: ReadonlyMap<number, unknown>): void {
    for (const [expert, prefetch] of this.#prefetches) {
      if (needed?.has(expert)) continue;
      prefetch.cancel();
      this.#prefetches.delete(expert);
    }
  }

  #damageOf(matrices: HostExpert, layer: number, expert: number): ModelError | undefined {
    for (const { format, values, scales = values } of Object.values(matrices)) {
      const fault = FORMATS[format].findFault?.(values, scales);
      if (fault) {
        this.store.reopenExpert(layer, expert);
        return new ModelError(
          `Expert ${expert} of layer ${layer} in ${this.store.expertFiles(layer, expert).join(" and ")} is corrupt: ` +
            `it has ${fault}. Download that file again.`,
        );
      }
    }
    return undefined;
  }

  [Symbol.dispose](): void {
    this.cache[Symbol.dispose]();
  }
}

function slotsByExpert(ids: Float32Array): Map<number, number[]> {
  const slots = new Map<number, number[]>();
  ids.forEach((expert, slot) => {
    if (!slots.get(expert)?.push(slot)) slots.set(expert, [slot]);
  });
  return slots;
}
