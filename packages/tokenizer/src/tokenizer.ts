// What the rest of the engine sees of a tokenizer, whichever files and chat format lie behind it.
import type { ChatRequest, ImagePart } from "./chat-request.ts";

/** A model's vocabulary and chat format. */
export interface Tokenizer extends Disposable {
  /** Ids run from 0 to this number less one, special ids included. */
  readonly vocabularySize: number;
  /** The ids that end a reply. */
  readonly stopTokens: readonly number[];
  /**
   * Adds a BOS only where the model's files ask for one. A special name is ordinary text unless `allowSpecial`.
   * A text far beyond `maxTokens` throws a `TextTooLongError` early. One near it gives its ids, for you to count.
   */
  encode(text: string, options?: { allowSpecial?: boolean; maxTokens?: number }): number[];
  /** Special ids become their names, and bytes that are not UTF-8 become U+FFFD. */
  decode(ids: Iterable<number>): string;
  /** What one id spells, which may be a part of a character. */
  bytes(id: number): Uint8Array;
  /**
   * `decode`, one id at a time. SentencePiece-style tokenizers drop the space that begins a text: set `continuation`
   * for ids that follow other text, to keep it.
   */
  decoder(options?: { continuation?: boolean }): StreamDecoder;
  /** Checks the request and renders it. No text in a request can produce a special id. */
  encodeChat(request: ChatRequest, options?: EncodeChatOptions): number[];
  /** Reads the ids that the model generates after `encodeChat(request)`. */
  replyParser(request: ChatRequest): ReplyParser;
  /**
   * Limits those ids to what the request allows, or gives undefined if it allows any. With a `schema` alone, it is for
   * JSON that is no part of a chat. Throws a `TypeError` that names what cannot be enforced.
   */
  replyGrammar(request: ChatRequest | { schema: object }, options?: GrammarOptions): ReplyGrammar | undefined;
  /** `replyGrammar` in slices, between which the event loop runs. Both reuse the last eight grammars and refusals. */
  compileGrammar(
    request: ChatRequest | { schema: object },
    options?: GrammarOptions,
  ): Promise<ReplyGrammar | undefined>;
}

export interface GrammarOptions {
  /** The reasoning is closed after so many tokens. */
  readonly reasoningTokens?: number;
  /** Default: true. */
  readonly parallelToolCalls?: boolean;
  /** Default: the tokenizer's. */
  readonly stopTokens?: readonly number[];
}

export interface ReplyGrammar {
  /** Starts one reply. */
  begin(): Promise<ReplyMatcher>;
}

export interface ReplyMatcher {
  /** `id` may come next if bit `id % 32` of word `id >> 5` is set. Undefined for any id. Do not change it. */
  mask(): Int32Array | undefined;
  /** After an id that the mask did not allow, any may follow. */
  accept(id: number): void;
  /** Up to `limit` ids for the text that has to come next. The last ones may be spelt in another way. */
  forced(limit: number): number[];
  /** Validates a finished reply in a worker thread, and gives its fault if it has one. */
  check(reply: Pick<Reply, "content" | "toolCalls">): Promise<string | undefined>;
}

export interface EncodeChatOptions {
  /** As for `encode`. */
  maxTokens?: number;
  /** Gets the images in the prompt's order, which for tools' results need not be that of the messages. */
  onImage?(part: ImagePart): void;
}

/** Turns ids into text as they arrive. */
export interface StreamDecoder {
  /** The characters that this id completes: empty while one is still missing bytes. */
  push(id: number): string;
  /** Ends the stream. A character that was left unfinished becomes U+FFFD. */
  flush(): string;
}

export interface ToolCall {
  name: string;
  /** JSON text, as in OpenAI's API. A model can write text that does not parse. */
  arguments: string;
}

/** An assistant's turn, as far as it has come. */
export interface Reply {
  reasoning: string;
  content: string;
  toolCalls: ToolCall[];
  /** False until the stop token has come, and so for a reply that was cut off. */
  finished: boolean;
}

/** Text comes as it is generated and is never empty. A tool call comes once it is complete. */
export type ReplyEvent = { type: "reasoning" | "content"; text: string } | ({ type: "toolCall" } & ToolCall);

/** Splits generated ids into reasoning, content and tool calls. No order of ids is an error. */
export interface ReplyParser {
  /** The sum of the events so far. */
  readonly reply: Readonly<Reply>;
  /** Skips the ids with which a model pads its vocabulary. Throws a `RangeError` after 4,194,304 ids. */
  push(id: number): ReplyEvent[];
  /** Call after the last id. Keeps cut-off text, and drops an unfinished tag or call. */
  flush(): ReplyEvent[];
}
