import type { DraftOutcome } from "../generation/drafter.ts";
import type { Owner, Sequence } from "../pass/sequence.ts";
import { saltDigest } from "../state/prefix.ts";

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

export interface JoinOptions {
  readonly signal: AbortSignal;
  /** States are shared only among generations with the same salt, or with none. */
  readonly cacheSalt?: string;
  /** False keeps its states off the disk. */
  readonly saveState?: boolean;
  onPromptProgress?(share: number): void;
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

  readonly owner: Owner;
  readonly onPromptProgress?: (share: number) => void;
  private readonly signal: AbortSignal;

  constructor(
    { signal, cacheSalt, saveState = true, onPromptProgress }: JoinOptions,
    private readonly onChange: () => void,
  ) {
    this.owner = { digests: cacheSalt === undefined ? [] : [saltDigest(cacheSalt)], saveState };
    this.onPromptProgress = onPromptProgress;
    this.signal = signal;
    signal.addEventListener("abort", this.#leave);
  }

  get digests(): Owner["digests"] {
    return this.owner.digests;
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
