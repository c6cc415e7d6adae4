import { setImmediate } from "node:timers/promises";
import type { ExpertLease, ExpertPrefetch, ExpertReadOptions } from "@k3-engine/expert-store";
import { FORMATS } from "@k3-engine/kernels";
import type { HostMemory } from "../compute/host-memory.ts";
import type { Queue } from "../compute/queue.ts";
import { ModelError } from "../errors.ts";
import type { Apply, Fail } from "../pass/barrier.ts";
import type { ExpertsSpec, HostExpert } from "../weights/model-weights.ts";
import type { Store } from "../weights/store.ts";
import type { HeldExpert } from "./held-expert.ts";
import type { TieredCache } from "./tiered-cache.ts";
import type { Upload } from "./upload.ts";

/** How many of a layer's last reads are uploaded piece by piece. Those before them cross the bus in the drives' time. */
const UPLOADED_IN_PIECES = 2;
/** Hundreds that were read ahead are at hand at once. Recording them all would hold the event loop, and idle the drives. */
const MOST_IN_A_TURN = 16;

interface Sources {
  readonly spec: ExpertsSpec;
  readonly store: Store;
  readonly cache: TieredCache;
  readonly host: HostMemory;
}

interface Needed {
  readonly expert: number;
  readonly slots: number[];
}

type Failure = { error: unknown } | undefined;

/** Brings one barrier's experts to the queue, each as soon as it is at hand. */
export class Delivery {
  readonly hits: (Needed & { readonly held: HeldExpert })[] = [];
  readonly misses: Needed[] = [];
  /** The misses that have not been asked for, and those whose operations have not been recorded. */
  unstarted: number;
  unrecorded: number;
  onAllRecorded?: () => void;
  readonly #isOneRow: boolean;
  readonly #hasHitsOnHost: boolean;
  #hitsRecorded?: Promise<void>;
  /** Records the hits, unless that has happened. */
  #recordHitsNow?: () => void;
  /** The misses that have landed since the event loop was last given a turn. */
  #inThisTurn = 0;
  #turnEnd?: Promise<void>;

  constructor(
    private readonly sources: Sources,
    private readonly layer: number,
    slotsByExpert: ReadonlyMap<number, number[]>,
    private readonly queue: Queue,
    private readonly apply: Apply,
    private readonly fail: Fail,
  ) {
    let slotCount = 0;
    slotsByExpert.forEach((slots, expert) => {
      slotCount += slots.length;
      const held = sources.cache.get(layer, expert);
      if (held) this.hits.push({ expert, slots, held });
      else this.misses.push({ expert, slots });
    });
    this.#isOneRow = slotCount === sources.spec.perToken;
    this.#hasHitsOnHost = this.hits.some(({ held }) => sources.cache.isOnHost(held));
    this.unstarted = this.unrecorded = this.misses.length;
  }

  /** Calls `before`, and records the hits. If there are reads, those go out first. */
  recordHits(before: () => void): Promise<void> | undefined {
    const { hits, layer, queue } = this;
    const record = (): undefined => {
      before();
      // Uploads come first, so that the hits can share their dispatches.
      const weights = hits.map(({ expert, held }) => this.sources.cache.weightsOf(layer, expert, held, queue));
      for (const [i, { slots }] of hits.entries()) this.apply(weights[i], slots);
    };
    if (this.misses.length === 0) return record();
    this.#hitsRecorded = new Promise((resolve) => {
      this.#recordHitsNow = (): void => {
        this.#recordHitsNow = undefined;
        void queue.runAhead(record);
        resolve();
      };
    });
    void setImmediate().then(() => this.#recordHitsNow?.());
    return this.#hitsRecorded;
  }

  /** Reads a miss, or takes over its prefetch. Settles when it has been computed and offered to the cache. */
  async fetch(miss: Needed, { signal, barrier }: ExpertReadOptions, prefetch?: ExpertPrefetch): Promise<void> {
    const { queue } = this;
    const { cache, store, host } = this.sources;
    const upload = --this.unstarted < UPLOADED_IN_PIECES && !prefetch ? cache.startUpload(queue) : undefined;
    const onPiece: ExpertReadOptions["onPiece"] =
      upload && ((run, piece, bytes) => queue.runAhead(() => upload.add(run, host.run(bytes), host.run(piece))));
    const read =
      prefetch?.demand({ signal }) ?? store.readExpert(this.layer, miss.expert, { signal, barrier, onPiece });
    // With hits on the host, the bus has more to do than the drives. So it starts once they have a first read.
    if (this.#hasHitsOnHost) this.#recordHitsNow?.();
    // The backend works in order. So by the time that this expert has been computed and evicts a hit, that one is done.
    const [outcome] = await Promise.allSettled([read, this.#hitsRecorded]);
    while (++this.#inThisTurn > MOST_IN_A_TURN) await this.#nextTurn();
    let computed: Promise<Failure>;
    if (outcome.status === "fulfilled") {
      computed = this.#compute(miss, outcome.value, upload);
    } else {
      upload?.slot.release();
      signal?.throwIfAborted();
      computed = queue.runAhead(() => this.fail(outcome.reason, miss.slots));
    }
    if (--this.unrecorded === 0) this.onAllRecorded?.();
    const failure = await computed;
    if (failure) throw failure.error;
  }

  #nextTurn(): Promise<void> {
    this.#turnEnd ??= setImmediate().then(() => {
      this.#inThisTurn = 0;
      this.#turnEnd = undefined;
    });
    return this.#turnEnd;
  }

  /** Records all of its operations before its first wait. With `upload`, its pieces are in a slot already. */
  async #compute({ expert, slots }: Needed, lease: ExpertLease, upload?: Upload): Promise<Failure> {
    const { queue } = this;
    const { spec, cache } = this.sources;
    let matrices: HostExpert | undefined;
    let held: HeldExpert | undefined;
    let computed = queue.runAhead(() => {
      matrices = spec.assemble(lease.parts, lease.dtypes);
      held = cache.hold(lease, matrices);
      if (!upload) {
        upload = cache.startUpload(queue);
        if (upload) held.addTo(upload);
      }
      this.apply(upload?.locate(held.weights) ?? held.weights, slots);
    });
    // The scan keeps a NaN from other rows, so it runs beside the upload and the kernels. A lone row need not wait for it.
    if (this.#isOneRow) await computed;
    const damage = matrices && this.#damageOf(matrices, expert);
    if (damage) computed = queue.runAhead(() => this.fail(damage, slots));
    const failure = await computed;
    if (!failure) cache.endHits(true);
    if (held && !failure && !damage) {
      cache.offer(this.layer, expert, held, upload);
    } else {
      lease.release();
      upload?.slot.release();
    }
    return failure;
  }

  #damageOf(matrices: HostExpert, expert: number): ModelError | undefined {
    const { layer } = this;
    const { store } = this.sources;
    for (const { format, values, scales = values } of Object.values(matrices)) {
      const fault = FORMATS[format].findFault?.(values, scales);
      if (fault) {
        store.reopenExpert(layer, expert);
        return new ModelError(
          `Expert ${expert} of layer ${layer} in ${store.expertFiles(layer, expert).join(" and ")} is corrupt: ` +
            `it has ${fault}. Download that file again.`,
        );
      }
    }
    return undefined;
  }
}
