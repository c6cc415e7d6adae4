import {
  BufferPool,
  deviceOf,
  type Extent,
  hasAddon,
  type Lease,
  ReadError,
  type ReadRequest,
  type Replica,
  Scheduler,
  type Tag,
} from "@k3-engine/io-scheduler";
import { CheckpointError } from "./checkpoint-error.ts";
import { describeRead, warnOfFaults } from "./drive-warnings.ts";
import { type Cached, ExpertCache } from "./expert-cache.ts";
import type { Run } from "./expert-table.ts";
import { pieceBytes, type Table, type Unit } from "./placement/inventory.ts";
import { Survey } from "./placement/survey.ts";
import { UseRecorder } from "./placement/use.ts";
import type { StoreLayout } from "./source.ts";
import type { TensorInfo } from "./tensor.ts";

export interface ExpertStoreOptions extends StoreLayout {
  /** Folders with copies or with further shards, beside those that `place` has remembered. */
  drives?: readonly string[];
  /** An existing folder for files that the caller derives from the checkpoint, to read with `readOwnFile`. */
  ownFolder?: string;
  /** Told of drives that are absent, fail or recover, of bad copies, and of missing checksums. */
  onWarning?(message: string): void;
}

export interface ExpertLease {
  /** In the order of `ExpertLayout.parts()`. */
  readonly parts: Uint8Array[];
  release(): void;
}

/** A read of an expert that may turn out not to be needed. Call exactly one of its methods. */
export interface ExpertPrefetch {
  demand(options?: ReadOptions): Promise<ExpertLease>;
  cancel(): void;
}

export interface ExpertStoreStats {
  /** Experts read completely. */
  expertReads: number;
  expertBytesRead: number;
  /** Experts and other tensors together. `path` is the first folder in use on the drive. */
  drives: { path: string; bytesRead: number }[];
}

interface ReadOptions {
  signal?: AbortSignal;
}

const ROWS_IN_FLIGHT = 256;

/** Reads a checkpoint's tensors and experts from all their copies, past the page cache, and checks them. */
export class ExpertStore implements AsyncDisposable {
  /** For monitors and traces. */
  readonly scheduler: Scheduler;
  readonly #survey: Survey;
  readonly #use: UseRecorder;
  readonly #pool?: BufferPool;
  /** The reads of one expert. */
  readonly #runSizes: number[];
  #onBufferDropped?: (buffer: ArrayBufferLike) => void;
  #expertReads = 0;
  #expertBytesRead = 0;
  #disposed = false;

