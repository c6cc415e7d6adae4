import type { ExpertCache, ExpertLease, ExpertPrefetch } from "@k3-engine/expert-store";
import type { Trace } from "@k3-engine/io-scheduler/instruments";
import { FORMATS, type Weights } from "@k3-engine/kernels";
import type { HostMemory } from "../compute/host-memory.ts";
import type { Queue } from "../compute/queue.ts";
import { forEachLimited } from "../concurrency.ts";
import { ModelError } from "../errors.ts";
import { expertBufferBytes, type MemoryPlan } from "../memory/plan.ts";
import { sum } from "../numbers.ts";
import type { Apply, ExpertWeights, Fail, Supply } from "../pass/barrier.ts";
import type { ExpertsSpec, HostExpert } from "../weights/model-weights.ts";
import type { Store } from "../weights/store.ts";
import { CardSlots } from "./card-slots.ts";
import { LookAhead } from "./look-ahead.ts";

interface Held {
  readonly weights: ExpertWeights;
  readonly byteLength: number;
  readonly isCopy: boolean;
  release(): void;
}

/** Gets each layer's experts to the barrier: from the cache, from reads begun on a guess, or from the drives. */
export class ExpertSupply implements Supply, Disposable {
  readonly cache: ExpertCache<Held>;
  readonly stats = { cacheHits: 0, lookAhead: { guessed: 0, right: 0 } };
  /** From each barrier's first read until its last expert has landed, in all. */
  readSeconds = 0;
  /** In experts of the largest size. The cache itself counts bytes. */
  cacheCapacity: number;
  idle: Promise<void> = Promise.resolve();
  readonly #lookAhead: LookAhead;
  readonly #prefetches = new Map<number, ExpertPrefetch>();
  /** Numbers the barriers, for traces. */
  #barrier = 0;
  readonly #slots?: CardSlots;
  #lent = 0;
  #yielded = 0;
  /** Hits have been recorded and may not have run, so their buffers must not be freed. */
  #areHitsPending = false;
  #isReserved = false;

