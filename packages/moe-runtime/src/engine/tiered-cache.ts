import type { ExpertCache, ExpertLease } from "@k3-engine/expert-store";
import type { HostMemory } from "../compute/host-memory.ts";
import type { Queue } from "../compute/queue.ts";
import { BUFFERED_EXPERTS, expertBufferBytes, type MemoryPlan } from "../memory/plan.ts";
import { sum } from "../numbers.ts";
import type { ExpertWeights } from "../pass/barrier.ts";
import type { HostExpert } from "../weights/model-weights.ts";
import type { Store } from "../weights/store.ts";
import { GpuSlots } from "./gpu-slots.ts";
import { HeldExpert } from "./held-expert.ts";
import { Upload } from "./upload.ts";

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
  /** Hits on the host whose uploads have been recorded. Those whose slots are kept move there. */
  #sentHits = new Map<HeldExpert, Upload>();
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
    const onGpu = plan.card?.cachedExperts;
    if (onGpu) this.#slots = new GpuSlots(host.backend, expertBufferBytes(store), this.#ownSpareSlots, onGpu);
  }

  get size(): number {
    return this.#ranked.size;
  }

  get hasSlots(): boolean {
    return this.#slots !== undefined;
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

  /** A hit, which stays where it is until `endHits`. */
  get(layer: number, expert: number): HeldExpert | undefined {
    const held = this.#ranked.get(layer, expert);
    this.#areHitsPending ||= held?.isCopy === false;
    return held;
  }

  /** Whether a hit has to cross the bus. */
  isOnHost({ isCopy }: HeldExpert): boolean {
    return this.hasSlots && !isCopy;
  }

  /** Sends one of a barrier's hits on the host across the bus, ahead of `note` and `weightsOf`. */
  uploadEarly(held: HeldExpert, queue: Queue): void {
    const upload = this.startUpload(queue);
    if (upload) this.#sendHit(held, upload);
  }

  /** A hit's weights. One on the host has to cross the bus to be computed, and stays there if it is busy enough. */
  weightsOf(layer: number, expert: number, held: HeldExpert, queue: Queue): ExpertWeights {
    if (held.isCopy) return held.weights;
    const early = this.#sentHits.get(held);
    const upload = early ?? this.startUpload(queue);
    if (!upload) return held.weights;
    if (this.#ranked.promote(layer, expert, !this.#hasFreeSlot)) {
      upload.slot.keep();
      if (!early) this.#sendHit(held, upload);
    } else if (!early) {
      upload.slot.release();
      return held.weights;
    }
    return upload.locate(held.weights);
  }

  #sendHit(held: HeldExpert, upload: Upload): void {
    this.#sentHits.set(held, upload);
    held.addTo(upload);
  }

  /** Says that the operations on all hits so far have ended, and whether they are known to have run. */
  endHits(haveRun: boolean): void {
    for (const [held, upload] of this.#sentHits) {
      if (haveRun && upload.slot.isKept) held.moveTo(upload);
      else upload.slot.release();
    }
    if (this.#sentHits.size > 0) this.#sentHits = new Map();
    this.#areHitsPending = false;
    this.#resize();
  }

  /** Takes a spare slot, if there is one. */
  startUpload(queue: Queue): Upload | undefined {
    const slot = this.#slots?.take();
    return slot && new Upload(slot, queue);
  }

  hold(lease: ExpertLease, matrices: HostExpert): HeldExpert {
    // A GPU's slots and wired buffers have one size, whatever they hold.
    const hasOneSize = this.hasSlots || this.#isReserved;
    const byteLength = hasOneSize ? this.store.expertBytes : sum(lease.parts.map(({ length }) => length));
    return new HeldExpert(lease, matrices, this.host, byteLength);
  }

  /** Takes an expert that has been computed, with its upload. It is kept on the GPU if that has room, or gets some. */
  offer(layer: number, expert: number, held: HeldExpert, upload?: Upload): void {
    this.#growthCredit = (this.#growthCredit % 1) + this.#growthRate;
    if (upload && this.#hasFreeSlot) held.moveTo(upload);
    // Without a slot it could evict a copy, and leave the host with more than its share.
    if (this.#slots && !upload) held.release();
    else this.#ranked.offer(layer, expert, held, this.#growthCredit >= 1);
    if (!upload || held.isCopy) return;
    if (this.#hasFreeSlot && this.has(layer, expert)) held.moveTo(upload);
    else upload.slot.release();
  }

  /**
   * Between passes, gives `experts` of the planned cache to something else: of the GPU's share, if it has its own. A
   * negative number adds to the cache.
   */
  lend(experts: number): void {
    if (experts === this.#lent) return;
    this.#lent = experts;
    if (this.#slots) {
      this.#slots.capacity = (this.plan.card?.cachedExperts ?? 0) - experts;
      this.#ranked.limit(this.#slots.capacity, true);
      this.#slots.trim();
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

  /** Within a pass, turns slots of the GPU's share into spare ones, until there are so many. */
  borrowSlots(spare: number): void {
    const slots = this.#slots;
    const more = slots && Math.min(Math.max(spare, this.#ownSpareSlots) - slots.spare, slots.capacity);
    if (!more) return;
    slots.spare += more;
    slots.capacity -= more;
    this.#ranked.limit(slots.capacity, true);
    this.#resize();
  }

  /** Wires all the buffers that experts will be read into. It happens once: those that are given up later stay unwired. */
  async wire(): Promise<void> {
    this.#isReserved = true;
    this.host.wire(this.#reserve());
    await this.host.backend.run([]);
  }

  get #ownSpareSlots(): number {
    return Math.min(this.plan.bufferedExperts, BUFFERED_EXPERTS);
  }

  get #hasFreeSlot(): boolean {
    return this.#slots?.isFull === false;
  }

  get #hostShare(): number {
    const { cachedExperts, card } = this.plan;
    return Math.max(0, cachedExperts - (card ? card.cachedExperts : this.#lent) - this.#yielded);
  }

  #resize(): void {
    const onHost = Math.max(0, this.#hostShare - this.#borrowed);
    const capacity = onHost + (this.#slots?.capacity ?? 0);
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
    this.#slots?.trim(0);
  }
}
