import { setImmediate } from "node:timers/promises";
import type { ExpertReadOptions } from "@k3-engine/expert-store";
import type { HostMemory } from "../compute/host-memory.ts";
import type { Queue } from "../compute/queue.ts";
import { ModelError } from "../errors.ts";
import type { Apply, Fail } from "../pass/barrier.ts";
import type { ExpertsSpec } from "../weights/model-weights.ts";
import type { Store } from "../weights/store.ts";
import { Arrival } from "./arrival.ts";
import type { HeldExpert } from "./held-expert.ts";
import type { TieredCache } from "./tiered-cache.ts";

/** So many of a layer's last reads are uploaded piece by piece. Whole experts land in bursts, which leave the bus behind. */
const UPLOADED_IN_PIECES = 16;
/** Hundreds that were read ahead are at hand at once. Recording them all would hold the event loop, and idle the drives. */
export const MOST_IN_A_TURN = 16;

export interface Sources {
  readonly spec: ExpertsSpec;
  readonly store: Store;
  readonly cache: TieredCache;
  readonly host: HostMemory;
}

/** What one barrier asks for. */
interface Order {
  readonly layer: number;
  readonly rows: number;
  /** Each expert's slots. */
  readonly needed: ReadonlyMap<number, number[]>;
  readonly queue: Queue;
  readonly apply: Apply;
  readonly fail: Fail;
}

interface Needed {
  readonly expert: number;
  readonly slots: number[];
}

type Failure = { error: unknown } | undefined;

interface Landed {
  readonly miss: Needed;
  readonly arrival: Arrival;
  readonly settle: (computed: Promise<Failure>) => void;
}

/** Brings one barrier's experts to the queue, each as soon as it is at hand. */
export class Delivery {
  readonly misses: Needed[] = [];
  /** The misses that have not been asked for, and those whose operations have not been recorded. */
  unstarted: number;
  unrecorded: number;
  onAllRecorded?: () => void;
  readonly #hits: (Needed & { readonly held: HeldExpert })[] = [];
  #hitsRecorded?: Promise<void>;
  /** The misses that wait to be recorded. */
  readonly #landed: Landed[] = [];
  #nextTurn?: Promise<void>;
  /** The misses whose reads have not ended. */
  #unread: number;

  constructor(
    private readonly sources: Sources,
    private readonly order: Order,
  ) {
    order.needed.forEach((slots, expert) => {
      const held = sources.cache.get(order.layer, expert);
      if (held) this.#hits.push({ expert, slots, held });
      else this.misses.push({ expert, slots });
    });
    this.unstarted = this.#unread = this.unrecorded = this.misses.length;
  }

  /** Calls `before`, and records the hits. If there are reads, those go out first. */
  recordHits(before: () => void): Promise<void> | undefined {
    const { layer, queue, apply } = this.order;
    const { cache } = this.sources;
    const record = (): undefined => {
      before();
      // Uploads come first, so that the hits can share their dispatches.
      const weights = this.#hits.map(({ expert, held }) => cache.weightsOf(layer, expert, held, queue));
      for (const [i, { slots }] of this.#hits.entries()) apply(weights[i], slots);
    };
    if (this.misses.length === 0) return record();
    // With hits on the host, the bus has more to do than the drives. One keeps it busy until the others are recorded.
    const first = this.#hits.find(({ held }) => cache.isOnHost(held));
    if (first) void queue.runAhead(() => cache.uploadEarly(first.held, queue));
    this.#hitsRecorded = setImmediate().then(() => void queue.runAhead(record));
    return this.#hitsRecorded;
  }

  /** Reads a miss, unless that was begun `early`. Settles when it has been computed and offered to the cache. */
  async fetch(miss: Needed, { signal, barrier }: ExpertReadOptions, early?: Promise<Arrival>): Promise<void> {
    const { layer, queue, fail } = this.order;
    const { cache, store, host } = this.sources;
    const behind = --this.unstarted;
    // The first of several lands alone, and cutting it finer would delay the start of the drives.
    const isInPieces = !early && behind < UPLOADED_IN_PIECES && (miss !== this.misses[0] || behind < 2);
    const upload = isInPieces ? cache.startUpload(queue) : undefined;
    const onPiece: ExpertReadOptions["onPiece"] =
      upload && ((run, piece, bytes) => queue.runAhead(() => upload.add(run, host.run(bytes), host.run(piece))));
    const arriving =
      early ??
      store
        .readExpert(layer, miss.expert, { signal, barrier, onPiece })
        .then((lease) => new Arrival(this.sources, lease, upload));
    // The backend works in order. So by the time that this expert has been computed and evicts a hit, that one is done.
    const [outcome] = await Promise.allSettled([arriving, this.#hitsRecorded]);
    let computed: Promise<Failure>;
    if (outcome.status === "fulfilled") {
      computed = new Promise((settle) => this.#landed.push({ miss, arrival: outcome.value, settle }));
      this.#endRead(upload !== undefined);
    } else {
      this.#endRead(false);
      upload?.slot.release();
      signal?.throwIfAborted();
      computed = queue.runAhead(() => fail(outcome.reason, miss.slots));
      this.#countRecorded();
    }
    const failure = await computed;
    if (failure) throw failure.error;
  }

  /**
   * Experts that land in one turn of the event loop share their dispatches. The last but one waits for the last if it is
   * on the GPU already: recording it would take longer than computing it, and hold up the last pieces.
   */
  #endRead(isUploaded: boolean): void {
    if (--this.#unread === 0 && !this.#nextTurn) this.#recordLanded();
    else if (!isUploaded || this.#unread > 1 || this.unstarted > 0) this.#recordSoon();
  }

  #recordSoon(): void {
    this.#nextTurn ??= setImmediate().then(() => {
      this.#nextTurn = undefined;
      this.#recordLanded();
    });
  }

  #recordLanded(): void {
    const { queue, apply } = this.order;
    const batch = this.#landed.splice(0, MOST_IN_A_TURN);
    if (batch.length === 0) return;
    const computed = queue.runAhead(() => {
      const weights = batch.map(({ arrival }) => arrival.send(queue));
      for (const [i, { miss }] of batch.entries()) apply(weights[i], miss.slots);
    });
    for (const landed of batch) landed.settle(this.#checkAndOffer(landed, computed));
    if (this.#landed.length > 0) this.#recordSoon();
  }

  async #checkAndOffer({ miss: { expert, slots }, arrival }: Landed, batch: Promise<Failure>): Promise<Failure> {
    const { layer, rows, queue, fail } = this.order;
    // The search for damage keeps a NaN from other rows. A lone row has none, so what follows the barrier starts first.
    if (rows === 1) {
      this.#countRecorded();
      await setImmediate();
    }
    const damage = await arrival.findDamage();
    const computed = damage ? queue.runAhead(() => fail(this.#refuse(expert, damage), slots)) : batch;
    if (rows > 1) this.#countRecorded();
    const failure = await computed;
    if (!failure) this.sources.cache.endHits(true);
    if (failure || damage) arrival.release();
    else arrival.offer(layer, expert);
    return failure;
  }

  #countRecorded(): void {
    if (--this.unrecorded === 0) this.onAllRecorded?.();
  }

  #refuse(expert: number, damage: string): ModelError {
    const [{ layer }, { store }] = [this.order, this.sources];
    store.reopenExpert(layer, expert);
    return new ModelError(
      `Expert ${expert} of layer ${layer} in ${store.expertFiles(layer, expert).join(" and ")} is corrupt: ` +
        `it has ${damage}. Download that file again.`,
    );
  }
}
