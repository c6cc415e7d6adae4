import type { ExpertLease, ExpertPrefetch, ExpertReadOptions, TensorInfo } from "@k3-engine/expert-store";
import { rangesOf, ScheduledStore } from "@k3-engine/expert-store/internal";
import type { Lease, ReadRequest, Tag } from "@k3-engine/io-scheduler";
import { leaseOf } from "@k3-engine/io-scheduler/internal";
import type { Store } from "@k3-engine/moe-runtime/internal";
import type { Mirror } from "./contract.ts";
import { pieceBytesOf, type Sample, type Span, type SyntheticPool } from "./pool.ts";

/** Serves a pool as `ExpertStore` serves a checkpoint that every drive has a copy of. */
export class PoolStore extends ScheduledStore implements Store {
  readonly expertBytes: number;
  /** When an expert was last delivered. */
  landedMs = 0;

  /** Until `endLoading`, the trunk comes from these, since loading its 112 GB is not what is timed. */
  #samples: Map<Sample, Lease> | undefined = new Map();

  constructor(
    private readonly pool: SyntheticPool,
    private readonly mirrors: readonly Mirror[],
  ) {
    const drives = mirrors.map(({ drive }) => drive);
    super(drives, [pool.expertBytes], pool.architecture.experts.count);
    this.expertBytes = pool.expertBytes;
  }

  tensor(name: string): TensorInfo {
    return this.pool.tensor(name);
  }

  piecesOf(name: string): { offset: number; byteLength: number }[] {
    const tensor = this.pool.tensor(name);
    return rangesOf(tensor.byteLength, pieceBytesOf(tensor));
  }

  expertFiles(): string[] {
    return ["the rehearsal's pool"];
  }

  /** The pool's files are never replaced, so none needs opening again. */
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
      lease = this.buffers.take(sample.bytes.length);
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
    { signal, barrier, onPiece }: ExpertReadOptions = {},
  ): Promise<ExpertLease> {
    const request = this.#request(this.pool.spanOfExpert(layer, expert), { barrier, layer, expert });
    return this.#assemble(this.scheduler.read(request, { signal, onPiece: onPiece?.bind(undefined, 0) }));
  }

  prefetchExpert(layer: number, expert: number, { barrier }: { barrier?: number } = {}): ExpertPrefetch {
    const request = this.#request(this.pool.spanOfExpert(layer, expert), { barrier, layer, expert });
    const prefetch = this.scheduler.prefetch(request);
    return { demand: (options) => this.#assemble(prefetch.demand(options)), cancel: () => prefetch.cancel() };
  }

  /** Of every kind, and those of wrong guesses too. */
  get bytesRead(): number {
    return this.scheduler.stats().reduce((sum, { bytesRead }) => sum + bytesRead, 0);
  }

  override close(): Promise<void> {
    this.endLoading();
    return super.close();
  }

  #request({ offset, byteLength, checksum }: Span, tag?: Tag): ReadRequest {
    return { byteLength, checksum, tag, replicas: this.mirrors.map(({ drive, path }) => ({ drive, path, offset })) };
  }

  async #assemble(read: Promise<Lease>): Promise<ExpertLease> {
    const { bytes, release } = await read;
    this.counts.expertReads++;
    this.counts.expertBytesRead += this.expertBytes;
    this.landedMs = performance.now();
    return { parts: this.pool.split(bytes), dtypes: this.pool.dtypes, release };
  }
}
