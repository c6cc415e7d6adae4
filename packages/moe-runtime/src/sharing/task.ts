import type { EmbeddedRows } from "../pass/segment.ts";
import { type Digest, type Input, saltDigest } from "../state/prefix.ts";
import type { Owner, Sequence } from "../state/sequence.ts";

/** Gets the most drafts that there is room for, and the number of sequences in the pass. */
export type Propose = (limit: number, sequences: number) => Promise<readonly number[]> | undefined;

export interface Advance {
  /** After the last token, and after each draft. */
  readonly logits: readonly Float32Array[];
  readonly drafts: readonly number[];
  readonly pass: Readonly<Record<"sequences" | "seconds" | "expertReads", number>>;
}

/** Positions of a prompt that take given rows, such as an image's, in place of their tokens' embeddings. */
export interface EmbeddedInput extends Digest, Omit<EmbeddedRows, "values"> {
  /** Called for each pass that computes some of the positions, and so not at all where a kept state has them. */
  values(): Promise<Float32Array>;
  /** Called when its last position has been computed. A task that loses its sequence asks for the values again. */
  release?(): void;
}

/** Those with any position from `start` to `end`. One after the other, so that only one image's pixels are held. */
export async function embeddedRowsOf(
  inputs: readonly EmbeddedInput[],
  start: number,
  end: number,
): Promise<EmbeddedRows[]> {
  const rows: EmbeddedRows[] = [];
  for (const input of inputs) {
    if (input.start < end && input.start + input.length > start) rows.push({ ...input, values: await input.values() });
  }
  return rows;
}

export function releaseBefore(inputs: readonly EmbeddedInput[], end: number): void {
  for (const input of inputs) if (input.start + input.length <= end) input.release?.();
}

export interface JoinOptions {
  readonly signal: AbortSignal;
  /** In the order of their starts. Equal digests must stand for equal values. */
  readonly embedded?: readonly EmbeddedInput[];
  /** States are shared only among generations with the same salt, or with none. */
  readonly cacheSalt?: string;
  /** False keeps its states off the disk. */
  readonly saveState?: boolean;
  onPromptProgress?(share: number): void;
}

/** One generation's place among the others. It may lose its sequence to older ones, and then computes it again. */
export class Task implements Input, Owner, Disposable {
  tokens: readonly number[] = [];
  readonly digests: readonly Digest[];
  readonly saveState: boolean;
  sequence?: Sequence;
  /** Set while its caller waits for logits. */
  request?: { readonly propose?: Propose; resolve(advance: Advance): void; reject(error: unknown): void };
  /** The tokens that it found computed when it last got a sequence. */
  cachedTokens = 0;
  /** Passes that it was ready for and not in, since its last. */
  skippedPasses = 0;
  answeredMs = 0;
  hasLeft = false;

  constructor(
    readonly options: JoinOptions,
    private readonly onChange: () => void,
  ) {
    const { signal, embedded = [], cacheSalt, saveState = true } = options;
    const salts = cacheSalt === undefined ? [] : [saltDigest(cacheSalt)];
    this.digests = [...salts, ...embedded.map(({ start, sha256 }) => ({ start, sha256 }))];
    this.saveState = saveState;
    signal.addEventListener("abort", this.#abort);
  }

  /** `tokens` are all so far: those of the last call, the drafts that were right, and at least one more. */
  async advance(tokens: readonly number[], propose?: Propose): Promise<Advance> {
    this.options.signal.throwIfAborted();
    if (this.hasLeft) throw new Error("This generation has ended.");
    this.tokens = tokens;
    this.sequence?.rewind(Math.min(this.sequence.length, tokens.length - 1));
    return new Promise((resolve, reject) => {
      this.request = { propose, resolve, reject };
      this.onChange();
    });
  }

  /** Whether its next pass has only one row, and any drafts. */
  get isDecoding(): boolean {
    return this.sequence?.length === this.tokens.length - 1;
  }

  answer(advance: Advance, nowMs: number): void {
    this.request?.resolve(advance);
    this.request = undefined;
    this.answeredMs = nowMs;
  }

  /** Ends it. A caller that waits gets the error. */
  leave(error: unknown): void {
    if (this.hasLeft) return;
    this.hasLeft = true;
    this.options.signal.removeEventListener("abort", this.#abort);
    this.request?.reject(error);
    this.request = undefined;
    this.onChange();
  }

  readonly #abort = (): void => this.leave(this.options.signal.reason);

  [Symbol.dispose](): void {
    this.#abort();
  }
}
