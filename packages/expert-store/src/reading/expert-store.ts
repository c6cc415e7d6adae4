// What a user of the store sees. engine-store.ts implements it.
import type { Lease, Scheduler } from "@k3-engine/io-scheduler";
import type { StoreLayout } from "../checkpoint/source.ts";
import type { TensorInfo } from "../checkpoint/tensor.ts";
import type { Cached, ExpertCache } from "./expert-cache.ts";

export interface ExpertStoreOptions extends StoreLayout {
  /** Folders with copies or with further shards, beside those that `place` has remembered. */
  drives?: readonly string[];
  /** Told of drives that are absent, fail or recover, of bad copies, and of missing checksums. */
  onWarning?(message: string): void;
}

/** An expert's bytes, on loan until they are released. */
export interface ExpertLease {
  /** In the order of `ExpertLayout.parts()`. */
  readonly parts: Uint8Array[];
  /** The safetensors type of each of `parts`. */
  readonly dtypes: readonly string[];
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

export interface ReadOptions {
  signal?: AbortSignal;
}

export interface ExpertReadOptions extends ReadOptions {
  /** Reads that are waited for together share a number. */
  barrier?: number;
  /** The scheduler's `onPiece`. `run` numbers the expert's reads. */
  onPiece?(run: number, piece: Uint8Array, bytes: Uint8Array): void;
}

/** Reads a checkpoint's tensors and experts from all their copies, past the page cache, and checks them. */
export interface ExpertStore extends AsyncDisposable {
  /** For monitors and traces. */
  readonly scheduler: Scheduler;
  /** Names these weights by samples of their content, in whatever folder and on whatever machine they lie. */
  readonly identity: string;
  /** The size of one expert; of the largest, if they differ. */
  readonly expertBytes: number;
  /** Where one of the layout's `tensors` lies. */
  tensor(name: string): TensorInfo;
  /** A tensor as ranges of whole rows, up to about 8 MiB each, that `readTensor` checks against their checksums. */
  piecesOf(name: string): { offset: number; byteLength: number }[];
  /** Reads a tensor, or a range of its bytes. One of `piecesOf` is checked, and so is any range of a table. */
  readTensor(name: string, range?: { offset: number; byteLength: number }, options?: ReadOptions): Promise<Lease>;
  /** Reads an expert: one read for each run of adjacent parts. */
  readExpert(layer: number, expert: number, options?: ExpertReadOptions): Promise<ExpertLease>;
  /** Starts to read an expert with the time that other reads leave. */
  prefetchExpert(layer: number, expert: number, options?: { barrier?: number }): ExpertPrefetch;
  /** A cache for values that hold this store's leases. Its hits count as use, for `place`. */
  createCache<T extends Cached>(capacity: number): ExpertCache<T>;
  stats(): ExpertStoreStats;
  /** Rejects the open reads, and waits for no drive. Leases stay valid until they are released. Disposing does the same. */
  close(): Promise<void>;
}
