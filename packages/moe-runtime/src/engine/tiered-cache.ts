import type { ExpertCache, ExpertLease } from "@k3-engine/expert-store";
import type { HostMemory } from "../compute/host-memory.ts";
import type { Queue } from "../compute/queue.ts";
import { expertBufferBytes, type MemoryPlan } from "../memory/plan.ts";
import { sum } from "../numbers.ts";
import type { ExpertWeights } from "../pass/barrier.ts";
import type { HostExpert } from "../weights/model-weights.ts";
import type { Store } from "../weights/store.ts";
import { GpuSlots } from "./gpu-slots.ts";
import { HeldExpert } from "./held-expert.ts";

export type CachePlan = Pick<MemoryPlan, "bufferedExperts" | "cachedExperts" | "card">;

/**
 * The experts that stay in memory: in read buffers and, on a GPU with memory of its own, in slots there. One ranking
 * says which stay.
 */
export class TieredCache implements Disposable {
  /** In experts of the largest size, as are the three below. The ranking itself counts bytes. */
  capacity: number;
  #lent = 0;
  #yielded = 0;
  #borrowed = 0;
  readonly #ranked: ExpertCache<HeldExpert>;
  readonly #slots?: GpuSlots;
  /** Experts that have a slot and are not in the cache yet. */
  #uploading = 0;
  /** Hits have been recorded and may not have run, so their buffers must not be freed. */
  #areHitsPending = false;
  #isReserved = false;
  /** The share of landing experts that may add to the cache's memory, and how far it is to the next that may. */
  #growthRate = 1;
  #growthCredit = 0;

  constructor(
    private readonly plan: CachePlan,
    private readonly store: Store,
    private readonly host: HostMemory,
  ) {
    this.capacity = plan.cachedExperts;
    this.#ranked = store.createCache(plan.cachedExperts * store.expertBytes);
    if (plan.card?.cachedExperts) this.#slots = new GpuSlots(host.backend, expertBufferBytes(store), this.#slotCount);
  }

  get size(): number {
    return this.#ranked.size;
  }

  has(layer: number, expert: number): boolean {
    return this.#ranked.has(layer, expert);
  }

  /**
   * `passExperts` is about how many the whole pass needs. Touching and pinning fresh memory is slower than reading, so a
   * pass that needs more than the cache holds spreads its growth over all layers, where other reads hide it.
   */
  note(layer: number, ids: Float32Array, rows: number, passExperts: number): void {
    this.#ranked.note(layer, ids, rows);
    this.#growthRate = Math.min(1, this.capacity / passExperts);
  }

  /** The weights of a hit, which last until `endHits`. */
  get(layer: number, expert: number): ExpertWeights | undefined {
    const held = this.#ranked.get(layer, expert);
    this.#areHitsPending ||= held?.isCopy === false;
    return held?.weights;
  }

  /** Says that the operations on all hits so far have ended. */
  endHits(): void {
    this.#areHitsPending = false;
    this.#resize();
  }

  /**
   * Takes an expert that has landed. It has to cross the bus to be computed, so it goes to a slot if there is one. Once
   * `queue` has stopped, `settle` offers it to the cache or gives its memory back.
   */
  hold(
    layer: number,
    expert: number,
    lease: ExpertLease,
    matrices: HostExpert,
    queue: Queue,
  ): { weights: ExpertWeights; settle(isSound: boolean): void } {
    // A GPU's slots and wired buffers have one size, whatever they hold.
    const hasOneSize = this.#slots !== undefined || this.#isReserved;
    const byteLength = hasOneSize ? this.store.expertBytes : sum(lease.parts.map(({ length }) => length));
    const held = new HeldExpert(lease, matrices, this.host, byteLength);
    // With more uploads than spare slots, the host would be left with more than its share of the cache.
    const canUpload = this.#uploading < this.plan.bufferedExperts;
    const slot = canUpload ? this.#slots?.take(1) : undefined;
    const readBuffers = slot && held.moveTo(slot, queue);
    if (slot) this.#uploading++;
    const settle = (isSound: boolean): void => {
      readBuffers?.release();
      if (slot) this.#uploading--;
      this.#growthCredit = (this.#growthCredit % 1) + this.#growthRate;
      if (isSound && canUpload) this.#ranked.offer(layer, expert, held, this.#growthCredit >= 1);
      else held.release();
    };
    return { weights: held.weights, settle };
  }

  /**
   * Between passes, gives `experts` of the planned cache to something else: of the GPU's share, if it has its own. A
   * negative number adds to the cache.
   */
  lend(experts: number): void {
    if (experts === this.#lent) return;
    this.#lent = experts;
    if (this.#slots) {
      this.#ranked.limit(this.#slotCount - this.plan.bufferedExperts, true);
      this.#slots.capacity = this.#slotCount;
    }
    this.#resize();
  }

  /** Leaves `bytes` of the host's share to other programs, as soon as no operation needs them. */
  yield(bytes: number): void {
    this.#yielded = Math.ceil(bytes / expertBufferBytes(this.store));
    if (!this.#areHitsPending) this.#resize();
  }

  /** Turns up to `experts` of the host's share into read buffers, in place of any before, and returns how many. */
  borrow(experts: number): number {
    const before = this.#borrowed;
    this.#borrowed = Math.max(0, Math.min(experts, this.#hostShare));
    this.#resize();
    if (this.#borrowed < before) this.store.releaseIdleBuffers();
    return this.#borrowed;
  }

  /** Wires all the buffers that experts will be read into. It happens once: those that are given up later stay unwired. */
  async wire(): Promise<void> {
    this.#isReserved = true;
    this.host.wire(this.#reserve());
    await this.host.backend.run([]);
  }

  /** With a spare slot for each read buffer, the host never has to hold more than its share of the cache. */
  get #slotCount(): number {
    return (this.plan.card?.cachedExperts ?? 0) - this.#lent + this.plan.bufferedExperts;
  }

  get #hostShare(): number {
    const { cachedExperts, card } = this.plan;
    return Math.max(0, cachedExperts - (card ? card.cachedExperts : this.#lent) - this.#yielded);
  }

  #resize(): void {
    const onHost = Math.max(0, this.#hostShare - this.#borrowed);
    const capacity = onHost + (this.#slots ? this.#slotCount - this.plan.bufferedExperts : 0);
    if (capacity === this.capacity) return;
    const isShrinking = capacity < this.capacity;
    if (isShrinking && this.#slots) this.#ranked.limit(onHost, false);
    this.capacity = capacity;
    this.#ranked.capacity = capacity * this.store.expertBytes;
    if (this.#isReserved) this.#reserve();
    else if (isShrinking) this.store.releaseIdleBuffers();
  }

  #reserve(): ArrayBuffer[] {
    return this.store.reserveBuffers(this.#hostShare + this.plan.bufferedExperts);
  }

  [Symbol.dispose](): void {
    this.#ranked.capacity = 0;
    if (this.#slots) this.#slots.capacity = 0;
  }
}
