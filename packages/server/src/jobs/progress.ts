// Estimates how much of a run's work is done, also while its first job is still under way.
import type { JobSize } from "./measure.ts";

/** A prompt's tokens share one sweep, so each costs far less than a generated one. A rough weight is enough here. */
const PROMPT_TOKEN_COST = 0.1;

export interface JobProgress {
  onPromptProgress(share: number): void;
  onToken(): void;
  finish(): void;
}

/** Every job counts the same. Within one, the reply is expected to be as long as the finished ones were. */
export class ProgressEstimate {
  tokens = 0;
  #jobsDone = 0;
  #finished = { jobs: 0, tokens: 0 };

  constructor(private readonly jobs: number) {}

  get share(): number {
    return Math.min(1, this.#jobsDone / this.jobs);
  }

  track({ promptTokens, limits }: JobSize, earlierTokens: number): JobProgress {
    const mostTokens = limits.reduce((sum, limit) => sum + limit);
    const promptCost = PROMPT_TOKEN_COST * (promptTokens + earlierTokens);
    let [tokens, share] = [0, 0];
    const advance = (to: number): void => {
      this.#jobsDone += Math.max(0, to - share);
      share = Math.max(share, to);
    };
    const cost = (): number => {
      const usual = this.#finished.jobs > 0 ? this.#finished.tokens / this.#finished.jobs : mostTokens;
      return promptCost + Math.max(tokens + 1, Math.min(usual, mostTokens) - earlierTokens);
    };
    return {
      onPromptProgress: (done) => advance((done * promptCost) / cost()),
      onToken: () => {
        this.tokens++;
        tokens++;
        advance((promptCost + tokens) / cost());
      },
      finish: () => {
        this.#finished = { jobs: this.#finished.jobs + 1, tokens: this.#finished.tokens + earlierTokens + tokens };
        advance(1);
      },
    };
  }
}