  private constructor(survey: Survey, warn: (message: string) => void, ownFolder?: string) {
    this.#survey = survey;
    this.#use = new UseRecorder(survey.record, survey.inventory.expertCount, warn);
    this.#runSizes =
      survey.inventory.expertCount > 0 ? survey.inventory.unitsOfExpert(0).map((unit) => unit.byteLength) : [];
    const onDrop = (buffer: ArrayBuffer): void => this.#onBufferDropped?.(buffer);
    this.#pool = hasAddon() ? new BufferPool({ commonSizes: this.#runSizes, onDrop }) : undefined;
    this.scheduler = new Scheduler({ drives: survey.devices.drives, pool: this.#pool });
    warnOfFaults(this.scheduler, warn, ownFolder);
  }

  /** Checks every tensor and expert as `Checkpoint.open` does, and finds their copies and checksums. */
  static async open(folder: string, options: ExpertStoreOptions): Promise<ExpertStore> {
    const { drives = [], onWarning: warn = (): void => {} } = options;
    const survey = await Survey.open(folder, options, { drives, warn });
    if (options.ownFolder) survey.devices.add(options.ownFolder, await deviceOf(options.ownFolder), options.ownFolder);
    const missing = survey.checksums.missingCount;
    if (missing > 0) {
      const extent = missing === survey.inventory.checksumCount ? "has no checksums" : "has only some of its checksums";
      warn(`${folder} ${extent}, so damaged weights can go unnoticed. Run \`k3 verify\` on it to record them.`);
    }
    return new ExpertStore(survey, warn, options.ownFolder);
  }

  /** Names these weights, whatever folder they lie in. It is found by sampling, and survives local damage. */
  get identity(): string {
    return this.#survey.record.id;
  }

  /** The size of one expert; of the largest, if they differ. */
  get expertBytes(): number {
    return this.#survey.source.experts.largestBytes;
  }

  tensor(name: string): TensorInfo {
    const tensor = this.#survey.source.tensors.get(name);
    if (!tensor) throw new RangeError(`Expected one of the tensors that the store was opened with, got ${name}.`);
    return tensor;
  }

  /** The checkpoint's file that holds an expert, for messages. */
  locateExpert(layer: number, expert: number): string {
    return this.expertFiles(layer, expert).join(" and ");
  }

  /** The checkpoint's files that hold an expert. */
  expertFiles(layer: number, expert: number): string[] {
    return [...new Set(this.#survey.source.experts.runs(layer, expert).map((run) => run.path))];
  }

  /** A tensor as ranges of whole rows, about 8 MiB each, that `readTensor` checks against their checksums. */
  piecesOf(name: string): { offset: number; byteLength: number }[] {
    const tensor = this.tensor(name);
    const step = pieceBytes(tensor);
    return Array.from({ length: Math.ceil(tensor.byteLength / step) }, (_, i) => ({
      offset: i * step,
      byteLength: Math.min(step, tensor.byteLength - i * step),
    }));
  }

  /**
   * Reads a tensor, or a range of its bytes. One of `piecesOf` is checked. So are whole rows of a table, which may also
   * come from a mirror.
   */
  async readTensor(
    name: string,
    range?: { offset: number; byteLength: number },
    { signal }: ReadOptions = {},
  ): Promise<Lease> {
    const tensor = this.tensor(name);
    const { offset, byteLength } = range ?? { offset: 0, byteLength: tensor.byteLength };
    const areSizes = [offset, byteLength].every((value) => Number.isInteger(value) && value >= 0);
    if (!areSizes || offset + byteLength > tensor.byteLength) {
      throw new RangeError(
        `Expected a range inside the ${tensor.byteLength} bytes of ${name}, got ${byteLength} bytes at ${offset}.`,
      );
    }
    this.#expectOpen();
    const table = this.#survey.inventory.tables.get(name);
    if (table && offset % table.rowBytes === 0 && byteLength % table.rowBytes === 0) {
      return this.#readRows(table, offset / table.rowBytes, byteLength / table.rowBytes, signal);
    }
    const unit = this.#survey.inventory.trunkUnits.get(name)?.[offset / pieceBytes(tensor)];
    const checksum = unit?.byteLength === byteLength ? this.#survey.checksums.get(unit.firstChecksum) : undefined;
    const replica = { drive: this.#survey.devices.of(tensor.path), path: tensor.path, offset: tensor.offset + offset };
    return this.#explain(this.scheduler.read({ byteLength, replicas: [replica], checksum }, { signal }), name);
  }

  /** Reads and checks bytes of a file in `ownFolder`. Rejects with the scheduler's `ReadError`. */
  readOwnFile(
    { path, offset, ...range }: Extent & { byteLength: number; checksum: number },
    options?: ReadOptions,
  ): Promise<Lease> {
    return this.scheduler.read(
      { ...range, replicas: [{ drive: this.#survey.devices.of(path), path, offset }] },
      options,
    );
  }

  /** Reads an expert: one read for each run of adjacent parts. Reads that are waited for together share a `barrier`. */
  async readExpert(
    layer: number,
    expert: number,
    { signal, barrier }: ReadOptions & { barrier?: number } = {},
  ): Promise<ExpertLease> {
    const { runs, requests } = this.#expertRequests({ barrier, layer, expert });
    const reads = requests.map((request) => this.scheduler.read(request, { signal }));
    return this.#assemble(layer, expert, runs, reads);
  }

  /** Starts to read an expert with the time that other reads leave. */
  prefetchExpert(layer: number, expert: number, { barrier }: { barrier?: number } = {}): ExpertPrefetch {
    const { runs, requests } = this.#expertRequests({ barrier, layer, expert });
    const prefetches = requests.map((request) => this.scheduler.prefetch(request));
    return {
      demand: async (options) => {
        const reads = prefetches.map((prefetch) => prefetch.demand(options));
        return this.#assemble(layer, expert, runs, reads);
      },
      cancel: (): void => {
        for (const prefetch of prefetches) prefetch.cancel();
      },
    };
  }

  /** A cache for values that hold this store's leases. Its hits count as use, for `place`. */
  createCache<T extends Cached>(capacity: number): ExpertCache<T> {
    const { inventory } = this.#survey;
    const largest = Math.max(...this.#runSizes);
    const cache: ExpertCache<T> = new ExpertCache(inventory.expertsPerLayer, capacity, {
      onGrow: () => this.#pool?.addSpare(largest, cache.capacity - cache.size),
      onHit: (layer, expert) => this.#use.count(inventory.expertIndex(layer, expert)),
      onShrink: () => this.releaseIdleBuffers(),
    });
    return cache;
  }

  /** Gives read buffers that are not in use back to the system. */
  releaseIdleBuffers(): void {
    this.#pool?.trim();
  }

  /** Sets the one listener that hears of each read buffer that will not be used again. */
  onBufferDropped(listener: (buffer: ArrayBufferLike) => void): void {
    this.#onBufferDropped = listener;
  }

  stats(): ExpertStoreStats {
    return {
      expertReads: this.#expertReads,
      expertBytesRead: this.#expertBytesRead,
      drives: this.scheduler.stats().map(({ drive, bytesRead }) => ({ path: drive.name, bytesRead })),
    };
  }

  /** Rejects the open reads, and waits for no drive. Leases stay valid until they are released. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#disposed) return;
    this.#disposed = true;
    this.scheduler.close();
    this.#pool?.close();
    this.#survey.devices.close();
    await this.#use.close();
  }

  #expectOpen(): void {
    if (this.#disposed) throw new Error(`Cannot read from ${this.#survey.folder}: the store is disposed.`);
  }

  #expertRequests(tag: Tag & { layer: number; expert: number }): { runs: Run[]; requests: ReadRequest[] } {
    this.#expectOpen();
    const { source, inventory } = this.#survey;
    const runs = source.experts.runs(tag.layer, tag.expert);
    const units = inventory.unitsOfExpert(inventory.expertIndex(tag.layer, tag.expert));
    return { runs, requests: units.map((unit) => this.#request(unit, 0, tag)) };
  }

  #request(unit: Unit, row: number, tag?: Tag): ReadRequest {
    const { checksums, devices } = this.#survey;
    const replicas = this.#survey
      .copiesOf(unit)
      .map(({ path, offset }): Replica => ({ drive: devices.of(path), path, offset: offset + row * unit.rowBytes }));
    return { byteLength: unit.rowBytes, replicas, checksum: checksums.get(unit.firstChecksum + row), tag };
  }

  async #readRows(table: Table, first: number, count: number, signal: AbortSignal | undefined): Promise<Lease> {
    const readRow = (row: number): Promise<Lease> => {
      const request = this.#request(table.units[Math.floor(row / table.rowsPerUnit)], row % table.rowsPerUnit);
      return this.#explain(this.scheduler.read(request, { signal }), `row ${row} of ${table.name}`);
    };
    if (count === 1) return readRow(first);
    const byteLength = count * table.rowBytes;
    const whole = this.#pool?.take(byteLength) ?? { bytes: new Uint8Array(byteLength), release: (): void => {} };
    try {
      for (let done = 0; done < count; done += ROWS_IN_FLIGHT) {
        const length = Math.min(ROWS_IN_FLIGHT, count - done);
        const leases = await allOrNone(Array.from({ length }, (_, i) => readRow(first + done + i)));
        for (const [i, lease] of leases.entries()) {
          whole.bytes.set(lease.bytes, (done + i) * table.rowBytes);
          lease.release();
        }
      }
    } catch (error) {
      whole.release();
      throw error;
    }
    return whole;
  }

  async #assemble(layer: number, expert: number, runs: Run[], reads: Promise<Lease>[]): Promise<ExpertLease> {
    this.#use.count(this.#survey.inventory.expertIndex(layer, expert));
    const leases = await this.#explain(allOrNone(reads), describeRead({ layer, expert }, ""));
    const parts: Uint8Array[] = [];
    for (const [rank, run] of runs.entries()) {
      for (const { index, start, byteLength } of run.parts) {
        parts[index] = leases[rank].bytes.subarray(start, start + byteLength);
      }
      this.#expertBytesRead += run.byteLength;
    }
    this.#expertReads++;
    const release = (): void => {
      for (const lease of leases) lease.release();
    };
    return { parts, release };
  }

  async #explain<T>(read: Promise<T>, what: string): Promise<T> {
    try {
      return await read;
    } catch (cause) {
      if (!(cause instanceof ReadError) || this.#disposed) throw cause;
      throw new CheckpointError(
        `Found no good copy of ${what}.\n${cause.message}\n` +
          "Check that the drive is connected. If it is, run `k3 verify` on this model, " +
          "and download the files that it names again.",
        { cause },
      );
    }
  }
}

async function allOrNone(reads: Promise<Lease>[]): Promise<Lease[]> {
  const results = await Promise.allSettled(reads);
  const leases = results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
  const failure = results.find((result) => result.status === "rejected");
  if (!failure) return leases;
  for (const lease of leases) lease.release();
  throw failure.reason;
}
