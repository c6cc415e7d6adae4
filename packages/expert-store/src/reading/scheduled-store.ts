import { BufferPool, type Drive, Scheduler } from "@k3-engine/io-scheduler";
import { type Cached, type ExpertCache, RankedCache } from "./expert-cache.ts";
import type { ExpertStoreStats } from "./expert-store.ts";

/** What a store does whatever its weights are: it reads from its drives into pooled buffers, and caches experts there. */
export class ScheduledStore {
  readonly scheduler: Scheduler;
  protected readonly buffers: BufferPool;
  protected readonly counts = { expertReads: 0, expertBytesRead: 0 };
  /** Hears of each read buffer that will not be used again. */
  onBufferDropped?: (buffer: ArrayBufferLike) => void;
  protected onCacheHit?(layer: number, expert: number): void;

  /** `runSizes` are those of the reads of one expert. */
  constructor(
    drives: readonly Drive[],
    private readonly runSizes: readonly number[],
    private readonly expertsPerLayer: number,
  ) {
    this.buffers = new BufferPool({ commonSizes: runSizes, onDrop: (buffer) => this.onBufferDropped?.(buffer) });
    this.scheduler = new Scheduler({ drives, pool: this.buffers });
  }

  createCache<T extends Cached>(capacity: number): ExpertCache<T> {
    const largest = Math.max(...this.runSizes);
    return new RankedCache(this.expertsPerLayer, capacity, {
      onGrow: (roomForMore) => this.buffers.addSpare(largest, roomForMore),
      onHit: (layer, expert) => this.onCacheHit?.(layer, expert),
      onShrink: () => this.releaseIdleBuffers(),
    });
  }

  /** Gives read buffers that are not in use back to the system. */
  releaseIdleBuffers(): void {
    this.buffers.trim();
  }

  /** Holds read buffers for this many experts, idle or not, and returns those that are new. */
  reserveBuffers(experts: number): ArrayBuffer[] {
    return this.buffers.reserve(experts);
  }

  stats(): ExpertStoreStats {
    const drives = this.scheduler.stats().map(({ drive, bytesRead }) => ({ path: drive.name, bytesRead }));
    return { ...this.counts, drives };
  }

  async close(): Promise<void> {
    this.scheduler.close();
    this.buffers.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
