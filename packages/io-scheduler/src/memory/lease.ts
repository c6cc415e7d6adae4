/** Memory on loan. `using` releases it at the end of the block, unless that has happened by then. */
export interface Lease extends Disposable {
  /** Holds whatever its last user left in it. */
  readonly bytes: Uint8Array;
  /** Gives the memory back. Nothing may use `bytes` afterwards, and a second call throws. */
  release(): void;
}

/** Where a scheduler gets the memory that it reads into. */
export interface Pool {
  take(byteLength: number, fileOffset: number): Pick<Lease, "bytes" | "release">;
}

export function leaseOf(bytes: Uint8Array, giveBack: () => void): Lease {
  let isReleased = false;
  const release = (): void => {
    if (isReleased) throw new Error(`This lease of ${bytes.length} bytes was already released.`);
    isReleased = true;
    giveBack();
  };
  return { bytes, release, [Symbol.dispose]: () => void (isReleased || release()) };
}
