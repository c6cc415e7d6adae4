import type { MemoryLedger } from "../memory/ledger.ts";
import type { Archive } from "../state/archive.ts";
import { covers } from "../state/prefix.ts";
import type { Sequence } from "../state/sequence.ts";

export const MOST_KEPT_STATES = 32;
/** Kept states may take this much of the expert cache's memory, and half of what the plan left unused. */
const CACHE_SHARE = 1 / 32;

/**
 * States that later prompts can start from. They never change. `keep` and `trim` free states of their own choice, so
 * they are not called between the making of a plan and the end of its pass.
 */
export class PrefixCache {
  /** Least recently used first. */
  readonly kept = new Set<Sequence>();
  readonly #saves = new Map<Sequence, Promise<void>>();

  constructor(
    private readonly ledger: MemoryLedger,
    readonly archive: Archive | undefined,
    private readonly onSaved: () => void,
  ) {}

  touch(sequence: Sequence): void {
    if (this.kept.delete(sequence)) this.kept.add(sequence);
  }

  /** Takes a sequence over, in place of the states that it covers. */
  keep(sequence: Sequence): void {
    const { layout } = this.ledger;
    sequence.settle();
    const twin = [...this.kept].find(
      (kept) => covers(kept, sequence, layout) && (kept.saveState || !sequence.saveState),
    );
    if (twin || sequence.length === 0) {
      if (twin) this.touch(twin);
      sequence[Symbol.dispose]();
      return;
    }
    for (const kept of this.kept) if (covers(sequence, kept, layout) && !this.#saves.has(kept)) this.#drop(kept);
    this.kept.add(sequence);
    this.#save(sequence);
  }

  /** Drops the oldest beyond the bounds. The newest stays, since a chat goes on from it. */
  trim(): void {
    const { byteLength, cacheBytes } = this.ledger;
    let bytesLeft = (byteLength - cacheBytes) / 2 + cacheBytes * CACHE_SHARE;
    for (const [rank, sequence] of [...this.kept].reverse().entries()) {
      bytesLeft -= sequence.bytes;
      if (rank > 0 && (bytesLeft < 0 || rank >= MOST_KEPT_STATES) && !this.#saves.has(sequence)) this.#drop(sequence);
    }
  }

  /** Frees a sequence, kept or not, once it is saved. It frees no other. */
  async release(sequence: Sequence): Promise<void> {
    if (!this.kept.has(sequence)) {
      sequence.settle();
      this.#save(sequence);
    }
    await this.#saves.get(sequence);
    this.#drop(sequence);
  }

  #save(sequence: Sequence): void {
    if (!this.archive || !sequence.saveState) return;
    const save = this.archive.save(sequence).then(() => {
      this.#saves.delete(sequence);
      this.onSaved();
    });
    this.#saves.set(sequence, save);
  }

  #drop(sequence: Sequence): void {
    this.kept.delete(sequence);
    sequence[Symbol.dispose]();
  }
}
