import { messageOf } from "@k3-engine/expert-store/internal";
import type { ModelInfo } from "../model-info.ts";
import type { Drafter, DraftOutcome, DraftRequest, Drafts } from "./drafter.ts";

/** Stands between a generation and a drafter, which may be anyone's, so that nothing it does can spoil the reply. */
export class CheckedDrafts implements Disposable {
  #drafts?: Drafts;
  #hasFailed = false;

  constructor(
    private readonly drafter: Drafter,
    private readonly info: ModelInfo,
    private readonly stopTokens: readonly number[],
    private readonly warn: (message: string) => void,
    private readonly placeholder?: number,
  ) {}

  /**
   * Cuts the drafts before a stop token, since nothing is wanted after one, before an id that the model lacks, and
   * before an image's placeholder, which a drafter can only have copied from the prompt.
   */
  async propose(request: DraftRequest): Promise<readonly number[]> {
    if (this.#hasFailed || request.limit < 1) return [];
    try {
      this.#drafts ??= this.drafter.begin(this.info);
      const drafts = (await this.#drafts.propose(request)).slice(0, request.limit);
      const end = drafts.findIndex(
        (id) =>
          !Number.isInteger(id) ||
          id < 0 ||
          id >= this.info.vocabularySize ||
          this.stopTokens.includes(id) ||
          id === this.placeholder,
      );
      return end < 0 ? drafts : drafts.slice(0, end);
    } catch (error) {
      if (!request.signal.aborted) this.#fail(error);
      return [];
    }
  }

  observe(outcome: DraftOutcome): void {
    try {
      if (!this.#hasFailed) this.#drafts?.observe?.(outcome);
    } catch (error) {
      this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    this.#hasFailed = true;
    this.warn(`The drafter failed, so this reply goes on without it: ${messageOf(error)}`);
  }

  [Symbol.dispose](): void {
    this.#drafts?.[Symbol.dispose]?.();
  }
}
