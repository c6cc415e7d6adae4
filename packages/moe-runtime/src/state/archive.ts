import type { Input } from "./prefix.ts";
import type { Sequence } from "./sequence.ts";

/** States that outlast the process. No method rejects: a failure is a warning, and costs only time. */
export interface Archive {
  /** The state that spares the most of `prompt`, if that is more than `least`. */
  find(prompt: Input, least: number): ArchivedState | undefined;
  /** Writes a settled sequence, which stays unchanged until this settles. */
  save(sequence: Sequence): Promise<void>;
}

export interface ArchivedState {
  /** The tokens that it holds, which may be more than it spares if it can be rewound. */
  readonly length: number;
  readonly spared: number;
  /** Fills a new sequence. After false the sequence is of no use, and the state is not found again. */
  load(into: Sequence): Promise<boolean>;
}
