import type { Backend } from "@k3-engine/kernels";
import { MemoryError } from "../errors.ts";
import type { Architecture } from "../models/architecture.ts";
import { gigabytes, sum } from "../numbers.ts";
import { type Segment, startOf } from "../pass/segment.ts";
import { type Owner, Sequence, StateLayout } from "../pass/sequence.ts";
import type { Footprint } from "./footprint.ts";
import { expertBufferBytes, type MemoryPlan, sequenceBytes } from "./plan.ts";

/** Counts the memory of an engine's sequences. They take what the plan gave them or left unused, and then the cache. */
export class Room {
  readonly byteLength: number;
  /** The part that the cache has while no sequence needs it. */
  readonly cacheBytes: number;
  readonly #sequences = new Set<Sequence>();
  readonly #layout: StateLayout;

  constructor(
    private readonly parts: { architecture: Architecture; backend: Backend; footprint: Footprint; plan: MemoryPlan },
  ) {
    const { budgetBytes, totalBytes, bytes } = parts.plan.card ?? parts.plan;
    this.byteLength = budgetBytes - totalBytes + bytes.sequences + bytes.cache;
    this.cacheBytes = bytes.cache;
    this.#layout = new StateLayout(parts.architecture.layers);
  }

  createSequence(owner?: Owner): Sequence {
    const sequence = new Sequence(this.parts.backend, this.#layout, owner, () => this.#sequences.delete(sequence));
    this.#sequences.add(sequence);
    return sequence;
  }

  get isRewindable(): boolean {
    return this.#layout.recurrentBytes === 0;
  }

  get freeBytes(): number {
    let bytes = this.byteLength;
    for (const { length, logBytes } of this.#sequences) bytes -= this.bytesOf(length) + logBytes;
    return bytes;
  }

  bytesOf(tokens: number): number {
    return tokens && sequenceBytes(this.parts.footprint, tokens);
  }

  /** What one more generating row costs a pass. */
  get rowBytes(): number {
    return this.parts.footprint.rowBytes + this.parts.footprint.logitBytes;
  }

  /**
   * Returns how many cached experts have to give way to a pass. Throws a `MemoryError` if all of them are not enough.
   */
  claim(segments: readonly Segment[]): number {
    const { footprint, plan } = this.parts;
    const home = plan.card ?? plan;
    let neededBytes = this.byteLength - this.freeBytes;
    let passBytes = -plan.passRows * footprint.rowBytes - 4 * footprint.logitBytes;
    let tokens = sum([...this.#sequences].map(({ length }) => length));
    for (const segment of segments) {
      const { sequence, snapshots = [], draftRows = 0, logitRows } = segment;
      const length = startOf(segment) + segment.tokens.length;
      tokens += length - sequence.length;
      neededBytes += this.bytesOf(length) - this.bytesOf(sequence.length);
      neededBytes += sum(snapshots.map((snapshot) => this.bytesOf(snapshot.length)));
      neededBytes += Math.max(0, draftRows * footprint.draftRowBytes - sequence.logBytes);
      passBytes += segment.tokens.length * footprint.rowBytes + logitRows * footprint.logitBytes;
    }
    neededBytes += Math.max(0, passBytes);
    if (neededBytes > this.byteLength) {
      throw new MemoryError(
        `${tokens} tokens of context need ${gigabytes(neededBytes)}, and ${gigabytes(this.byteLength)} is left for them ` +
          `of ${gigabytes(home.budgetBytes)} (${home.budgetSource}). Allow more memory, or use fewer tokens at once.`,
      );
    }
    const fitting = Math.floor((this.byteLength - neededBytes) / (expertBufferBytes(footprint) || 1));
    return Math.max(0, home.cachedExperts - fitting);
  }
}
