import type { ExpertLease, ExpertPrefetch, ExpertStoreStats, TensorInfo } from "@k3-engine/expert-store";
import { RankedCache } from "@k3-engine/expert-store/internal";
import { BufferPool, type Lease, type ReadRequest, Scheduler, type Tag } from "@k3-engine/io-scheduler";
import { leaseOf } from "@k3-engine/io-scheduler/internal";
import type { Store } from "@k3-engine/moe-runtime/internal";
import type { Mirror } from "./contract.ts";
import type { Sample, Span, SyntheticPool } from "./pool.ts";

/** Serves a pool as `ExpertStore` serves a checkpoint that every drive has a copy of. */
export class PoolStore implements Store {
  readonly scheduler: Scheduler;
  readonly expertBytes: number;
  /** When an expert was last delivered. */
  landedMs = 0;
  readonly #buffers: BufferPool;
  #onBufferDropped?: (buffer: ArrayBufferLike) => void;
  /** Until `endLoading`, the trunk comes from these: nobody is timing it, and it is 112 GB. */
  #samples: Map<Sample, Lease> | undefined = new Map();
  #expertReads = 0;

  constructor(
    private readonly pool: SyntheticPool,
    private readonly mirrors: readonly Mirror[],
  ) {
    this.expertBytes = pool.expertBytes;
    const onDrop = (buffer: ArrayBuffer): void => this.#onBufferDropped?.(buffer);
    this.#buffers = new BufferPool({ commonSizes: [pool.expertBytes], onDrop });
    this.scheduler = new Scheduler({ drives: mirrors.map(({ drive }) => drive), pool: this.#buffers });
  }

  tensor(name: string): TensorInfo {
    return this.pool.tensor(name);
  }

  piecesOf(name: string): { offset: number; byteLength: number }[] {
    return this.pool.piecesOf(name);
  }

  locateExpert(): string {
    return "the rehearsal's pool";
  }

  /** Nobody replaces the pool. */
  reopenExpert(): void {}

  /** The range is at most one of `piecesOf`. */
  async readTensor(
    name: string,
    range = { offset: 0, byteLength: this.tensor(name).byteLength },
    options?: { signal?: AbortSignal },
  ): Promise<Lease> {
    if (!this.#samples) return this.scheduler.read(this.#request(this.pool.spanOfTensor(name, range)), options);
    const { sample } = this.pool.tensor(name);
    let lease = this.#samples.get(sample);
    if (!lease) {
      lease = this.#buffers.take(sample.bytes.length);
      lease.bytes.set(sample.bytes);
      this.#samples.set(sample, lease);
    }
    const shift = this.pool.shiftOf(name, range.offset);
    return leaseOf(lease.bytes.subarray(shift, shift + range.byteLength), () => {});
  }

  /** From now on streamed layers and embedding rows are read from the drives. */
  endLoading(): void {
    for (const lease of this.#samples?.values() ?? []) lease.release();
    this.#samples = undefined;
    this.releaseIdleBuffers();
  }

  readExpert(
    layer: number,
    expert: number,
    { signal, barrier }: { signal?: AbortSignal; barrier?: number } = {},
  ): Promise<ExpertLease> {
    const request = this.#request(this.pool.spanOfExpert(layer, expert), { barrier, layer, expert });
    return this.#assemble(this.scheduler.read(request, { signal }));
  }

  prefetchExpert(layer: number, expert: number, { barrier }: { barrier?: number } = {}): ExpertPrefetch {
    const request = this.#request(this.pool.spanOfExpert(layer, expert), { barrier, layer, expert });
    const prefetch = this.scheduler.prefetch(request);
    return { demand: (options) => this.#assemble(prefetch.demand(options)), cancel: () => prefetch.cancel() };
  }

  createCache<T extends { release(): void }>(capacity: number): RankedCache<T> {
    return new RankedCache(this.pool.architecture.experts.count, capacity, {
      onGrow: (roomForMore) => this.#buffers.addSpare(this.expertBytes, roomForMore),
      onHit: () => {},
      onShrink: () => this.releaseIdleBuffers(),
    });
  }

  reserveBuffers(experts: number): ArrayBuffer[] {
    return this.#buffers.reserve(experts);
  }

  releaseIdleBuffers(): void {
    this.#buffers.trim();
  }

  onBufferDropped(listener: (buffer: ArrayBufferLike) => void): void {
    this.#onBufferDropped = listener;
  }

  stats(): ExpertStoreStats {
    return {
      expertReads: this.#expertReads,
      expertBytesRead: this.#expertReads * this.expertBytes,
      drives: this.scheduler.stats().map(({ drive, bytesRead }) => ({ path: drive.name, bytesRead })),
    };
  }

  /** Of every kind, and those of wrong guesses too. */
  get bytesRead(): number {
    return this.scheduler.stats().reduce((sum, { bytesRead }) => sum + bytesRead, 0);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.endLoading();
    this.scheduler.close();
    this.#buffers.close();
  }

  #request({ offset, byteLength, checksum }: Span, tag?: Tag): ReadRequest {
    return { byteLength, checksum, tag, replicas: this.mirrors.map(({ drive, path }) => ({ drive, path, offset })) };
  }

  async #assemble(read: Promise<Lease>): Promise<ExpertLease> {
    const { bytes, release } = await read;
    this.#expertReads++;
    this.landedMs = performance.now();
    return { parts: this.pool.split(bytes), dtypes: this.pool.dtypes, release };
  }
}
