import { setImmediate } from "node:timers/promises";
import type { Trace } from "@k3-engine/io-scheduler/instruments";
import type { HostMemory } from "../compute/host-memory.ts";
import type { Queue } from "../compute/queue.ts";
import { forEachLimited } from "../concurrency.ts";
import { readAheadExperts } from "../memory/plan.ts";
import type { Apply, Fail, Supply } from "../pass/barrier.ts";
import type { ExpertsSpec } from "../weights/model-weights.ts";
import type { Store } from "../weights/store.ts";
import { Delivery, type Sources } from "./delivery.ts";
import { EarlyReads } from "./early-reads.ts";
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
  readonly #sources: Sources;
  readonly #early: EarlyReads;
  /** The layer that is being read ahead without a guess. */
  #aheadLayer?: number;
  /** Numbers the barriers, for traces. */
  #barrier = 0;

  constructor(
    private readonly spec: ExpertsSpec,
    private readonly plan: CachePlan,
    store: Store,
    host: HostMemory,
    private readonly trace?: Trace,
  ) {
    this.cache = new TieredCache(plan, store, host);
    this.#sources = { spec, store, cache: this.cache, host };
    this.#early = new EarlyReads(this.#sources);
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
    const barrier = this.#barrier++;
    const startMs = performance.now();
    const rows = ids.length / spec.perToken;
    const needed = slotsByExpert(ids);
    this.#early.cancel(needed);
    cache.endHits(true);
    const ahead = readAheadExperts(spec.count, rows);
    const limit = plan.bufferedExperts + cache.borrow(ahead - plan.bufferedExperts);
    cache.borrowSlots(Math.min(limit, ahead));

    const delivery = new Delivery(this.#sources, { layer, rows, needed, queue, apply, fail });
    const { misses } = delivery;
    this.stats.cacheHits += needed.size - misses.length;
    this.stats.lookAhead.right += this.#early.size;
    const hitsRecorded = delivery.recordHits(() => {
      this.#lookAhead.score(layer, needed);
      cache.note(layer, ids, rows, rows > 1 ? needed.size * spec.layers.length : 1);
    });

    // Prefetches hold buffers already. Then the busiest experts, so that little compute is left when the last one lands.
    const isPrefetched = (expert: number): number => Number(this.#early.has(expert));
    misses.sort((a, b) => isPrefetched(b.expert) - isPrefetched(a.expert) || b.slots.length - a.slots.length);
    const readAhead = this.#planReadAhead(layer, needed.size, ahead);
    const readStartMs = performance.now();
    const allRecorded = new Promise<void>((resolve) => {
      delivery.onAllRecorded = (): void => {
        this.readSeconds += (performance.now() - readStartMs) / 1000;
        resolve();
      };
    });
    let unfinished = misses.length;
    // No sooner, since `#early` holds one layer's reads at a time.
    const passBuffersOn = (): void => {
      if (delivery.unstarted === 0) readAhead(limit - unfinished);
    };
    const allComputed = forEachLimited(misses, { limit, signal: queue.signal }, async (miss, signal) => {
      await delivery.fetch(miss, { signal, barrier }, this.#early.take(miss.expert, signal));
      unfinished--;
      passBuffersOn();
    });
    passBuffersOn();
    this.idle = allComputed
      .finally(() => hitsRecorded)
      .then(() => {
        this.trace?.span("barrier", startMs, performance.now(), { barrier, layer, rows });
        if (this.#aheadLayer !== undefined && cache.hasSlots) void this.#early.upload(queue);
      });
    this.idle.catch(() => {});
    await hitsRecorded;
    // The model now records what follows the barrier. That takes a while, so the drives get their next pieces first.
    if (delivery.unrecorded > 0) await setImmediate();
    if (delivery.unrecorded > 0) queue.hold(Promise.race([allRecorded, allComputed]));
  }

  /** Waits for the pass's last delivery, whether or not it fails. */
  async endPass(): Promise<void> {
    await this.idle.catch(() => {});
    this.idle = Promise.resolve();
    this.#aheadLayer = undefined;
    this.#early.cancel();
    this.cache.endHits(false);
    this.cache.borrow(0);
    this.cache.borrowSlots(0);
  }

  /** Returns a function that starts reads of the next layer's experts, until they have so many buffers in all. */
  #planReadAhead(layer: number, neededCount: number, ahead: number): (buffers: number) => void {
    const { count, layers } = this.spec;
    const isWorthIt = ahead > 0 && neededCount >= NEARLY_ALL * count;
    const next = isWorthIt ? layers[layers.indexOf(layer) + 1] : undefined;
    this.#aheadLayer = next;
    if (next === undefined) return () => {};
    const uncached = [...Array(count).keys()].filter((expert) => !this.cache.has(next, expert));
    return (buffers) => this.#prefetch(next, uncached.splice(0, buffers - this.#early.size));
  }

  #prefetch(layer: number, experts: readonly number[]): void {
    for (const expert of experts) this.#early.start(layer, expert, this.#barrier);
    this.stats.lookAhead.guessed += experts.length;
  }

  [Symbol.dispose](): void {
    this.cache[Symbol.dispose]();
  }
}

function slotsByExpert(ids: Float32Array): Map<number, number[]> {
  const slots = new Map<number, number[]>();
  for (let slot = 0; slot < ids.length; slot++) {
    // As an integer, it is a much quicker key.
    const expert = ids[slot] | 0;
    if (!slots.get(expert)?.push(slot)) slots.set(expert, [slot]);
  }
  return slots;
}
