import type { ExpertLease } from "@k3-engine/expert-store";
import type { Queue } from "../compute/queue.ts";
import type { ExpertWeights } from "../pass/barrier.ts";
import { findDamage } from "../weights/damage.ts";
import type { ExpertsSpec, HostExpert } from "../weights/model-weights.ts";
import type { HeldExpert } from "./held-expert.ts";
import type { TieredCache } from "./tiered-cache.ts";
import type { Upload } from "./upload.ts";

/** An expert that has been read, until the cache takes it or it is released. */
export class Arrival {
  #matrices?: HostExpert;
  #held?: HeldExpert;
  #damage?: Promise<string | undefined>;

  /** With `upload`, its pieces are in a slot already. */
  constructor(
    private readonly sources: { readonly spec: ExpertsSpec; readonly cache: TieredCache },
    private readonly lease: ExpertLease,
    private upload?: Upload,
  ) {}

  /** Records its upload, unless it has one or no slot is free, and returns the weights to compute with. */
  send(queue: Queue): ExpertWeights {
    const { spec, cache } = this.sources;
    this.#matrices ??= spec.assemble(this.lease.parts, this.lease.dtypes);
    this.#held ??= cache.hold(this.lease, this.#matrices);
    if (!this.upload) {
      this.upload = cache.startUpload(queue);
      if (this.upload) this.#held.addTo(this.upload);
    }
    return this.upload?.locate(this.#held.weights) ?? this.#held.weights;
  }

  /** Searches once, after `send`. */
  findDamage(): Promise<string | undefined> | undefined {
    this.#damage ??= this.#matrices && findDamage(this.#matrices);
    return this.#damage;
  }

  /** For one that is sound, once it has been computed. */
  offer(layer: number, expert: number): void {
    this.sources.cache.offer(layer, expert, this.#held as HeldExpert, this.upload);
  }

  release(): void {
    this.lease.release();
    this.upload?.slot.release();
  }
}
