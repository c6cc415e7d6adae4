import type { ModelInfo } from "../model-info.ts";
import type { Batcher } from "../sharing/batcher.ts";
import type { Propose } from "../sharing/job.ts";
import { anySignal } from "../signals.ts";
import { CheckedDrafts } from "./checked-drafts.ts";
import type { Settings } from "./options.ts";
import { sample } from "./sampler.ts";

/** One generated token. */
export interface Step {
  readonly token: number;
  /** The text that this token completes: empty inside a character, and for a stop token. */
  readonly text: string;
  /** What the token was sampled from. */
  readonly logits: Float32Array;
}

export interface GenerationStats {
  readonly promptTokens: number;
  /** Those of the prompt that did not have to be computed. */
  readonly cachedTokens: number;
  /** From the start of the iteration; loading is not included. */
  readonly firstTokenSeconds: number;
  /** Over the tokens after the first; 0 if there are none. */
  readonly decodeTokensPerSecond: number;
  /** The drafts that were checked, and how many of them were right. */
  readonly draft: { readonly proposed: number; readonly accepted: number };
}

/** One completion. Iterate over it, once, for its text; nothing is computed before. */
export interface Generation extends AsyncIterable<string> {
  /** Iterates token by token instead. */
  steps(): AsyncIterable<Step>;
  /** The tokens so far. A stop token is included. */
  readonly tokens: readonly number[];
  /** Set when the last token is out: `length` stands for `maxTokens` and for the context limit. */
  readonly finishReason: "stop" | "length" | undefined;
  readonly stats: GenerationStats;
}

export class Completion implements Generation {
  readonly tokens: number[] = [];
  finishReason: Generation["finishReason"];
  #started = false;
  #cachedTokens = 0;
  readonly #draft = { proposed: 0, accepted: 0 };
  #firstTokenSeconds = 0;
  #lastTokenSeconds = 0;

  constructor(
    private readonly model: { batcher: Batcher; info: ModelInfo; closed: AbortSignal; warn(message: string): void },
    private readonly prompt: readonly number[],
    private readonly settings: Settings,
  ) {}

  get stats(): GenerationStats {
    const decodeSeconds = this.#lastTokenSeconds - this.#firstTokenSeconds;
    return {
      promptTokens: this.prompt.length,
      cachedTokens: this.#cachedTokens,
      draft: { ...this.#draft },
      firstTokenSeconds: this.#firstTokenSeconds,
      decodeTokensPerSecond: decodeSeconds > 0 ? (this.tokens.length - 1) / decodeSeconds : 0,
    };
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<string> {
    for await (const { text } of this.steps()) if (text) yield text;
  }

  async *steps(): AsyncGenerator<Step> {
    if (this.#started) throw new Error("A generation can be iterated only once. Call generate again.");
    this.#started = true;
    const { batcher, info, closed, warn } = this.model;
    const { maxTokens, stopTokens, drafter, onPromptProgress } = this.settings;
    using either = anySignal(this.settings.signal, closed);
    const { signal } = either;
    signal.throwIfAborted();
    if (maxTokens === 0) {
      this.finishReason = "length";
      return;
    }

    const startMs = performance.now();
    const decoder = info.hasTokenizer ? info.tokenizer.decoder({ continuation: true }) : undefined;
    const all = [...this.prompt];
    using drafts = drafter ? new CheckedDrafts(drafter, info, stopTokens, warn) : undefined;
    using job = batcher.join(signal, onPromptProgress);
    while (!this.finishReason) {
      const left = maxTokens - this.tokens.length;
      const propose: Propose = (limit, sequences) =>
        drafts?.propose({ tokens: all, limit: Math.min(limit, left - 1), sequences, signal });
      const { logits, drafts: proposed, pass } = await job.advance(all, this.tokens.length > 0 ? propose : undefined);
      this.#lastTokenSeconds = (performance.now() - startMs) / 1000;

      // Row i is the model's own next token if the first i drafts were right. The draw depends on the position alone.
      const chosen: number[] = [];
      do chosen.push(sample(logits[chosen.length], this.settings, all.length + chosen.length));
      while (chosen.at(-1) === proposed[chosen.length - 1]);
      if (this.tokens.length === 0) {
        this.#firstTokenSeconds = this.#lastTokenSeconds;
        this.#cachedTokens = job.cachedTokens;
      } else {
        this.#draft.proposed += proposed.length;
        this.#draft.accepted += chosen.length - 1;
        drafts?.observe({ proposed: proposed.length, accepted: chosen.length - 1, ...pass });
      }

      for (const token of chosen) all.push(token);
      for (const [row, token] of chosen.entries()) {
        signal.throwIfAborted();
        this.tokens.push(token);
        const stops = stopTokens.includes(token);
        if (stops || this.tokens.length === maxTokens) this.finishReason = stops ? "stop" : "length";
        // A caller that has the last token need not ask again for its place to be given up.
        if (this.finishReason) job[Symbol.dispose]();
        // Models often pad their vocabulary with ids that the tokenizer lacks.
        const spoken = decoder && !stops && token < info.tokenizer.vocabularySize ? decoder.push(token) : "";
        yield { token, logits: logits[row], text: spoken + ((this.finishReason && decoder?.flush()) || "") };
      }
    }
  }
}
