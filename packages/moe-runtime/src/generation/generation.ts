import type { ModelInfo } from "../model-info.ts";
import type { Engine } from "../pass/engine.ts";
import type { Sequence } from "../pass/sequence.ts";
import type { Settings } from "./options.ts";
import { sample } from "./sampler.ts";

export interface Step {
  readonly token: number;
  /** The text that this token completes: empty inside a character, and for a stop token. */
  readonly text: string;
  /** What the token was sampled from. */
  readonly logits: Float32Array;
}

export interface GenerationStats {
  readonly promptTokens: number;
  /** From the start of the iteration; loading is not included. */
  readonly firstTokenSeconds: number;
  /** Over the tokens after the first; 0 if there are none. */
  readonly decodeTokensPerSecond: number;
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
  #firstTokenSeconds = 0;
  #lastTokenSeconds = 0;

  constructor(
    private readonly model: { engine: Engine; info: ModelInfo; closed: AbortSignal },
    private readonly prompt: readonly number[],
    private readonly settings: Settings,
  ) {}

  get stats(): GenerationStats {
    const decodeSeconds = this.#lastTokenSeconds - this.#firstTokenSeconds;
    return {
      promptTokens: this.prompt.length,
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
    const { engine, info, closed } = this.model;
    const { maxTokens, stopTokens } = this.settings;
    const signal = AbortSignal.any(this.settings.signal ? [this.settings.signal, closed] : [closed]);
    signal.throwIfAborted();
    if (maxTokens === 0) {
      this.finishReason = "length";
      return;
    }

    const startMs = performance.now();
    const decoder = info.hasTokenizer ? info.tokenizer.decoder({ continuation: true }) : undefined;
    using sequence = engine.createSequence();
    let logits = await this.#prefill(sequence, signal);
    for (;;) {
      const token = sample(logits, this.settings, sequence.length);
      this.#lastTokenSeconds = (performance.now() - startMs) / 1000;
      if (this.tokens.push(token) === 1) this.#firstTokenSeconds = this.#lastTokenSeconds;

      const stops = stopTokens.includes(token);
      if (stops || this.tokens.length === maxTokens) this.finishReason = stops ? "stop" : "length";
      // Models often pad their vocabulary with ids that the tokenizer lacks.
      const spoken = decoder && !stops && token < info.tokenizer.vocabularySize ? decoder.push(token) : "";
      yield { token, logits, text: spoken + ((this.finishReason && decoder?.flush()) || "") };
      if (this.finishReason) return;

      signal.throwIfAborted();
      [logits] = await engine.pass([{ sequence, tokens: [token], logitRows: 1 }], { signal });
    }
  }

  async #prefill(sequence: Sequence, signal: AbortSignal): Promise<Float32Array> {
    for (;;) {
      const done = sequence.length;
      const tokens = this.prompt.slice(done, done + this.model.engine.parts.plan.passRows);
      const onLayer = (share: number): void =>
        this.settings.onPromptProgress?.((done + share * tokens.length) / this.prompt.length);
      const [logits] = await this.model.engine.pass([{ sequence, tokens, logitRows: 1 }], { signal, onLayer });
      if (sequence.length === this.prompt.length) return logits;
    }
  }
}
