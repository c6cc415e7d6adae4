import type { Room } from "../memory/room.ts";
import type { Prefix } from "../pass/segment.ts";
import type { Sequence } from "../pass/sequence.ts";
import type { Archive } from "./archive.ts";
import { commonPrefix, covers, type Input, reusable } from "./prefix.ts";

export const MOST_SNAPSHOTS = 32;
/** Kept states may take this much of the expert cache's memory, and half of what the plan left unused. */
const CACHE_SHARE = 1 / 32;

/** States that later prompts can start from. They never change, and are dropped only between passes. */
export class Snapshots {
  /** Least recently used first. */
  readonly #kept = new Set<Sequence>();
  readonly #saves = new Map<Sequence, Promise<void>>();

  constructor(
    private readonly room: Room,
    private readonly archive: Archive | undefined,
    private readonly onSaved: () => void,
  ) {}

  /** The prefix that spares the most of `prompt`. */
  find(prompt: Input): Prefix | undefined {
    let best: Prefix | undefined;
    for (const sequence of this.#kept) {
      const length = reusable(sequence, prompt, sequence.isRewindable);
      if (length > (best?.length ?? 0)) best = { sequence, length };
    }
    return best;
  }

  /** Where `prompt` parts from the kept text that it follows longest. */
  branchPoint(prompt: Input): number {
    return Math.max(0, ...[...this.#kept].map((sequence) => commonPrefix(sequence, prompt)));
  }

  touch(sequence: Sequence): void {
    if (this.#kept.delete(sequence)) this.#kept.add(sequence);
  }

  /** Takes a sequence over. It replaces the states that it covers, unless they are `pinned`. */
  keep(sequence: Sequence, pinned?: ReadonlySet<Sequence>): void {
    sequence.settle();
    const { isRewindable } = sequence;
    const { saveState } = sequence.owner;
    const twin = [...this.#kept].find(
      (kept) => covers(kept, sequence, isRewindable) && (kept.owner.saveState || !saveState),
    );
    if (twin || sequence.length === 0) {
      if (twin) this.touch(twin);
      sequence[Symbol.dispose]();
      return;
    }
    for (const kept of this.#kept) {
      if (covers(sequence, kept, isRewindable) && !this.#saves.has(kept) && !pinned?.has(kept)) this.#drop(kept);
    }
    this.#kept.add(sequence);
    if (!saveState) return;
    const save = this.archive?.save(sequence).then(() => {
      this.#saves.delete(sequence);
      this.onSaved();
    });
    if (save) this.#saves.set(sequence, save);
  }

  /** Drops the oldest beyond the bounds. The newest stays, since a chat goes on from it. */
  trim(): void {
    const { byteLength, cacheBytes } = this.room;
    let bytesLeft = (byteLength - cacheBytes) / 2 + cacheBytes * CACHE_SHARE;
    for (const [rank, sequence] of [...this.#kept].reverse().entries()) {
      bytesLeft -= this.room.bytesOf(sequence.length);
      if (rank > 0 && (bytesLeft < 0 || rank >= MOST_SNAPSHOTS) && !this.#saves.has(sequence)) this.#drop(sequence);
    }
  }

  /** Drops the oldest that is not `inUse`, once it is saved. False if there is none. */
  async dropOne(inUse: ReadonlySet<Sequence>): Promise<boolean> {
    const oldest = [...this.#kept].find((sequence) => !inUse.has(sequence));
    if (!oldest) return false;
    await this.#saves.get(oldest);
    this.#drop(oldest);
    return true;
  }

  async close(): Promise<void> {
    while (await this.dropOne(new Set()));
  }

  #drop(sequence: Sequence): void {
    this.#kept.delete(sequence);
    sequence[Symbol.dispose]();
  }
}
