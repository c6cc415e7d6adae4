// The loop of one reply: logits from the batcher, through the sampler, to events.

import type { ReplyGrammar } from "@k3-engine/tokenizer";
import { RequestError } from "../errors.ts";
import type { PlacedImage } from "../images/preprocess.ts";
import type { ModelInfo } from "../model-info.ts";
import type { Advance, JoinOptions, Propose } from "../sharing/task.ts";
import { anySignal } from "../signals.ts";
import { CheckedDrafts } from "./checked-drafts.ts";
import type { ChatEvent, EndEvent, ReplyParts } from "./events.ts";
import { beginMatcher, type Matcher } from "./grammar.ts";
import { embeddedInputs, type ImageEmbedder } from "./images.ts";
import type { GenerateOptions, SampledToken } from "./options.ts";
import { Penalties } from "./penalties.ts";
import type { ReplyReader } from "./reply-reader.ts";
import { type Sampling, sample } from "./sampler.ts";

/** One generation's place in the batcher. */
export interface LogitSource extends Disposable {
  readonly cachedTokens: number;
  /** The logits after the last of `tokens`, and after each draft that was checked. */
  advance(tokens: readonly number[], propose?: Propose): Promise<Advance>;
}

export interface ModelParts {
  readonly batcher: { join(options: JoinOptions): LogitSource };
  readonly engine: ImageEmbedder;
  readonly info: ModelInfo;
  readonly closed: AbortSignal;
  warn(message: string): void;
}

/** The options with every default filled in. */
export interface Settings extends Sampling, Omit<GenerateOptions, keyof Sampling> {
  /** The lowest of the limits, and which that is. */
  readonly maxTokens: number;
  readonly limit: EndEvent["cutBy"];
  readonly stopTokens: readonly number[];
  readonly grammar?: ReplyGrammar;
  readonly images: readonly PlacedImage[];
}

export interface GenerationStats {
  readonly promptTokens: number;
  /** Those of the prompt that did not have to be computed. */
  readonly cachedTokens: number;
  /** From the start of the iteration; loading is not included. */
  readonly firstTokenSeconds: number;
  /** Over the new tokens after the first; 0 if there are none. */
  readonly decodeTokensPerSecond: number;
  /** The drafts that were checked, and how many of them were right. */
  readonly draft: { readonly proposed: number; readonly accepted: number };
}

/** What `generate` and `chat` both give. It can be iterated once, in one of its ways. Nothing is computed before. */
export interface GenerationState {
  events(): AsyncIterable<ChatEvent>;
  readonly reply: Readonly<ReplyParts>;
  /** The reply's tokens so far, with those of `continueFrom` and a stop token. */
  readonly tokens: readonly number[];
  /** Both are set when the last token is out, as in the `end` event. */
  readonly finishReason: EndEvent["finishReason"] | undefined;
  readonly cutBy: EndEvent["cutBy"];
  readonly stats: GenerationStats;
}

export class Decoding implements GenerationState {
  readonly tokens: number[] = [];
  finishReason: GenerationState["finishReason"];
  cutBy: GenerationState["cutBy"];
  #hasStarted = false;
  #cachedTokens = 0;
  #sampledTokens = 0;
  readonly #draft = { proposed: 0, accepted: 0 };
  #firstTokenSeconds = 0;
  #lastTokenSeconds = 0;

  constructor(
    private readonly model: ModelParts,
    private readonly prompt: readonly number[],
    private readonly reader: ReplyReader,
    private readonly settings: Settings,
  ) {}

  get reply(): ReplyParts {
    return this.reader.reply;
  }

