import type { DraftOutcome } from "../generation/drafter.ts";
import type { Sequence } from "../pass/sequence.ts";

/** Gets the most drafts that there is room for, and the number of sequences in the pass. */
export type Propose = (limit: number, sequences: number) => Promise<readonly number[]> | undefined;

export interface Advance {
  /** After the last token, and after each draft. */
  readonly logits: readonly Float32Array[];
  readonly drafts: readonly number[];
  readonly pass: Omit<DraftOutcome, "proposed" | "accepted">;
}

export interface Request {
  readonly propose?: Propose;
  resolve(advance: Advance): void;
  reject(error: unknown): void;
}

/** One generation's place among the others. It may lose its sequence to older ones, and then computes it again. */
export class Job implements Disposable {
  tokens: readonly number[] = [];
  sequence?: Sequence;
  request?: Request;
  /** The tokens that it found computed when it last got a sequence. */
  cachedTokens = 0;
  /** Passes that it was ready for and not in, since its last. */
  passesSatOut = 0;
  answeredMs = performance.now();
  hasLeft = false;

  constructor(
    private readonly signal: AbortSignal,
    private readonly onChange: () => void,
    readonly onPromptProgress?: (share: number) => void,
  ) {
    signal.addEventListener("abort", this.#leave);
  }

  /** `tokens` are all so far: those of the last call, the drafts that were right, and at least one more. */
  async advance(tokens: readonly number[], propose?: Propose): Promise<Advance> {
    this.signal.throwIfAborted();
    this.tokens = tokens;
    this.sequence?.rewind(Math.min(this.sequence.length, tokens.length - 1));
    return new Promise((resolve, reject) => {
      this.request = { propose, resolve, reject };
      this.onChange();
    });
  }

  /** Takes the open request, to settle it. */
  answer(): Request | undefined {
    const { request } = this;
    this.request = undefined;
    this.answeredMs = performance.now();
    return request;
  }

  fail(error: unknown): void {
    this.answer()?.reject(error);
    this[Symbol.dispose]();
  }

  /** Whether its next pass has only one row, and any drafts. */
  get isDecoding(): boolean {
    return this.sequence?.length === this.tokens.length - 1;
  }

  readonly #leave = (): void => {
    this.signal.removeEventListener("abort", this.#leave);
    this.hasLeft = true;
    this.answer()?.reject(this.signal.reason);
    this.onChange();
  };

  [Symbol.dispose](): void {
    if (!this.hasLeft) this.#leave();
  }
}
