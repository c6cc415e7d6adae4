// How far one request is, and how long its present step will still take.
import type { PreparedRequest } from "../answers/request.ts";
import { USUAL_REPLY } from "../jobs/time-left.ts";
import type { RequestState, SecondsLeft } from "./page-data.ts";

/** The rate is that of so many latest tokens. */
const RATE_TOKENS = 64;
/** With fewer finished replies to go by, the usual lengths widen the range. */
const ENOUGH_REPLIES = 3;

export class RequestProgress {
  readonly #startMs = performance.now();
  #promptTokens = 0;
  #choices = 1;
  #limit = 0;
  #tokens = 0;
  /** The first report includes what was cached, so the pace counts from there. */
  #prompt?: { readonly firstMs: number; readonly firstShare: number; ms: number; share: number };
  readonly #tokenMs: number[] = [];

  /** `earlier` has the lengths of the server's latest replies. */
  constructor(
    private readonly route: string,
    private readonly earlier: readonly number[],
  ) {}

  begin({ prompts, choicesPerPrompt, maxTokens }: PreparedRequest, contextLimit: number, resumedTokens: number): void {
    this.#promptTokens = prompts.reduce((sum, { length }) => sum + length, 0);
    this.#choices = prompts.length * choicesPerPrompt;
    this.#limit = Math.min(maxTokens, contextLimit - prompts[0].length);
    this.#tokens = resumedTokens;
  }

  readonly onPromptProgress = (share: number): void => {
    const ms = performance.now();
    this.#prompt ??= { firstMs: ms, firstShare: share, ms, share };
    if (share > this.#prompt.share) Object.assign(this.#prompt, { ms, share });
  };

  onToken(): void {
    this.#tokens++;
    if (this.#tokenMs.push(performance.now()) > RATE_TOKENS) this.#tokenMs.shift();
  }

  /** Of one choice. */
  get replyLength(): number {
    return this.#tokens / this.#choices;
  }

  get state(): RequestState {
    const nowMs = performance.now();
    const common = {
      route: this.route,
      seconds: (nowMs - this.#startMs) / 1000,
      promptTokens: this.#promptTokens,
      promptShare: this.#prompt?.share ?? 0,
      replyTokens: this.#tokens,
    };
    if (this.#tokenMs.length > 0) return { ...common, step: "decode", ...this.#decoding(nowMs) };
    if (!this.#prompt) return { ...common, step: "waiting" };
    const { firstMs, firstShare, ms, share } = this.#prompt;
    if (share === firstShare) return { ...common, step: "prompt" };
    const left = Math.max(0, ((ms - firstMs) * (1 - share)) / (share - firstShare) - (nowMs - ms)) / 1000;
    return { ...common, step: "prompt", secondsLeft: { low: left, high: left } };
  }

  #decoding(nowMs: number): { tokensPerSecond?: number; secondsLeft?: SecondsLeft } {
    const gaps = this.#tokenMs.length - 1;
    if (gaps < this.#choices) return {};
    const [first, last] = [this.#tokenMs[0], this.#tokenMs[gaps]];
    // A token that is overdue lowers the rate.
    const tokensPerSecond = (1000 * gaps) / Math.max(1, last - first, nowMs - first - (last - first) / gaps);
    const length = this.replyLength;
    const longer = this.earlier.filter((other) => other > length).sort((a, b) => a - b);
    const tenth = Math.floor(longer.length / 10);
    const usualHigh = this.earlier.length >= ENOUGH_REPLIES ? 0 : USUAL_REPLY.high;
    const [low, high] =
      longer.length >= ENOUGH_REPLIES
        ? [longer[tenth], longer[longer.length - 1 - tenth]]
        : [length + USUAL_REPLY.low, Math.max(usualHigh, 2 * (length + USUAL_REPLY.low), ...longer)];
    const secondsTo = (end: number): number =>
      (Math.max(0, Math.min(end, this.#limit) - length) * this.#choices) / tokensPerSecond;
    return { tokensPerSecond, secondsLeft: { low: secondsTo(low), high: secondsTo(high) } };
  }
}
