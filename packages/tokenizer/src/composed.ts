// A tokenizer is a vocabulary and a chat format. This file joins the two, and decodes.

import { checkChatRequest } from "./chat-check.ts";
import type { ChatRequest, ImagePart } from "./chat-request.ts";
import type { Codec } from "./codec.ts";
import type { ReplyLayout } from "./grammar/layout.ts";
import { type PendingGrammar, PLAIN_LAYOUT, replyGrammar, requestFor } from "./grammar/reply.ts";
import { Vocabulary } from "./grammar/vocabulary.ts";
import { checkLength } from "./length.ts";
import type {
  EncodeChatOptions,
  GrammarOptions,
  ReplyEvent,
  ReplyGrammar,
  ReplyParser,
  StreamDecoder,
  Tokenizer,
} from "./tokenizer.ts";

/** Four times K3's whole context. A parser holds the text of its reply. */
export const MAX_REPLY_TOKENS = 2 ** 22;

export type ImageTokens = (part: ImagePart) => number;

function refuseImages(): never {
  throw new TypeError("Expected text, found an image. Give loadTokenizer `imageTokens`, which knows an image's size.");
}

/** Takes requests that have been checked. */
export interface ChatFormat {
  readonly stopTokens: readonly number[];
  encode(request: ChatRequest, maxTokens: number, imageTokens: ImageTokens): number[];
  replyLayout(request: ChatRequest): ReplyLayout;
  replyParser(request: ChatRequest, decoder: StreamDecoder): ReplyParser;
}

interface Parts {
  codec: Codec;
  chat: ChatFormat;
  vocabulary: Vocabulary;
}

export class ComposedTokenizer implements Tokenizer {
  readonly vocabularySize: number;
  readonly stopTokens: readonly number[];
  #loaded: Parts | undefined;

  constructor(
    codec: Codec,
    chat: ChatFormat,
    private readonly imageTokens: ImageTokens = refuseImages,
  ) {
    this.#loaded = { codec, chat, vocabulary: new Vocabulary(codec) };
    this.vocabularySize = codec.bytesById.length;
    this.stopTokens = chat.stopTokens;
  }

  encode(text: string, options: { allowSpecial?: boolean; maxTokens?: number } = {}): number[] {
    if (typeof text !== "string") throw new TypeError(`Expected a string to encode, found ${typeof text}.`);
    const encode = (part: string): number[] => this.#parts.codec.encode(part, Boolean(options.allowSpecial));
    checkLength(text, options.maxTokens ?? Infinity, encode);
    return encode(text);
  }

  decode(ids: Iterable<number>): string {
    const text = Buffer.from(Array.from(ids, (id) => this.#bytes(id)).join(""), "latin1").toString("utf8");
    return this.#parts.codec.dropsLeadingSpace ? text.replace(/^ /, "") : text;
  }

  bytes(id: number): Uint8Array {
    return Buffer.from(this.#bytes(id), "latin1");
  }

  decoder(options: { continuation?: boolean } = {}): StreamDecoder {
    // Despite its name, ignoreBOM keeps a leading U+FEFF.
    const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
    let dropSpace = this.#parts.codec.dropsLeadingSpace && !options.continuation;
    return {
      push: (id: number): string => {
        const bytes = this.#bytes(id);
        const kept = dropSpace ? bytes.replace(/^ /, "") : bytes;
        dropSpace &&= bytes === "";
        return utf8.decode(Buffer.from(kept, "latin1"), { stream: true });
      },
      flush: (): string => utf8.decode(),
    };
  }

  encodeChat(request: ChatRequest, { maxTokens = Infinity, onImage }: EncodeChatOptions = {}): number[] {
    return this.#parts.chat.encode(checkChatRequest(request), maxTokens, (part) => {
      onImage?.(part);
      return this.imageTokens(part);
    });
  }

  replyParser(request: ChatRequest): ReplyParser {
    const { push, flush } = this.decoder();
    const decoder = { push: (id: number): string => (id >= this.vocabularySize ? "" : push(id)), flush };
    const parser = this.#parts.chat.replyParser(checkChatRequest(request), decoder);
    let count = 0;
    return {
      reply: parser.reply,
      push(id: number): ReplyEvent[] {
        if (++count <= MAX_REPLY_TOKENS) return parser.push(id);
        throw new RangeError(`Expected a reply of at most ${MAX_REPLY_TOKENS} tokens, found more. Set a token limit.`);
      },
      flush: () => parser.flush(),
    };
  }

  replyGrammar(given: ChatRequest | { schema: object }, options?: GrammarOptions): ReplyGrammar | undefined {
    return this.#grammarOf(given, options)?.finish();
  }

  async compileGrammar(
    given: ChatRequest | { schema: object },
    options?: GrammarOptions,
  ): Promise<ReplyGrammar | undefined> {
    return await this.#grammarOf(given, options)?.paced();
  }

  #grammarOf(given: ChatRequest | { schema: object }, options: GrammarOptions = {}): PendingGrammar | undefined {
    const { chat, vocabulary } = this.#parts;
    const request = "schema" in given ? requestFor(given.schema) : checkChatRequest(given);
    const layoutOf = (): ReplyLayout => ("schema" in given ? PLAIN_LAYOUT : chat.replyLayout(request));
    return replyGrammar(vocabulary, request, layoutOf, {
      ...options,
      stopTokens: options.stopTokens ?? this.stopTokens,
    });
  }

  [Symbol.dispose](): void {
    this.#loaded = undefined;
  }

  get #parts(): Parts {
    if (!this.#loaded) throw new Error("This tokenizer has been disposed. Load it again with loadTokenizer.");
    return this.#loaded;
  }

  #bytes(id: number): string {
    const bytes = Number.isInteger(id) ? this.#parts.codec.bytesById[id] : undefined;
    if (bytes !== undefined) return bytes;
    throw new RangeError(
      `Expected a token id from 0 to ${this.vocabularySize - 1}, found ${id}. Use ids from this model's tokenizer.`,
    );
  }
}