  constructor(
    private readonly spec: ExpertsSpec,
    private readonly plan: Pick<MemoryPlan, "bufferedExperts" | "cachedExperts" | "card">,
    private readonly store: Store,
    private readonly host: HostMemory,
    private readonly trace?: Trace,
  ) {
    this.cacheCapacity = plan.cachedExperts;
    this.cache = store.createCache(plan.cachedExperts * store.expertBytes);
    if (plan.card?.cachedExperts) {
      // With a spare slot for each read buffer, the host never has to hold more than its share of the cache.
      this.#slots = new CardSlots(host, expertBufferBytes(store), plan.card.cachedExperts + plan.bufferedExperts);
    }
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

  async deliver(layer: number, ids: Float32Array, queue: Queue, apply: Apply, fail: Fail): Promise<void> {
    const { signal } = queue;
    const barrier = this.#barrier++;
    const startMs = performance.now();
    const rows = ids.length / this.spec.perToken;
    const needed = slotsByExpert(ids);
    this.#lookAhead.score(layer, needed);
    this.#cancelGuesses(needed);
    this.#onHitsDone();
    this.cache.note(layer, ids, rows);

    // Hits are recorded before any read lands, and the backend works in order. So by the time that a landed expert
    // has been computed and evicts one, that one's work is done.
    const misses: [expert: number, slots: number[]][] = [];
    for (const [expert, slots] of needed) {
      const hit = this.cache.get(layer, expert);
      if (hit) apply(hit.weights, slots);
      else misses.push([expert, slots]);
    }
    this.#areHitsPending = misses.length < needed.size;
    this.stats.cacheHits += needed.size - misses.length;
    this.stats.lookAhead.right += this.#prefetches.size;

    // Guesses hold buffers already. Then the busiest experts, so that little compute is left when the last one lands.
    const isGuessed = (expert: number): number => Number(this.#prefetches.has(expert));
    misses.sort((a, b) => isGuessed(b[0]) - isGuessed(a[0]) || b[1].length - a[1].length);
    let onAllRecorded: () => void;
    const allRecorded = new Promise<void>((resolve) => {
      onAllRecorded = resolve;
    });
    let unrecorded = misses.length;
    const limit = this.plan.bufferedExperts;
    const readStartMs = performance.now();
    const allComputed = forEachLimited(misses, { limit, signal }, async ([expert, slots], signal) => {
      const prefetch = this.#prefetches.get(expert);
      this.#prefetches.delete(expert);
      const read = prefetch?.demand({ signal }) ?? this.store.readExpert(layer, expert, { signal, barrier });
      const lease = await read.catch((error) => {
        signal.throwIfAborted();
        fail(error, slots);
        if (--unrecorded === 0) onAllRecorded();
      });
      if (!lease) return;
      let held: Held | undefined;
      let isSound = false;
      try {
        const matrices = this.spec.assemble(lease.parts, lease.dtypes);
        held = this.#hold(lease, matrices, queue);
        apply(held.weights, slots);
        // The scan takes half as long as an upload to a GPU, so it runs beside that.
        queue.submit();
        const damage = this.#damageOf(matrices, layer, expert);
        if (damage) fail(damage, slots);
        if (--unrecorded === 0) onAllRecorded();
        await queue.finish();
        isSound = !damage;
      } finally {
        if (!isSound) await queue.settle();
        if (!held || held.isCopy) lease.release();
        if (!isSound) held?.release();
      }
      if (isSound) this.cache.offer(layer, expert, held);
      if (this.#barrier === barrier + 1) this.#onHitsDone();
    });
    // The model goes on recording while the last experts compute.
    this.idle = allComputed.then(() =>
      this.trace?.span("barrier", startMs, performance.now(), { barrier, layer, rows }),
    );
    this.idle.catch(() => {});
    await Promise.race([allRecorded, allComputed]);
    if (misses.length > 0) this.readSeconds += (performance.now() - readStartMs) / 1000;
  }

  /** Waits for the pass's last delivery, whether or not it fails. */
  async endPass(): Promise<void> {
    await this.idle.catch(() => {});
    this.idle = Promise.resolve();
    this.#cancelGuesses();
    this.#onHitsDone();
  }

  /** Drops the reads begun on a guess, but for those in `needed`. */
  #cancelGuesses(needed?: ReadonlyMap<number, unknown>): void {
    for (const [expert, prefetch] of this.#prefetches) {
      if (needed?.has(expert)) continue;
      prefetch.cancel();
      this.#prefetches.delete(expert);
    }
  }

  /** Gives `experts` of the planned cache to something else: of the card's share, if there is a card. */
  lend(experts: number): void {
    const { card, bufferedExperts } = this.plan;
    if (experts === this.#lent) return;
    this.#lent = experts;
    if (card && this.#slots) {
      this.cache.limitCopies(card.cachedExperts - experts);
      this.#slots.capacity = card.cachedExperts - experts + bufferedExperts;
    }
    this.#resize();
  }

  /** Leaves `bytes` of the host's share of the cache to other programs, as soon as no operation needs them. */
  yield(bytes: number): void {
    const hostExperts = this.plan.cachedExperts - (this.plan.card?.cachedExperts ?? 0);
    this.#yielded = Math.min(hostExperts, Math.ceil(bytes / expertBufferBytes(this.store)));
    if (!this.#areHitsPending) this.#resize();
  }

  /** Wires all the buffers that experts will be read into. It happens once: those that are given up later stay unwired. */
  async wire(): Promise<void> {
    this.#isReserved = true;
    this.host.wire(this.#reserve());
    await this.host.backend.run([]);
  }

  #onHitsDone(): void {
    this.#areHitsPending = false;
    this.#resize();
  }

  #resize(): void {
    const capacity = Math.max(0, this.plan.cachedExperts - this.#lent - this.#yielded);
    if (capacity === this.cacheCapacity) return;
    this.cacheCapacity = capacity;
    this.cache.capacity = capacity * this.store.expertBytes;
    if (this.#isReserved) this.#reserve();
  }

  #reserve(): ArrayBuffer[] {
    return this.store.reserveBuffers?.(this.cacheCapacity + this.plan.bufferedExperts) ?? [];
  }

  #damageOf(matrices: HostExpert, layer: number, expert: number): ModelError | undefined {
    for (const { format, values, scales = values } of Object.values(matrices)) {
      const fault = FORMATS[format].findFault?.(values, scales);
      if (fault) {
        this.store.reopenExpert(layer, expert);
        return new ModelError(
          `Expert ${expert} of layer ${layer} in ${this.store.locateExpert(layer, expert)} is corrupt: ` +
            `it has ${fault}. Download that file again.`,
        );
      }
    }
    return undefined;
  }

  #hold(lease: ExpertLease, matrices: HostExpert, queue: Queue): Held {
    const copy = this.#slots?.copy(lease.parts, queue);
    const place = copy ?? this.host;
    const placed = Object.entries(matrices).map(([role, { values, scales, ...shape }]): [string, Weights] => [
      role,
      { ...shape, values: place.address(values), scales: scales && place.address(scales) },
    ]);
    const weights = Object.fromEntries(placed) as ExpertWeights;
    // A GPU's slots and wired buffers have one size, whatever they hold.
    const hasSlot = this.#slots !== undefined || this.#isReserved;
    const byteLength = hasSlot ? this.store.expertBytes : sum(lease.parts.map(({ length }) => length));
    return { weights, byteLength, isCopy: copy !== undefined, release: (copy ?? lease).release };
  }

  [Symbol.dispose](): void {
    this.cache.capacity = 0;
    if (this.#slots) this.#slots.capacity = 0;
  }
}

function slotsByExpert(ids: Float32Array): Map<number, number[]> {
  const slots = new Map<number, number[]>();
  ids.forEach((expert, slot) => {
    if (!slots.get(expert)?.push(slot)) slots.set(expert, [slot]);
  });
  return slots;
}
