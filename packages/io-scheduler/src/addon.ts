import { loadNative } from "../../../tools/addon/load.ts";

/** The `error` of a read that ran past the end of its file. Otherwise `error` is an errno, or 0. */
export const END_OF_FILE = -1;

export interface Reader {
  /** The caller keeps `into` reachable until the outcome arrives. */
  submit(id: number, path: string, offset: number, into: Uint8Array, checksum: boolean): void;
  /** True if the read had not started. It then has no outcome. */
  cancel(id: number): boolean;
  reopen(path: string): void;
  close(): void;
}

interface Addon {
  Reader: new (
    threads: number,
    maxOpenFiles: number,
    onOutcome: (id: number, error: number, buffered: boolean, checksum: number | undefined, lateMs: number) => void,
    pacedBytesPerSecond: number | undefined,
  ) => Reader;
  allocateSlab(byteLength: number): ArrayBuffer;
  /** Touches a new slab's pages when a core is idle. The slab must not be used before it is warm. */
  warmSlab(slab: ArrayBuffer): void;
  isSlabWarm(slab: ArrayBuffer): boolean;
  /** Returns the slab's pages to the system. Its addresses stay valid until it is collected. */
  discardSlab(slab: ArrayBuffer): void;
  crc32c(bytes: Uint8Array): number;
  crc32cCombine(crcA: number, crcB: number, byteLengthB: number): number;
  includesByte(views: readonly Uint8Array[], byte: number): Promise<boolean>;
  bypassCache(descriptor: number): void;
  /** Resolves with an errno, or 0. */
  evict(path: string): Promise<number>;
  macMemory(): Record<"free" | "fileBacked" | "purgeable" | "pageable", number> | undefined;
  macFootprint(pid: number): number | undefined;
}

let loaded: Addon | undefined;

/** Loads the addon on first use, so that the package can be imported without it. */
export function addon(): Addon {
  loaded ??= loadNative<Addon>("io", new URL("..", import.meta.url));
  return loaded;
}

/** Whether the addon loads here. Without it, whatever needs it throws an error that gives the remedy. */
export function hasAddon(): boolean {
  try {
    return addon() !== undefined;
  } catch {
    return false;
  }
}
