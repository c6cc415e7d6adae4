import {
  deviceOf,
  type Extent,
  type Lease,
  ReadError,
  type ReadRequest,
  type Replica,
  type Tag,
} from "@k3-engine/io-scheduler";
import { leaseOf } from "@k3-engine/io-scheduler/internal";
import type { Run } from "../checkpoint/expert-table.ts";
import type { TensorInfo } from "../checkpoint/tensor.ts";
import { CheckpointError, ExpertReadError } from "../checkpoint-error.ts";
import { bytesIn, pieceBytes, rangesOf, type Table, type Unit } from "../survey/inventory.ts";
import { Survey } from "../survey/survey.ts";
import { UseRecorder } from "../survey/use.ts";
import { describeRead, warnOfFaults } from "./drive-warnings.ts";
import type {
  ExpertLease,
  ExpertPrefetch,
  ExpertReadOptions,
  ExpertStore,
  ExpertStoreOptions,
  ReadOptions,
} from "./expert-store.ts";
import { allOrNone, joinReads } from "./leases.ts";
import { ScheduledStore } from "./scheduled-store.ts";

export interface EngineStoreOptions extends ExpertStoreOptions {
  /** An existing folder for files that the caller derives from the checkpoint, to read with `readOwnFile`. */
  ownFolder?: string;
  /** The `drives` need not hold anything of this layout. */
  mayBeEmpty?: boolean;
}

/** Checks every tensor and expert of the layout against the checkpoint, and finds their copies and checksums. */
export function openStore(folder: string, options: ExpertStoreOptions): Promise<ExpertStore> {
  return EngineStore.open(folder, options);
}

/** Missing checksums are not worth a warning for a toy, which is fetched again in a moment. */
const MAX_TOY_BYTES = 50e6;
/** A smaller piece of a tensor costs more to schedule than to copy. */
const LEAST_PIECE_BYTES = 2 ** 20;

/** The store, with the further members that k3's runtime needs. */
export class EngineStore extends ScheduledStore implements ExpertStore {
  readonly #survey: Survey;
  readonly #use: UseRecorder;
  #disposed = false;

  private constructor(survey: Survey, warn: (message: string) => void, ownFolder?: string) {
    const { devices, inventory } = survey;
    const runSizes = inventory.expertCount > 0 ? inventory.unitsOfExpert(0).map((unit) => unit.byteLength) : [];
    super(devices.drives, runSizes, inventory.expertsPerLayer);
    this.#survey = survey;
    this.#use = new UseRecorder(survey.recognition, inventory.expertCount, warn);
    warnOfFaults(this.scheduler, warn, ownFolder);
  }

  static async open(folder: string, options: EngineStoreOptions): Promise<EngineStore> {
    const { drives = [], onWarning: warn = (): void => {} } = options;
    const survey = await Survey.open(folder, options, { drives, warn, mayBeEmpty: options.mayBeEmpty });
    if (options.ownFolder) survey.devices.add(options.ownFolder, await deviceOf(options.ownFolder), options.ownFolder);
    const change = survey.describeChange();
    if (change) warn(change);
    const missing = survey.checksums.missingCount;
    if (missing > 0 && bytesIn(survey.inventory.units) > MAX_TOY_BYTES) {
      const extent = missing === survey.inventory.units.length ? "has no checksums" : "has only some of its checksums";
      warn(`${folder} ${extent}, so damaged weights can go unnoticed. Run \`k3 verify\` on it to record them.`);
    }
    return new EngineStore(survey, warn, options.ownFolder);
  }

  get identity(): string {
    return this.#survey.identity;
  }

  /** The name that version 1 of the stored formats gave these weights, unless it is known to be another model's. */
  get formerIdentity(): string | undefined {
    return this.#survey.recognition.formerIdentity;
  }

  /** The tensors that the checkpoint lists and the layout does not ask for. */
  get unusedTensors(): readonly string[] {
    return this.#survey.source.unusedTensors;
  }

  get expertBytes(): number {
    return this.#survey.source.experts.largestBytes;
  }

  tensor(name: string): TensorInfo {
    const tensor = this.#survey.source.tensors.get(name);
    if (!tensor) throw new RangeError(`Expected one of the tensors that the store was opened with, got ${name}.`);
    return tensor;
  }

