// A scratch file of real-size experts on a drive, and a reader that counts what it gets from there.
import { crc32c, type Drive, NativeDrive } from "@k3-engine/io-scheduler";
import type { BenchRun } from "@k3-engine/io-scheduler/instruments";
import { ScratchFile } from "./scratch-file.ts";

export const EXPERT_BYTES = 17_547_264;
const BLOCK_BYTES = 4096;

/** Every scratch file holds the same bytes, so each is a mirror of the others. Disposing of it removes the file. */
export class ScratchDrive implements Drive, Disposable {
  readonly path: string;
  /** One for each expert in the file. */
  readonly checksums: number[] = [];
  bytesRead = 0;
  direct = true;
  readonly #file: ScratchFile;
  readonly #drive: NativeDrive;
  readonly #inFlight = new Set<Promise<unknown>>();

  constructor(readonly name: string) {
    this.#file = new ScratchFile(name);
    this.path = this.#file.path;
    const onFallback = (): void => {
      this.direct = false;
    };
    this.#drive = new NativeDrive({ name, threads: 32, onFallback });
  }

  async write(experts: number, signal?: AbortSignal, onProgress?: (share: number) => void): Promise<void> {
    const { checksums } = this;
    function* contents(): Generator<Uint8Array> {
      for (let expert = 0; expert < experts; expert++) {
        const bytes = noise(expert);
        checksums.push(crc32c(bytes));
        yield bytes;
      }
    }
    await this.#file.write(contents(), experts * EXPERT_BYTES, { signal, onProgress });
  }

  readonly read: Drive["read"] = async (extent, into, options) => {
    const reading = this.#drive.read(extent, into, options);
    this.#inFlight.add(reading);
    const checksum = await reading.finally(() => this.#inFlight.delete(reading));
    this.bytesRead += into.length;
    return checksum;
  };

  /** Waits for probes and dropped prefetches, which would otherwise slow the next run. */
  async idle(): Promise<void> {
    while (this.#inFlight.size > 0) await Promise.allSettled(this.#inFlight);
  }

  [Symbol.dispose](): void {
    this.#drive.close();
    this.#file[Symbol.dispose]();
  }
}

/** Runs `work`, and adds what each drive delivered until all were idle again. */
export async function withReads<Result>(
  drives: readonly ScratchDrive[],
  work: () => Promise<Result>,
): Promise<Result & Pick<BenchRun<never>, "reads">> {
  const before = drives.map((drive) => drive.bytesRead);
  const result = await work();
  await Promise.all(drives.map((drive) => drive.idle()));
  const reads = drives.map(({ name, bytesRead, direct }, i) => ({
    path: name,
    bytesRead: bytesRead - before[i],
    direct,
  }));
  return { ...result, reads };
}

/**
 * Digests a word of every block: enough to see one that is missing or misplaced, and too little to disturb the timing.
 * It wipes those words, so that a reused buffer cannot pass for a read.
 */
export function takeDigest(bytes: Uint8Array): number {
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let digest = 0;
  for (let offset = 0; offset < bytes.length; offset += BLOCK_BYTES) {
    digest = Math.imul(digest ^ words.getInt32(offset, true), 0x01000193);
    words.setInt32(offset, 0);
  }
  return digest >>> 0;
}

/** Some drives and file systems compress. */
function noise(seed: number): Uint8Array {
  const words = new Int32Array(EXPERT_BYTES / 4);
  for (let i = 0, state = Math.imul(seed + 1, 0x9e3779b9); i < words.length; i++) {
    state ^= state << 13;
    state ^= state >>> 17;
    words[i] = state ^= state << 5;
  }
  return new Uint8Array(words.buffer);
}
