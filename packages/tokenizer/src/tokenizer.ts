// What the rest of the engine sees of a tokenizer, whichever files and chat format lie behind it.
import type { ChatRequest } from "./chat-request.ts";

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
  encodeChat(request: ChatRequest, options?: { maxTokens?: number }): number[];
  /** Reads the ids that the model generates after `encodeChat(request)`. */
  replyParser(request: ChatRequest): ReplyParser;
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