  get stats(): GenerationStats {
    const decodeSeconds = this.#lastTokenSeconds - this.#firstTokenSeconds;
    return {
      promptTokens: this.prompt.length,
      cachedTokens: this.#cachedTokens,
      draft: { ...this.#draft },
      firstTokenSeconds: this.#firstTokenSeconds,
      decodeTokensPerSecond: decodeSeconds > 0 ? (this.#sampledTokens - 1) / decodeSeconds : 0,
    };
  }

  async *events(): AsyncGenerator<ChatEvent> {
    for await (const { events } of this.run()) yield* events;
  }

  /** Yields once for each token. Those of `continueFrom` were not sampled here. */
  protected async *run(): AsyncGenerator<{ sampled?: SampledToken; events: ChatEvent[] }> {
    if (this.#hasStarted) throw new Error("A reply can be iterated only once. Call generate or chat again.");
    this.#hasStarted = true;
    const { maxTokens, continueFrom = [], grammar, constraint, onToken } = this.settings;
    using either = anySignal(this.settings.signal, this.model.closed);
    const { signal } = either;
    signal.throwIfAborted();
    const startMs = performance.now();
    const matcher = await beginMatcher(grammar, constraint);
    using _matcher = { [Symbol.dispose]: () => matcher?.[Symbol.dispose]?.() };

    if (maxTokens === 0) yield { events: await this.#end() };
    for (const token of continueFrom) {
      if (this.finishReason) return;
      matcher?.accept(token);
      const { events, isLast } = this.#append(token);
      yield { events: isLast ? [...events, ...(await this.#end(matcher))] : events };
    }
    if (this.finishReason) return;

    const { images, onImageProgress } = this.settings;
    const embedded = images.length > 0 ? await embeddedInputs(this.model.engine, images, signal, onImageProgress) : [];
    using source = this.model.batcher.join({ ...this.settings, embedded, signal });
    for await (const sampled of this.#sample(source, matcher, signal, startMs)) {
      signal.throwIfAborted();
      this.#sampledTokens++;
      const { events, isLast } = this.#append(sampled.token);
      if (isLast) {
        // The place is given up at once, so that no other reply waits for this one's check or for its caller.
        source[Symbol.dispose]();
        events.push(...(await this.#end(matcher)));
      }
      await onToken?.(sampled);
      yield { sampled, events };
      if (this.finishReason) return;
    }
  }

  async *#sample(
    source: LogitSource,
    matcher: Matcher | undefined,
    signal: AbortSignal,
    startMs: number,
  ): AsyncGenerator<SampledToken> {
    const { maxTokens, stopTokens, drafter, images } = this.settings;
    const all = [...this.prompt, ...this.tokens];
    const penalties = new Penalties(this.settings, this.prompt.length);
    const placeholder = images[0] && all[images[0].start];
    using drafts = drafter
      ? new CheckedDrafts(drafter, this.model.info, stopTokens, this.model.warn, placeholder)
      : undefined;
    let forced: number[] = [];
    const propose: Propose = (room, sequences) => {
      const limit = Math.min(room, maxTokens - this.tokens.length - 1);
      // Text that the grammar forces has to be computed in any case, so it needs no drafter's judgement.
      forced = (drafter !== null && matcher?.forced?.(limit)) || [];
      return forced.length > 0 ? Promise.resolve(forced) : drafts?.propose({ tokens: all, limit, sequences, signal });
    };
    for (let isFirst = true; ; isFirst = false) {
      const { logits, drafts: proposed, pass } = await source.advance(all, isFirst ? undefined : propose);
      this.#lastTokenSeconds = (performance.now() - startMs) / 1000;

      // Row i gives the model's own next token if the first i drafts were right.
      const chosen: SampledToken[] = [];
      for (const [row, rowLogits] of logits.entries()) {
        const token = sample(penalties.apply(rowLogits, all), this.settings, all.length, matcher?.mask());
        matcher?.accept(token);
        all.push(token);
        chosen.push({ token, logits: rowLogits });
        if (token !== proposed[row]) break;
      }
      if (isFirst) {
        this.#firstTokenSeconds = this.#lastTokenSeconds;
        this.#cachedTokens = Math.min(source.cachedTokens, this.prompt.length);
      } else {
        this.#draft.proposed += proposed.length;
        this.#draft.accepted += chosen.length - 1;
        if (forced.length === 0) drafts?.observe({ proposed: proposed.length, accepted: chosen.length - 1, ...pass });
      }
      yield* chosen;
    }
  }

  #append(token: number): { events: ChatEvent[]; isLast: boolean } {
    const isStopToken = this.settings.stopTokens.includes(token);
    const events = isStopToken ? [] : this.reader.push(token, this.tokens.length);
    this.tokens.push(token);
    const isLast = isStopToken || this.reader.isComplete || this.tokens.length === this.settings.maxTokens;
    return { events, isLast };
  }

  async #end(matcher?: Matcher): Promise<ChatEvent[]> {
    const isStopToken = this.settings.stopTokens.includes(this.tokens[this.tokens.length - 1]);
    const events = this.reader.flush(isStopToken);
    const { isComplete, stopString } = this.reader;
    const end: EndEvent =
      isStopToken || isComplete
        ? { type: "end", finishReason: "stop", ...(stopString && { stopString }) }
        : { type: "end", finishReason: "length", cutBy: this.settings.limit };
    const fault = end.finishReason === "stop" && (await matcher?.check?.(this.reply));
    if (fault) {
      const remedy = stopString ? "A `stop` string cut it short: remove that" : "Ask again from its start";
      throw new RequestError(`The reply is not what was asked for, since ${fault}. ${remedy}.`);
    }
    this.finishReason = end.finishReason;
    this.cutBy = end.cutBy;
    return [...events, end];
  }
}
