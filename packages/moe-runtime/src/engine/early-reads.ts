import { setImmediate } from "node:timers/promises";
import type { ExpertPrefetch } from "@k3-engine/expert-store";
import type { Queue } from "../compute/queue.ts";
import { Arrival } from "./arrival.ts";
import { MOST_IN_A_TURN, type Sources } from "./delivery.ts";

interface EarlyRead {
  readonly prefetch: ExpertPrefetch;
  /** Once it has been demanded. */
  arrival?: Promise<Arrival>;
}

/** The reads of a layer's experts that were begun before its routes were known. */
export class EarlyReads {
  readonly #reads = new Map<number, EarlyRead>();
  /** Counts the calls of `cancel`, each of which ends `upload`. */
  #round = 0;

  constructor(private readonly sources: Sources) {}

  get size(): number {
    return this.#reads.size;
  }

  has(expert: number): boolean {
    return this.#reads.has(expert);
  }

  start(layer: number, expert: number, barrier: number): void {
    this.#reads.set(expert, { prefetch: this.sources.store.prefetchExpert(layer, expert, { barrier }) });
  }

  take(expert: number, signal?: AbortSignal): Promise<Arrival> | undefined {
    const read = this.#reads.get(expert);
    this.#reads.delete(expert);
    return read && this.#demand(read, signal);
  }

  /** Sends them to the GPU as they land, while it computes the layer's attention. A failure shows in `take`. */
  async upload(queue: Queue): Promise<void> {
    const round = this.#round;
    const arrivals = [...this.#reads.values()].map((read) => this.#demand(read, queue.signal).catch(() => undefined));
    while (arrivals.length > 0) {
      const [landed] = await Promise.all([Promise.all(arrivals.splice(0, MOST_IN_A_TURN)), setImmediate()]);
      if (round !== this.#round) return;
      void queue.runAhead(() => {
        for (const arrival of landed) arrival?.send(queue);
      });
      for (const arrival of landed) void arrival?.findDamage();
    }
  }

  /** Drops all but those in `needed`. */
  cancel(needed?: ReadonlyMap<number, unknown>): void {
    this.#round++;
    for (const [expert, { prefetch, arrival }] of this.#reads) {
      if (needed?.has(expert)) continue;
      if (arrival) arrival.then((landed) => landed.release()).catch(() => {});
      else prefetch.cancel();
      this.#reads.delete(expert);
    }
  }

  #demand(read: EarlyRead, signal?: AbortSignal): Promise<Arrival> {
    read.arrival ??= read.prefetch.demand({ signal }).then((lease) => new Arrival(this.sources, lease));
    return read.arrival;
  }
}