  /** The checkpoint's files that hold an expert. */
  expertFiles(layer: number, expert: number): string[] {
    return [...new Set(this.#survey.source.experts.runs(layer, expert).map((run) => run.path))];
  }

  piecesOf(name: string): { offset: number; byteLength: number }[] {
    const tensor = this.tensor(name);
    // A piece that spanned a table's units would have to be copied together.
    const unitBytes = this.#survey.inventory.tables.get(name)?.units[0].byteLength ?? 0;
    return rangesOf(
      tensor.byteLength,
      Math.min(pieceBytes(tensor), unitBytes < LEAST_PIECE_BYTES ? Infinity : unitBytes),
    );
  }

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
    if (table && byteLength > 0) return this.#readTable(table, offset, byteLength, signal);
    const unit = this.#survey.inventory.trunkUnits.get(name)?.[offset / pieceBytes(tensor)];
    const checksum = unit?.byteLength === byteLength ? this.#survey.checksums.get(unit) : undefined;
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

  async readExpert(
    layer: number,
    expert: number,
    { signal, barrier, onPiece }: ExpertReadOptions = {},
  ): Promise<ExpertLease> {
    const { runs, requests } = this.#expertRequests({ barrier, layer, expert });
    const reads = requests.map((request, run) =>
      this.scheduler.read(request, { signal, onPiece: onPiece?.bind(undefined, run) }),
    );
    return this.#assemble(layer, expert, runs, reads);
  }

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

  protected override onCacheHit(layer: number, expert: number): void {
    this.#use.count(this.#survey.inventory.expertIndex(layer, expert));
  }

  /** Later reads open the expert's files again. For a caller that has found its bytes wrong. */
  reopenExpert(layer: number, expert: number): void {
    for (const path of this.expertFiles(layer, expert)) this.scheduler.reopen(path);
  }

  override async close(): Promise<void> {
    if (this.#disposed) return;
    this.#disposed = true;
    await super.close();
    this.#survey.devices.close();
    await this.#use.close();
  }

  #expectOpen(): void {
    if (this.#disposed) throw new Error(`Cannot read from ${this.#survey.folder}: the store is disposed.`);
  }

  #expertRequests(tag: Tag & { layer: number; expert: number }): { runs: readonly Run[]; requests: ReadRequest[] } {
    this.#expectOpen();
    const { source, inventory } = this.#survey;
    const runs = source.experts.runs(tag.layer, tag.expert);
    const units = inventory.unitsOfExpert(inventory.expertIndex(tag.layer, tag.expert));
    return { runs, requests: units.map((unit) => this.#request(unit, 0, 1, tag)) };
  }

  #request(unit: Unit, block: number, blocks: number, tag?: Tag): ReadRequest {
    const { checksums, devices } = this.#survey;
    const start = block * unit.blockBytes;
    const replicas = this.#survey
      .copiesOf(unit)
      .map(({ path, offset }): Replica => ({ drive: devices.of(path), path, offset: offset + start }));
    const byteLength = Math.min(blocks * unit.blockBytes, unit.byteLength - start);
    return { byteLength, replicas, checksum: checksums.ofBlocks(unit, block, blocks), tag };
  }

  /** Reads and checks the blocks that hold a range, a unit at a time, and cuts it out of them. */
  #readTable({ name, units }: Table, offset: number, byteLength: number, signal?: AbortSignal): Promise<Lease> {
    const reads: (() => Promise<Lease>)[] = [];
    for (let position = offset, end = offset + byteLength; position < end; ) {
      const unit = units[Math.floor(position / units[0].byteLength)];
      const inUnit = position % units[0].byteLength;
      const start = inUnit % unit.blockBytes;
      const blocks = Math.ceil((start + Math.min(end - position, unit.byteLength - inUnit)) / unit.blockBytes);
      const request = this.#request(unit, Math.floor(inUnit / unit.blockBytes), blocks);
      const length = Math.min(request.byteLength - start, end - position);
      const [first, last] = [position, position + length - 1].map((at) => Math.floor(at / unit.rowBytes));
      const what = `${first === last ? `row ${first}` : `rows ${first} to ${last}`} of ${name}`;
      reads.push(async () => {
        const { bytes, release } = await this.#explain(this.scheduler.read(request, { signal }), what);
        return leaseOf(bytes.subarray(start, start + length), release);
      });
      position += length;
    }
    return reads.length === 1 ? reads[0]() : joinReads(reads, this.buffers.take(byteLength));
  }

  async #assemble(layer: number, expert: number, runs: readonly Run[], reads: Promise<Lease>[]): Promise<ExpertLease> {
    this.#use.count(this.#survey.inventory.expertIndex(layer, expert));
    const leases = await this.#explain(allOrNone(reads), describeRead({ layer, expert }, "")).catch((error) => {
      if (!(error instanceof CheckpointError)) throw error;
      throw new ExpertReadError(error.message, { layer, expert, paths: this.expertFiles(layer, expert) }, error.cause);
    });
    const parts: Uint8Array[] = [];
    const dtypes: string[] = [];
    for (const [rank, run] of runs.entries()) {
      for (const { index, start, byteLength, dtype } of run.parts) {
        parts[index] = leases[rank].bytes.subarray(start, start + byteLength);
        dtypes[index] = dtype;
      }
      this.counts.expertBytesRead += run.byteLength;
    }
    this.counts.expertReads++;
    const release = (): void => {
      for (const lease of leases) lease.release();
    };
    return { parts, dtypes, release };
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
