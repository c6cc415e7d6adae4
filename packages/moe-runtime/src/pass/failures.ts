import { type Segment, startOf } from "./segment.ts";

/** The first position of a sequence that a pass could not compute. The rows before it are right. */
export interface Failure {
  readonly position: number;
  readonly error: unknown;
}

/** Follows the failed rows of one pass to the segments that they spoil. */
export class Failures {
  readonly #first = new Map<Segment, Failure>();

  constructor(private readonly segments: readonly Segment[]) {}

  /** `row` counts from the start of the pass. */
  add(row: number, error: unknown): void {
    let offset = row;
    for (const segment of this.segments) {
      if (offset >= 0 && offset < segment.tokens.length) this.#spoil(segment, startOf(segment) + offset, error);
      offset -= segment.tokens.length;
    }
  }

  of(segment: Segment): Failure | undefined {
    return this.#first.get(segment);
  }

  #spoil(segment: Segment, position: number, error: unknown): void {
    if (position >= (this.#first.get(segment)?.position ?? Number.POSITIVE_INFINITY)) return;
    this.#first.set(segment, { position, error });
    for (const other of this.segments) {
      const { origin } = other;
      const isCopy = origin && segment.snapshots?.some(({ sequence }) => sequence === origin.sequence);
      if (isCopy && position < origin.length) this.#spoil(other, position, error);
    }
  }
}
