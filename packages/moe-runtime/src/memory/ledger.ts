import type { Backend } from "@k3-engine/kernels";
import { MemoryError } from "../errors.ts";
import { gigabytes, sum } from "../numbers.ts";
import { type Segment, startOf } from "../pass/segment.ts";
import { type Owner, Sequence } from "../state/sequence.ts";
import type { StateLayout } from "../state/state.ts";
import type { Footprint } from "./footprint.ts";
import { expertBufferBytes, type MemoryPlan } from "./plan.ts";

/**
 * The one account of the memory that changes while a model runs: sequences, and what a pass takes beyond its plan. They
 * get what the plan gave them or left unused, and then the expert cache. What they do not use goes to the cache.
 */
export class MemoryLedger {
  readonly byteLength: number;
  /** The part that the cache has while no sequence needs it. */
  readonly cacheBytes: number;
  /** The rows of prompts that a pass has memory for. */
  readonly passRows: number;
  readonly #sequences = new Set<Sequence>();

  constructor(
    readonly layout: StateLayout,
    private readonly backend: Pick<Backend, "allocate">,
    private readonly footprint: Footprint,
    private readonly plan: MemoryPlan,
  ) {
    const { budgetBytes, totalBytes, bytes } = plan.card ?? plan;
    this.byteLength = budgetBytes - totalBytes + bytes.sequences + bytes.cache;
    this.cacheBytes = bytes.cache;
    this.passRows = plan.passRows;
  }

  createSequence(owner?: Owner): Sequence {
    const sequence = new Sequence(this.backend, this.layout, owner, () => this.#sequences.delete(sequence));
    this.#sequences.add(sequence);
    return sequence;
  }

  get freeBytes(): number {
    return this.byteLength - sum([...this.#sequences].map(({ bytes }) => bytes));
  }

  /** The most that one more generating row costs a pass. */
  get rowBytes(): number {
    return this.footprint.rowBytes + this.footprint.logitBytes;
  }

  /** The most that one more draft costs. */
  get draftBytes(): number {
    return this.rowBytes + this.footprint.draftRowBytes;
  }

  /** What a sequence, or a new one, has to add to hold `length` tokens. */
  growthBytes(length: number, sequence?: Sequence): number {
    return Math.max(0, this.layout.bytes(length) - (sequence ? sequence.bytes - sequence.logBytes : 0));
  }

  /** What a pass takes beyond the plan. */
  passBytes(rows: number, logitRows: number): number {
    return Math.max(0, this.#beyondPlan(rows, logitRows));
  }

  #beyondPlan(rows: number, logitRows: number): number {
    const { rowBytes, logitBytes } = this.footprint;
    return (rows - this.passRows) * rowBytes + (logitRows - 4) * logitBytes;
  }

  /**
   * Returns how many of the plan's cached experts have to give way to a pass, which is negative if it leaves room for
   * more. Throws a `MemoryError` if all are not enough.
   */
  claim(segments: readonly Segment[]): number {
    let neededBytes = this.byteLength - this.freeBytes;
    let tokens = sum([...this.#sequences].map(({ length }) => length));
    for (const segment of segments) {
      const { sequence, snapshots = [], draftRows = 0 } = segment;
      const length = startOf(segment) + segment.tokens.length;
      tokens += length - sequence.length;
      neededBytes += this.growthBytes(length, sequence) + sum(snapshots.map(({ length }) => this.growthBytes(length)));
      neededBytes += Math.max(0, draftRows * this.footprint.draftRowBytes - sequence.logBytes);
    }
    const rows = sum(segments.map(({ tokens }) => tokens.length));
    const passBytes = this.#beyondPlan(rows, sum(segments.map(({ logitRows }) => logitRows)));
    neededBytes += Math.max(0, passBytes);
    if (neededBytes > this.byteLength) throw this.refusal(tokens, neededBytes, this.byteLength);
    const images = this.plan.card ? [] : segments.flatMap(({ embedded = [] }) => embedded);
    const unusedBytes = this.plan.spareExperts ? Math.max(0, -passBytes) : 0;
    return this.#expertsFor(neededBytes - unusedBytes + sum(images.map(({ values }) => values.byteLength)));
  }

  /** As `claim`, for a state that is read from a file between passes. */
  claimForState(tokens: number): number {
    return this.#expertsFor(this.byteLength - this.freeBytes + this.growthBytes(tokens));
  }

  /** As `claim`, for the vision tower, which has the memory of a pass's rows too. */
  claimForImage(tokens: number): number {
    const bytes = this.footprint.imageBytes?.(tokens) ?? 0;
    const leftBytes = this.freeBytes + this.passRows * this.footprint.rowBytes;
    if (bytes <= leftBytes) return this.#expertsFor(this.byteLength - leftBytes + bytes);
    const { budgetBytes, budgetSource } = this.plan.card ?? this.plan;
    throw new MemoryError(
      `An image of ${tokens} tokens needs ${gigabytes(bytes)}, and ${gigabytes(leftBytes)} is left for it ` +
        `of ${gigabytes(budgetBytes)} (${budgetSource}). Allow more memory, or shrink the image.`,
    );
  }

  #expertsFor(neededBytes: number): number {
    const fitting = Math.floor(Math.max(0, this.byteLength - neededBytes) / (expertBufferBytes(this.footprint) || 1));
    return Math.max(0 - (this.plan.spareExperts ?? 0), (this.plan.card ?? this.plan).cachedExperts - fitting);
  }

  refusal(tokens: number, neededBytes: number, leftBytes: number): MemoryError {
    const { budgetBytes, budgetSource } = this.plan.card ?? this.plan;
    return new MemoryError(
      `${tokens} tokens of context need ${gigabytes(neededBytes)}, and ${gigabytes(leftBytes)} is left for them ` +
        `of ${gigabytes(budgetBytes)} (${budgetSource}). Allow more memory, or use fewer tokens at once.`,
    );
  }
}
